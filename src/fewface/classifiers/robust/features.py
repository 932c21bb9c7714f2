"""The image features of robust CNR: gradient maps, the pattern of the light, and gradient histograms.

They are computed from *frames*, which are float32 grey images of 64x64 pixels with levels from 0 to 255. A
gradient *field* has the shape ``(2, ..., 64, 64)``, with the horizontal component first.
"""

from functools import cache

import cv2
import numpy as np

SIDE = 64
"""The height and width of a frame, in pixels."""

# The standard deviations of Gaussian blurs, in pixels of a frame.
_CONTRAST_SIGMA = 1.5  # For the local gradient length, by which a gradient is divided.
_SLOPE_SIGMA = 1.2  # For the local mean gradient, which is subtracted.
_POOLING_SIGMA = 1.0  # For pooling the fine map into the coarse one.
_SHADING_SIGMA = 2  # For removing detail from the shading.
_HISTOGRAM_CONTRAST_SIGMA = 4  # For the local gradient length in the histograms.
_NO_BLUR_SIGMA = 0.1  # It is so narrow that it changes nothing.

_LOG_OFFSET = 4.0  # Grey levels that are added before a logarithm, so that it does not amplify dark noise.
_NOISE_GRADIENT = 0.02  # It is added to a length before dividing by it, so that weaker gradients stay short.
_HISTOGRAM_NOISE_GRADIENT = 0.2  # The same for the histograms, whose gradients are of square roots.
_SHADING_SIDE = 16  # The height and width of a shading pattern.
_HARSH_SHADING = 0.5  # The root mean square of a shading pattern above which the light counts as harsh.

_HISTOGRAM_CELLS = 12  # The number of cells along each side of a frame.
_ANGLES = np.arange(8) * np.pi / 4
_HISTOGRAM_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32).T

# Multiplying a frame by this matrix from the left gives its vertical central differences.
_DIFFERENCE = cv2.Sobel(np.eye(SIDE, dtype=np.float32), -1, 0, 1, ksize=1, borderType=cv2.BORDER_REPLICATE)


@cache
def _blur_matrices(sigma: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices that blur a frame and shrink it to `side`: one for the left, one for the right."""
    blur = cv2.GaussianBlur(np.eye(SIDE, dtype=np.float32), (1, 0), sigma, borderType=cv2.BORDER_REFLECT)
    matrix = cv2.resize(blur, (SIDE, side), interpolation=cv2.INTER_AREA)
    return matrix, matrix.T.copy()


def _blur(images: np.ndarray, sigma: float, side: int = SIDE) -> np.ndarray:
    """Blur images and shrink them to `side`. At this size, two matrix products are faster than a filter."""
    vertical, horizontal = _blur_matrices(sigma, side)
    return vertical @ images @ horizontal


def _gradient(images: np.ndarray) -> np.ndarray:
    """Return the gradient field of the images, by central differences."""
    return np.stack([images @ _DIFFERENCE.T, _DIFFERENCE @ images])


def _length(field: np.ndarray) -> np.ndarray:
    return np.sqrt(field[0] * field[0] + field[1] * field[1])


def _normalize_contrast(field: np.ndarray) -> np.ndarray:
    """Divide each gradient by the mean length of the gradients around it."""
    return field / (_blur(_length(field), _CONTRAST_SIGMA) + _NOISE_GRADIENT)


def unit_scale_limit(gallery: np.ndarray) -> float:
    """Return the `unit_limit` of `to_grey_levels` that suits a gallery of flattened images.

    It is 1, unless the gallery itself is on a scale from 0 to 1. Then it is 2, because resizing can push such
    images above 1.
    """
    return 1 if np.median(gallery.max(axis=1)) > 2 else 2


def to_grey_levels(image: np.ndarray, unit_limit: float = 1) -> np.ndarray:
    """Convert an image on any scale to grey levels from 0 to 255. One that has them is returned unchanged.

    An image with fractional values, none of them above `unit_limit`, is read as being on a scale from 0 to 1
    rather than as a very dark photo.

    In a conversion, the highest value is rounded up to a power of two, which becomes white. That is the true
    white of most images of 10 to 16 bits or from 0 to 1, and the gradient maps hardly depend on it. If there
    are negative values, the image is first shifted so that its darkest pixel is black.

    >>> images = [0, 1], [0, 0.8], [0, 4095], [-1, 1]
    >>> [to_grey_levels(np.array(image)).round().tolist() for image in images]
    [[0, 1], [0.0, 204.0], [0.0, 255.0], [0.0, 255.0]]
    """
    low, high = image.min(), image.max()
    if low >= 0 and high <= 255 and (high > unit_limit or not np.any(image % 1)):
        return image
    above_black = image / 2 - min(low, 0) / 2  # The values are halved, so that no difference overflows.
    white = 2 ** np.ceil(np.log2(above_black.max() or 1))
    return 255 * (above_black / white)


def to_frame(image: np.ndarray, unit_limit: float = 1) -> np.ndarray:
    """Convert a grey image of any shape and scale to a frame, without rounding its grey levels."""
    height, width = image.shape
    grey = to_grey_levels(image, unit_limit).astype(np.float32)
    if image.shape == (SIDE, SIDE):
        return grey
    # A side that is too long is averaged down first. Then a side that is too short is interpolated.
    shrunk = cv2.resize(grey, (min(width, SIDE), min(height, SIDE)), interpolation=cv2.INTER_AREA)
    return cv2.resize(shrunk, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).clip(0, 255)


def orientations(images: np.ndarray, mirror: bool) -> list[np.ndarray]:
    """Return a list of the images and, if `mirror` is true, their mirror images."""
    return [images, images[..., ::-1]] if mirror else [images]


def gradient_maps(frames: np.ndarray, light_invariant: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the coarse maps ``(..., 32, 32, 4)`` and the fine maps ``(..., 64, 64, 2)`` of frames.

    The fine map is the gradient. To make it light-invariant, it is taken of the logarithm and divided by its
    local length, which removes the strength of the light. Then its local mean is subtracted, which removes
    the slope that shading and shadow edges add. The coarse map pools that gradient together with a copy at
    twice the angle, in which the two sides of a thin line add up and do not cancel.

    >>> [part.shape for part in gradient_maps(to_frame(np.eye(100)), light_invariant=True)]
    [(32, 32, 4), (64, 64, 2)]
    """
    if light_invariant:
        field = _normalize_contrast(_gradient(np.log(frames + _LOG_OFFSET)))
        field = _normalize_contrast(field - _blur(field, _SLOPE_SIGMA))
    else:
        field = _gradient(frames)
    dx, dy = field
    cosine, sine = field / (_length(field) + _NOISE_GRADIENT)
    channels = dx, dy, dx * cosine - dy * sine, 2 * dx * sine  # The last two have twice the angle.
    coarse = np.stack([_blur(channel, _POOLING_SIGMA, SIDE // 2) for channel in channels])
    return np.moveaxis(coarse, 0, -1), np.moveaxis(field, 0, -1)


def shading_pattern(frames: np.ndarray) -> np.ndarray:
    """Return each frame's pattern of light and dark, ``(..., 16, 16)``, as log grey levels with mean 0."""
    log_grey = _blur(np.log(_blur(frames, _SHADING_SIGMA) + _LOG_OFFSET), _NO_BLUR_SIGMA, _SHADING_SIDE)
    return log_grey - log_grey.mean(axis=(-2, -1), keepdims=True)


def harsh_light_vectors(shadings: np.ndarray) -> np.ndarray:
    """Rescale flattened shading patterns ``(..., 256)`` to nearly unit length if harsh, and nearly 0 if mild.

    The dot product of two results is then near 1 only if both faces are in the same harsh light.

    >>> side = np.linspace(-1, 1, 256)
    >>> mild, harsh = harsh_light_vectors(np.array([0.3 * side, 2 * side]))
    >>> [round(float(product), 1) for product in (mild @ mild, mild @ harsh, harsh @ harsh)]
    [0.0, 0.0, 0.9]
    """
    strength = np.sqrt(np.mean(shadings**2, axis=-1, keepdims=True))
    return shadings / _SHADING_SIDE * strength**3 / (strength**4 + _HARSH_SHADING**4)


def gradient_histograms(frames: np.ndarray) -> np.ndarray:
    """Return the square roots of each frame's gradient histograms, as ``(n, 8 * 12 * 12)``.

    Each row holds the amount of gradient in each of 8 directions, for each of 12x12 cells.
    """
    field = _gradient(np.sqrt(frames))
    field /= _blur(_length(field), _HISTOGRAM_CONTRAST_SIGMA) + _HISTOGRAM_NOISE_GRADIENT
    length = _length(field) + 1e-6
    unit_gradients = (field / length).swapaxes(0, 1).reshape(len(frames), 2, -1)
    # A gradient votes for each direction with its length times the fourth power of their positive cosine.
    votes = np.maximum(_HISTOGRAM_DIRECTIONS @ unit_gradients, 0).reshape(len(frames), -1, SIDE, SIDE)
    votes *= votes
    votes *= votes
    votes *= length[:, None]
    cells = _blur(votes, 0.4 * SIDE / _HISTOGRAM_CELLS, _HISTOGRAM_CELLS)  # The blur is 0.4 of a cell.
    return np.sqrt(cells).reshape(len(frames), -1)
