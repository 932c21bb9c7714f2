"""Synthetic occluders, for measuring how a method copes with a partly hidden face."""

import math
from typing import Literal, get_args

import cv2
import numpy as np

from fewface.errors import InputError, suggest

Occluder = Literal["sunglasses", "scarf", "block"]

_DARKEST_LENS, _BRIGHTEST_LENS = 0, 30  # The range of grey levels in sunglasses.
_TEXTURE_CELLS = 12  # A texture has this many random grey levels along each side of the image.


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
    if kind not in get_args(Occluder):
        raise InputError(f"There is no occluder {kind!r}. {suggest(kind, get_args(Occluder))}")
    if not 0 <= fraction <= 1:
        raise InputError(f"An occluder covers a fraction from 0 to 1, not {fraction}: write 40% as 0.4.")
    if image.ndim != 2:
        raise InputError(f"Give one grey image as (height, width), not {image.shape}.")
    height, width = image.shape
    area = round(fraction * image.size)
    occluded = image.copy()
    if area == 0:
        return occluded
    if kind == "sunglasses":
        pixels = np.argsort(_sunglasses_distance(height, width, eye_level), axis=None, kind="stable")[:area]
        occluded.flat[pixels] = rng.integers(_DARKEST_LENS, _BRIGHTEST_LENS, area, endpoint=True)
        return occluded
    if kind == "scarf":
        region = np.s_[height - round(fraction * height) :, :]
    else:
        rows = min(height, max(round(area**0.5), math.ceil(area / width)))
        columns = round(area / rows)
        top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
        region = np.s_[top : top + rows, left : left + columns]
    levels = rng.integers(256, size=(_TEXTURE_CELLS, _TEXTURE_CELLS), dtype=np.uint8)
    occluded[region] = cv2.resize(levels, (width, height), interpolation=cv2.INTER_CUBIC)[region]
    return occluded


def _sunglasses_distance(height: int, width: int, eye_level: float) -> np.ndarray:
    """Return each pixel's distance from the core of a pair of sunglasses.

    Sunglasses of any area consist of the pixels with the smallest distances.
    """
    down = (np.arange(height)[:, None] + 0.5) / height - eye_level
    outward = np.abs((np.arange(width) + 0.5) / width - 0.5)
    lenses = np.hypot(down, (outward - 0.23) / 1.3)
    bridge = 5 * np.abs(down + 0.04)
    return np.minimum(lenses, bridge)
