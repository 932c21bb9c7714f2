"""How far a photo is searched: turned, for small faces, and for covered ones."""

from collections.abc import Sequence

import numpy as np

from fewface.detectors.base import SURE, Detection, Detector, distinct, off_centre

_SMALLEST, _IN_12_MEGAPIXELS = 40, 56  # pixels across a face. In larger photos it grows, to bound the work
_MIDDLE = 0.3  # a face further from the middle, as a share of the long side, may be a bystander's


def faces_in(
    rgb: np.ndarray,
    detector: Detector,
    down_to: float | None = None,
    first: Sequence[Detection] | None = None,
) -> list[Detection]:
    """A photo's faces, with the main one first. `first` is what the usual scan gave, if it has run.

    The search ends once it is sure of a face. With `down_to` it goes on to faces of that share of its size,
    or with 0 to the smallest, and keeps that face as the main one.
    """
    faces = distinct(detector.usual(rgb) if first is None else first, rgb.shape)
    if detector.thorough is None:
        return faces
    if _surest(faces) < SURE:
        scans = {turn: distinct(detector.usual(view := _turned(rgb, turn)), view.shape) for turn in (1, 2, 3)}
        turn = max(scans, key=lambda turn: _surest(scans[turn]))
        if _surest(faces) < _surest(scans[turn]) >= detector.turned_from:
            faces = faces_in(_turned(rgb, turn), detector, down_to, scans[turn])
            right, bottom = rgb.shape[1] - 1, (rgb.shape[0] - 1) * 1j
            return [face.moved((right, right + bottom, bottom)[turn - 1], 1j**turn) for face in faces]
    smallest = max(_SMALLEST, _IN_12_MEGAPIXELS * (rgb.shape[0] * rgb.shape[1] / 12e6) ** 0.5)
    if not faces:
        faces, down_to = distinct(detector.thorough(rgb, smallest, []), rgb.shape), None
    if detector.covered and all(off_centre(face.centre, rgb.shape) > _MIDDLE for face in faces):
        faces = distinct([*faces, *_new(detector.covered(rgb), faces)], rgb.shape)
    if down_to is not None:
        more = detector.thorough(rgb, max(smallest, down_to * faces[0].size), faces)
        faces += distinct(_new(more, faces), rgb.shape)
    return faces


def _surest(faces: Sequence[Detection]) -> float:
    return max((face.confidence for face in faces), default=0)


def _turned(rgb: np.ndarray, turn: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(rgb, turn))


def _new(finds: Sequence[Detection], known: Sequence[Detection]) -> list[Detection]:
    return [find for find in finds if not any(map(find.overlaps, known))]
