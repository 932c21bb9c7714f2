"""What robust CNR makes of a face: gradient maps that change little with the light, and the light itself."""

from functools import cache

import cv2
import numpy as np

SIDE = 64
"""Every image is brought to this many pixels a side. The widths below are in such pixels."""

_DARK = 4.0  # grey levels added before the logarithm, so that it does not blow up noise in black regions
_FLAT = 0.02  # log gradients well under this are noise, and stay short
_CONTRAST_WIDTH = 1.5
_SHADING_WIDTH = 1.2
_POOLING_WIDTH = 1.0
_SHARP = 0.1  # a width that blurs nothing
_SHADING_SIDE = 16
_HARSH = 0.5  # the root mean square of a log shading from which it counts as harsh
_CELLS = 12  # a side, of the histograms
_ANGLES = np.arange(8) * np.pi / 4
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32).T
_DIFFERENCE = cv2.Sobel(np.eye(SIDE, dtype=np.float32), -1, 0, 1, ksize=1, borderType=cv2.BORDER_REPLICATE)


@cache
def _smoothing(width: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    blur = cv2.GaussianBlur(np.eye(SIDE, dtype=np.float32), (1, 0), width, borderType=cv2.BORDER_REFLECT)
    matrix = cv2.resize(blur, (SIDE, side), interpolation=cv2.INTER_AREA)
    return matrix, matrix.T.copy()


def _blur(images: np.ndarray, width: float, side: int = SIDE) -> np.ndarray:
    """Blur, and shrink to `side`. At this size, two matrix products are faster than a filter."""
    down, across = _smoothing(width, side)
    return down @ images @ across


def _gradient(images: np.ndarray) -> np.ndarray:
    """Give central differences, across and down, along a new first axis."""
    return np.stack([images @ _DIFFERENCE.T, _DIFFERENCE @ images])


def _length(field: np.ndarray) -> np.ndarray:
    return np.sqrt(field[0] * field[0] + field[1] * field[1])


def _even_contrast(field: np.ndarray) -> np.ndarray:
    return field / (_blur(_length(field), _CONTRAST_WIDTH) + _FLAT)


def faint_limit(gallery: np.ndarray) -> float:
    """The level up to which fractions are shares of white, and not the grey levels of a dark photo.

    In a gallery of such shares it is above 1, since resizing overshoots.
    """
    return 1 if np.median(gallery.max(axis=1)) > 2 else 2


def grey_levels(image: np.ndarray, faint: float = 1) -> np.ndarray:
    """Bring an image on any scale to grey levels from 0 to 255. One that has them is left as it is.

    The darkest pixel of a signed image is taken for black, and the next power of two for white. That is
    the true white of most images of 10 to 16 bits or from 0 to 1, and the maps hardly depend on it.

    >>> [grey_levels(np.array(image)).round().tolist() for image in ([0, 1], [0, 0.8], [0, 4095], [-1, 1])]
    [[0, 1], [0.0, 204.0], [0.0, 255.0], [0.0, 255.0]]
    """
    low, high = image.min(), image.max()
    if low >= 0 and high <= 255 and (high > faint or not np.any(image % 1)):
        return image
    levels = image / 2 - min(low, 0) / 2  # halved, so that no difference overflows
    return 255 * (levels / 2 ** np.ceil(np.log2(levels.max() or 1)))


def to_frame(image: np.ndarray, faint: float = 1) -> np.ndarray:
    """Resize a grey image of any shape to float32 ``(SIDE, SIDE)``, without rounding its grey levels."""
    height, width = image.shape
    levels = grey_levels(image, faint).astype(np.float32)
    if image.shape == (SIDE, SIDE):
        return levels
    shrunk = cv2.resize(levels, (min(width, SIDE), min(height, SIDE)), interpolation=cv2.INTER_AREA)
    return cv2.resize(shrunk, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).clip(0, 255)


def views_of(images: np.ndarray, mirror: bool) -> list[np.ndarray]:
    return [images, images[..., ::-1]] if mirror else [images]


def gradient_maps(frames: np.ndarray, light_invariant: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give the coarse map ``(32, 32, 4)`` and the fine map ``(64, 64, 2)`` of a frame, or of several.

    The fine map is the gradient. To make it light-invariant it is taken of the logarithm and divided by
    its local length, which removes the strength of the light; then its local mean is subtracted, which
    removes the slope that shading and shadow edges add. The coarse map pools that gradient together with a
    copy at twice the angle, in which the two sides of a thin line add up and do not cancel.

    >>> [part.shape for part in gradient_maps(to_frame(np.eye(100)), light_invariant=True)]
    [(32, 32, 4), (64, 64, 2)]
    """
    if light_invariant:
        field = _even_contrast(_gradient(np.log(frames + _DARK)))
        field = _even_contrast(field - _blur(field, _SHADING_WIDTH))
    else:
        field = _gradient(frames)
    (across, down), (cosine, sine) = field, field / (_length(field) + _FLAT)
    parts = across, down, across * cosine - down * sine, 2 * across * sine
    coarse = np.stack([_blur(part, _POOLING_WIDTH, SIDE // 2) for part in parts])
    return np.moveaxis(coarse, 0, -1), np.moveaxis(field, 0, -1)


def shading(frames: np.ndarray) -> np.ndarray:
    """The coarse pattern of light and dark, as log levels around 0."""
    levels = _blur(np.log(_blur(frames, 2) + _DARK), _SHARP, _SHADING_SIDE)
    return levels - levels.mean(axis=(-2, -1), keepdims=True)


def harsh_light(shadings: np.ndarray) -> np.ndarray:
    """Rows whose product is near 1 for two faces in the same harsh light, and near 0 if either's is mild.

    >>> side = np.linspace(-1, 1, 256)
    >>> mild, harsh = harsh_light(np.array([0.3 * side, 2 * side]))
    >>> [round(float(product), 1) for product in (mild @ mild, mild @ harsh, harsh @ harsh)]
    [0.0, 0.0, 0.9]
    """
    strength = np.sqrt(np.mean(shadings**2, axis=-1, keepdims=True))
    return shadings / _SHADING_SIDE * strength**3 / (strength**4 + _HARSH**4)


def histograms(frames: np.ndarray) -> np.ndarray:
    """The square roots of how much gradient each of 12x12 cells has in each of 8 directions, as rows."""
    field = _gradient(np.sqrt(frames))
    field /= _blur(_length(field), 4) + 0.2
    length = _length(field) + 1e-6
    cosines = (field / length).swapaxes(0, 1).reshape(len(frames), 2, -1)
    shares = np.maximum(_DIRECTIONS @ cosines, 0).reshape(len(frames), -1, SIDE, SIDE)
    shares *= shares
    shares *= shares
    shares *= length[:, None]
    return np.sqrt(_blur(shares, 0.4 * SIDE / _CELLS, _CELLS)).reshape(len(frames), -1)
