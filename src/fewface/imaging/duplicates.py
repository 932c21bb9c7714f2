"""Finding the photos of a set that are copies of one picture, even if they were saved again or resized."""

import hashlib
from collections.abc import Iterable

import cv2
import numpy as np

from fewface.imaging.geometry import resize_image, to_grey

# Distances between sketches are root mean square differences, in grey levels.
_COPY_DISTANCE = 0.35  # Saving a photo again, or resizing it, moves its sketch by up to this much.
_VIDEO_FRAME_DISTANCE = 0.13  # Two different frames of a video can be this close.
# A photo counts as a video frame if one that is not its copy lies within this distance.
_SAME_SCENE_DISTANCE = 3.0
# Nearly blank pictures are all close, so a copy must also lie within this share of the sketch's contrast.
_CONTRAST_SHARE = 0.03
_N_COMPONENTS = 16  # The number of principal components in which neighbours are searched for.
# The number of sketches that are projected at once, and from which the components are found.
_BLOCK_SIZE = 4096


def pixel_digest(rgb: np.ndarray) -> np.ndarray:
    """Return the SHA-256 of an image's shape and pixels, as 32 uint8 values."""
    digest = hashlib.sha256(str(rgb.shape).encode())
    digest.update(np.ascontiguousarray(rgb).data)
    return np.frombuffer(digest.digest(), np.uint8)


def sketch(rgb: np.ndarray) -> np.ndarray:
    """Return a perceptual fingerprint: 256 blurred grey values, which recompression hardly changes."""
    small = resize_image(to_grey(rgb).astype(np.float32), (32, 32))
    return cv2.GaussianBlur(small, (0, 0), 1.5)[1::2, 1::2].ravel()


def first_exact_copy(digests: Iterable[np.ndarray]) -> np.ndarray:
    """Return, for each `pixel_digest`, the index of the first photo that has the same one."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(digest.tobytes(), index) for index, digest in enumerate(digests)])


def first_near_copy(first: np.ndarray, sketches: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return, for each photo, the index of the first photo of which it is an exact or an altered copy.

    `first` is the result of `first_exact_copy`. `sizes` has each photo's height and width: the frames of a
    video share them, and a resized copy does not.
    """
    from scipy.cluster.hierarchy import DisjointSet  # SciPy is slow to import, and seldom needed.
    from scipy.spatial import KDTree

    distinct = np.unique(first)
    rms_divisor = sketches.shape[1] ** 0.5  # It turns a Euclidean distance into a root mean square.
    projections = _project(sketches, distinct) / rms_divisor
    tree = KDTree(projections)
    groups = DisjointSet(distinct.tolist())
    has_neighbour = tree.query_ball_point(projections, _COPY_DISTANCE, return_length=True) > 1
    for index, projection in zip(distinct[has_neighbour].tolist(), projections[has_neighbour], strict=True):
        row = sketches[index]
        near = distinct[tree.query_ball_point(projection, _SAME_SCENE_DISTANCE, return_sorted=True)]
        near = near[near != index]
        distances = np.linalg.norm(sketches[near] - row, axis=1) / rms_divisor
        is_copy = distances < min(_COPY_DISTANCE, _CONTRAST_SHARE * row.std())
        if np.any(~is_copy & (distances < _SAME_SCENE_DISTANCE)):  # A video frame needs stricter tests.
            nearest = distances.argmin()
            resized = is_copy[nearest] and (sizes[near[nearest]] != sizes[index]).any()
            is_copy &= distances < _VIDEO_FRAME_DISTANCE
            is_copy[nearest] |= resized
        for other in near[is_copy].tolist():
            groups.merge(index, other)
    earliest = np.arange(len(first))
    for group in map(list, groups.subsets()):
        earliest[group] = min(group)
    return earliest[first]


def _project(sketches: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Project some `rows` of the sketches onto their principal components, for a k-d tree to search.

    The projection increases no distance, so the tree misses no neighbour.
    """
    sample = sketches[rows[:: 1 + len(rows) // _BLOCK_SIZE]].astype(np.float64)
    sample -= sample.mean(axis=0)
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -_N_COMPONENTS:]
    return np.concatenate(
        [sketches[rows[i : i + _BLOCK_SIZE]] @ axes for i in range(0, len(rows), _BLOCK_SIZE)]
    )
