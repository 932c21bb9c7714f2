"""Synthetic occluders, for measuring how a method copes with a partly hidden face."""

import math
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np

from fewface.errors import InputError, suggest
from fewface.imaging.frames import GREY_CROP
from fewface.imaging.geometry import similarity_matrix

Occluder = Literal["sunglasses", "scarf", "block"]

_DARKEST_LENS, _BRIGHTEST_LENS = 0, 30  # The range of grey levels in sunglasses.
_TEXTURE_CELLS = 12  # A texture has this many random grey levels along each side of the image.


class OcclusionLevel(NamedTuple):
    """An occluder, and the fraction of each probe's face that it hides."""

    kind: Occluder
    fraction: float
    before_detection: bool = False  # Whether it is drawn on the photo, and not on the aligned face.

    @property
    def occluder_name(self) -> str:
        """Return the occluder's name in tables, which also says if it is drawn before detection."""
        return f"{self.kind}-on-photo" if self.before_detection else self.kind

    @property
    def name(self) -> str:
        """Return the level's name in paths and in the names of cases, such as ``scarf-30``."""
        return f"{self.occluder_name}-{100 * self.fraction:g}"


def occlude(
    image: np.ndarray, kind: Occluder, fraction: float, rng: np.random.Generator, eye_level: float = 0.36
) -> np.ndarray:
    """Return a copy of a grey uint8 image (height, width) with `fraction` of its area occluded.

    Sunglasses are two dark lenses and a bridge at eye level. A scarf is the whole lower part, textured.
    A block is a textured square at a random place, stretched if no square of that area fits. The area is
    right to the nearest pixel for sunglasses, and to the nearest line of pixels for the others.

    `eye_level` is a share of the height from the top: about 0.22 in a tight crop such as Yale B's, and 0.45
    in a whole head such as ORL's. The default lies between them.

    >>> face = np.full((10, 10), 200, dtype=np.uint8)
    >>> int((occlude(face, "sunglasses", 0.2, np.random.default_rng(0)) != face).sum())
    20
    """
    if image.ndim != 2:
        raise InputError(f"Give one grey image as (height, width), not {image.shape}.")
    is_hidden, levels = _draw_occluder(image.shape, kind, fraction, rng, eye_level)
    return np.where(is_hidden, levels, image)


def occlude_photo(
    rgb: np.ndarray,
    eyes: np.ndarray | None,
    kind: Occluder,
    fraction: float,
    rng: np.random.Generator,
    eye_level: float,
) -> np.ndarray:
    """Return a copy of an RGB photo with the occluder that `occlude` would draw on its aligned grey face.

    `eyes` are the face's, as complex numbers x + iy. Without them, the whole photo counts as the face.
    """
    height, width = rgb.shape[:2]
    is_hidden, levels = _draw_occluder(
        (height, width) if eyes is None else GREY_CROP.shape, kind, fraction, rng, eye_level
    )
    if eyes is not None:
        step = (eyes[1] - eyes[0]) / (GREY_CROP.right - GREY_CROP.left)
        to_photo = similarity_matrix(step, eyes[0] - step * GREY_CROP.left)
        layers = np.dstack([is_hidden, levels])
        is_hidden, levels = cv2.split(
            cv2.warpAffine(layers, to_photo, (width, height), flags=cv2.INTER_NEAREST)
        )
    return np.where(is_hidden[..., None], levels[..., None], rgb)


def _draw_occluder(
    shape: tuple[int, ...], kind: Occluder, fraction: float, rng: np.random.Generator, eye_level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of the pixels that an occluder hides in an image of this shape, and their levels."""
    if kind not in get_args(Occluder):
        raise InputError(f"There is no occluder {kind!r}. {suggest(kind, get_args(Occluder))}")
    if not 0 <= fraction <= 1:
        raise InputError(f"An occluder covers a fraction from 0 to 1, not {fraction}: write 40% as 0.4.")
    height, width = shape
    area = round(fraction * (height * width))
    is_hidden, levels = np.zeros(shape, bool), np.zeros(shape, np.uint8)
    if area == 0:
        return is_hidden, levels
    if kind == "sunglasses":
        pixels = np.argsort(_sunglasses_distance(height, width, eye_level), axis=None, kind="stable")[:area]
        is_hidden.flat[pixels] = True
        levels.flat[pixels] = rng.integers(_DARKEST_LENS, _BRIGHTEST_LENS, area, endpoint=True)
        return is_hidden, levels
    if kind == "scarf":
        is_hidden[height - round(fraction * height) :] = True
    else:
        rows = min(height, max(round(area**0.5), math.ceil(area / width)))
        columns = round(area / rows)
        top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
        is_hidden[top : top + rows, left : left + columns] = True
    cells = rng.integers(256, size=(_TEXTURE_CELLS, _TEXTURE_CELLS), dtype=np.uint8)
    return is_hidden, cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)


def _sunglasses_distance(height: int, width: int, eye_level: float) -> np.ndarray:
    """Return each pixel's distance from the core of a pair of sunglasses.

    Sunglasses of any area consist of the pixels with the smallest distances.
    """
    down = (np.arange(height)[:, None] + 0.5) / height - eye_level
    outward = np.abs((np.arange(width) + 0.5) / width - 0.5)
    lenses = np.hypot(down, (outward - 0.23) / 1.3)
    bridge = 5 * np.abs(down + 0.04)
    return np.minimum(lenses, bridge)
