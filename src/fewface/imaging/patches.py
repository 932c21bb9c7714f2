"""Cutting images into a grid of patches, each of which is normalized separately."""

from itertools import pairwise, product
from typing import Literal, get_args

import numpy as np

from fewface.errors import InputError, suggest

Normalization = Literal["unit", "zscore"]

# A patch is flat if its spread is under this share of its norm, which is float32 rounding.
_FLAT_TOLERANCE = 1e-6


def grid_cells(shape: tuple[int, ...], grid: tuple[int, int]) -> list[tuple[slice, ...]]:
    """Return the slices that tile an image, row by row, with a `grid` of (rows, columns) cells.

    The sides of the cells differ by at most one pixel.

    >>> grid_cells((2, 5), (1, 2))
    [(slice(0, 2, None), slice(0, 2, None)), (slice(0, 2, None), slice(2, 5, None))]
    """
    if not all(1 <= parts <= side for side, parts in zip(shape, grid, strict=True)):
        raise InputError(
            f"A {grid[0]}x{grid[1]} grid does not fit images of {shape[0]}x{shape[1]} pixels: "
            "each side needs at least one patch, and at most one patch per pixel."
        )
    spans = (
        [slice(*ends) for ends in pairwise(side * part // parts for part in range(parts + 1))]
        for side, parts in zip(shape, grid, strict=True)
    )
    return list(product(*spans))


def normalize_rows(rows: np.ndarray, normalize: Normalization) -> np.ndarray:
    """Return the rows at unit length ("unit"), or with mean 0 and variance 1 ("zscore"), in float64.

    A row for which that is impossible becomes zero.
    """
    if normalize not in get_args(Normalization):
        raise InputError(
            f"There is no normalization {normalize!r}. {suggest(normalize, get_args(Normalization))}"
        )
    rows = np.asarray(rows, dtype=np.float64)
    scale = np.sqrt(np.vecdot(rows, rows))
    if normalize == "zscore":
        rows = rows - rows.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.vecdot(rows, rows))
        scale = np.where(spread > _FLAT_TOLERANCE * scale, spread / np.sqrt(rows.shape[1]), 0)
    return rows / np.where(scale > 0, scale, np.inf)[:, None]


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Return the rows at unit length, in float32. A zero row stays zero."""
    return normalize_rows(rows, "unit").astype(np.float32)


def patch_rows(images: np.ndarray, grid: tuple[int, int], normalize: Normalization) -> np.ndarray:
    """Return a float32 row for each image (n, height, width), with its normalized patches side by side.

    Every patch takes an equal slice of the row: the smaller patches of an uneven grid are padded with
    zeros after normalizing, which changes no distance or inner product.

    >>> patch_rows(np.array([[[7, 0, 9]]]), (1, 2), "unit").tolist()
    [[1.0, 0.0, 0.0, 1.0]]
    """
    if images.ndim != 3:
        raise InputError(f"Give images as (n, height, width), not {images.shape}.")
    patches = [images[:, *cell] for cell in grid_cells(images.shape[1:], grid)]
    sizes = [patch.shape[1] * patch.shape[2] for patch in patches]
    rows = np.zeros((len(images), len(patches), max(sizes)), dtype=np.float32)
    for index, (patch, size) in enumerate(zip(patches, sizes, strict=True)):
        rows[:, index, :size] = normalize_rows(patch.reshape(-1, size), normalize)
    return rows.reshape(-1, len(patches) * max(sizes))
