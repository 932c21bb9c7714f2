"""What robust CNR makes of a face: gradient maps that change little with the light, and the light itself."""

import cv2
import numpy as np

SIDE = 64
"""Every image is brought to this many pixels a side. The widths below are in such pixels."""

_DARK = 4.0  # grey levels added before the logarithm, so that it does not blow up noise in black regions
_FLAT = 0.02  # log gradients well under this are noise, and stay short
_CONTRAST_WIDTH = 1.5
_SHADING_WIDTH = 1.2
_POOLING_WIDTH = 1.0
_SHADING_SIDE = 16
_HARSH = 0.5  # the root mean square of a log shading from which it counts as harsh
_CELLS = 12  # a side, of the histograms
_DIRECTIONS = np.exp(-0.25j * np.pi * np.arange(8)).astype(np.complex64)


def _blur(image: np.ndarray, width: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), width, borderType=cv2.BORDER_REFLECT)


def _gradient(image: np.ndarray) -> np.ndarray:
    """Give central differences as complex numbers, across + i·down."""
    across = cv2.Sobel(image, -1, 1, 0, ksize=1, borderType=cv2.BORDER_REPLICATE)
    down = cv2.Sobel(image, -1, 0, 1, ksize=1, borderType=cv2.BORDER_REPLICATE)
    return across + 1j * down


def _channels(*fields: np.ndarray) -> np.ndarray:
    return np.dstack(fields).view(np.float32)


def _even_contrast(field: np.ndarray) -> np.ndarray:
    return field * (1 / (_blur(np.abs(field), _CONTRAST_WIDTH) + _FLAT))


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
    shrunk = cv2.resize(levels, (min(width, SIDE), min(height, SIDE)), interpolation=cv2.INTER_AREA)
    return cv2.resize(shrunk, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).clip(0, 255)


def gradient_maps(frame: np.ndarray, light_invariant: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give the coarse map ``(32, 32, 4)`` and the fine map ``(64, 64, 2)`` of a frame.

    The fine map is the gradient. To make it light-invariant it is taken of the logarithm and divided by
    its local length, which removes the strength of the light; then its local mean is subtracted, which
    removes the slope that shading and shadow edges add. The coarse map pools that gradient together with a
    copy at twice the angle, in which the two sides of a thin line add up and do not cancel.

    >>> [part.shape for part in gradient_maps(to_frame(np.eye(100)), light_invariant=True)]
    [(32, 32, 4), (64, 64, 2)]
    """
    if light_invariant:
        field = _even_contrast(_gradient(np.log(frame + _DARK)))
        field -= _blur(_channels(field), _SHADING_WIDTH).view(np.complex64)[..., 0]
        field = _even_contrast(field)
    else:
        field = _gradient(frame)
    doubled = field * field * (1 / (np.abs(field) + _FLAT))
    pooled = _blur(_channels(field, doubled), _POOLING_WIDTH)
    return cv2.resize(pooled, (SIDE // 2, SIDE // 2), interpolation=cv2.INTER_AREA), _channels(field)


def shading(frame: np.ndarray) -> np.ndarray:
    """The coarse pattern of light and dark, as a row of log levels around 0."""
    levels = np.log(_blur(frame, 2) + _DARK)
    row = cv2.resize(levels, (_SHADING_SIDE, _SHADING_SIDE), interpolation=cv2.INTER_AREA).ravel()
    return row - row.mean()


def harsh_light(shadings: np.ndarray) -> np.ndarray:
    """Rows whose product is near 1 for two faces in the same harsh light, and near 0 if either's is mild.

    >>> side = np.linspace(-1, 1, 256)
    >>> mild, harsh = harsh_light(np.array([0.3 * side, 2 * side]))
    >>> [round(float(product), 1) for product in (mild @ mild, mild @ harsh, harsh @ harsh)]
    [0.0, 0.0, 0.9]
    """
    strength = np.sqrt(np.mean(shadings**2, axis=-1, keepdims=True))
    return shadings / _SHADING_SIDE * strength**3 / (strength**4 + _HARSH**4)


def histograms(frame: np.ndarray) -> np.ndarray:
    """The square roots of how much gradient each of 12x12 cells has in each of 8 directions, as a row."""
    field = _gradient(np.sqrt(frame))
    field = field / (_blur(np.abs(field), 4) + 0.2)
    length = np.abs(field)[..., None] + 1e-6
    shares = np.square(np.square(((field[..., None] * _DIRECTIONS).real / length).clip(0))) * length
    halves = (_blur(np.ascontiguousarray(half), 0.4 * SIDE / _CELLS) for half in np.dsplit(shares, 2))
    return np.sqrt(
        [cv2.resize(half, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA) for half in halves]
    ).ravel()
