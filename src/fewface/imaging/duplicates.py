"""Telling which photos are the same picture."""

import hashlib
from collections.abc import Iterable

import cv2
import numpy as np

from fewface.imaging.geometry import scaled, to_grey

# Root mean square differences between sketches, in grey levels. Saving again or resizing moves a sketch by up
# to _COPY, but two frames of a video can be as close as _FRAME. Other frames then lie within _SCENE.
_FRAME, _COPY, _SCENE = 0.13, 0.35, 3.0
_OF_CONTRAST = 0.03  # nearly blank pictures are all close to each other
_AXES, _BLOCK = 16, 4096


def pixel_digest(rgb: np.ndarray) -> np.ndarray:
    """32 bytes that are equal only for equal pixels."""
    digest = hashlib.sha256(str(rgb.shape).encode())
    digest.update(np.ascontiguousarray(rgb).data)
    return np.frombuffer(digest.digest(), np.uint8)


def sketch(rgb: np.ndarray) -> np.ndarray:
    """256 blurred grey values, which saving a photo again, or resizing it, hardly changes."""
    small = scaled(to_grey(rgb).astype(np.float32), (32, 32))
    return cv2.GaussianBlur(small, (0, 0), 1.5)[1::2, 1::2].ravel()


def first_equal(digests: Iterable[np.ndarray]) -> np.ndarray:
    """For each picture, the index of the first with the same pixels."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(digest.tobytes(), index) for index, digest in enumerate(digests)])


def first_alike(first: np.ndarray, sketches: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Extend `first_equal`'s answer to copies that were saved again or resized.

    `sizes` has each picture's height and width: a video's frames share them, and a resized copy does not.
    """
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and built-in sets need neither
    from scipy.spatial import KDTree

    distinct, length = np.unique(first), sketches.shape[1] ** 0.5
    outlines = _outlines(sketches, distinct) / length
    tree, same = KDTree(outlines), DisjointSet(distinct.tolist())
    has_neighbour = tree.query_ball_point(outlines, _COPY, return_length=True) > 1
    for index, outline in zip(distinct[has_neighbour].tolist(), outlines[has_neighbour], strict=True):
        near, row = distinct[tree.query_ball_point(outline, _SCENE, return_sorted=True)], sketches[index]
        near = near[near != index]
        apart = np.linalg.norm(sketches[near] - row, axis=1) / length
        close = apart < min(_COPY, _OF_CONTRAST * row.std())
        if np.any(~close & (apart < _SCENE)):  # in a video
            nearest = apart.argmin()
            resized = close[nearest] and (sizes[near[nearest]] != sizes[index]).any()
            close &= apart < _FRAME
            close[nearest] |= resized
        for other in near[close].tolist():
            same.merge(index, other)
    earliest = np.arange(len(first))
    for group in map(list, same.subsets()):
        earliest[group] = min(group)
    return earliest[first]


def _outlines(sketches: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some sketches along their main axes, where they lie no further apart and a tree finds the near ones."""
    sample = sketches[rows[:: 1 + len(rows) // _BLOCK]].astype(np.float64)
    sample -= sample.mean(axis=0)
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -_AXES:]
    return np.concatenate([sketches[rows[i : i + _BLOCK]] @ axes for i in range(0, len(rows), _BLOCK)])
