"""Cutting images into a grid of patches, each normalised on its own."""

from itertools import pairwise, product
from typing import Literal, get_args

import numpy as np

from fewface.errors import InputError, suggest

Normalization = Literal["unit", "zscore"]

_FLAT = 1e-6  # a spread under this share of a patch's length is float32 rounding, not content


def grid_cells(shape: tuple[int, ...], grid: tuple[int, int]) -> list[tuple[slice, ...]]:
    """Tile an image row by row with (rows, columns) cells, whose sides differ by at most one pixel.

    >>> grid_cells((2, 5), (1, 2))
    [(slice(0, 2, None), slice(0, 2, None)), (slice(0, 2, None), slice(2, 5, None))]
    """
    if not all(1 <= parts <= side for side, parts in zip(shape, grid, strict=True)):
        raise InputError(
            f"A {grid[0]}x{grid[1]} grid does not fit images of {shape[0]}x{shape[1]} pixels: "
            "give each side from one patch to one patch a pixel."
        )
    spans = (
        [slice(*ends) for ends in pairwise(side * part // parts for part in range(parts + 1))]
        for side, parts in zip(shape, grid, strict=True)
    )
    return list(product(*spans))


def normalize_rows(rows: np.ndarray, normalize: Normalization) -> np.ndarray:
    """Scale each row to unit length, or to mean 0 and variance 1. A row that cannot be becomes zero."""
    if normalize not in get_args(Normalization):
        raise InputError(f"{normalize!r} is no normalisation. {suggest(normalize, get_args(Normalization))}")
    rows = np.asarray(rows, dtype=np.float64)
    scale = np.sqrt(np.vecdot(rows, rows))
    if normalize == "zscore":
        rows = rows - rows.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.vecdot(rows, rows))
        scale = np.where(spread > _FLAT * scale, spread / np.sqrt(rows.shape[1]), 0)
    return rows / np.where(scale > 0, scale, np.inf)[:, None]


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """As float32."""
    return normalize_rows(rows, "unit").astype(np.float32)


def patch_rows(images: np.ndarray, grid: tuple[int, int], normalize: Normalization) -> np.ndarray:
    """Turn images ``(n, H, W)`` into float32 rows that hold their normalised patches side by side.

    Every patch takes an equal slice of the row: the smaller patches of an uneven grid are padded with
    zeros after normalising, which changes no distance or inner product.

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
