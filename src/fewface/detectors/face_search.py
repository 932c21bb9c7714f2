"""How far a photo is searched: turned, for small faces, and for covered ones."""

from collections.abc import Sequence

import numpy as np

from fewface.detectors.base import SURE, Detection, Detector, distinct, off_centre, prominence

_SMALLEST, _IN_12_MEGAPIXELS = 40, 56  # pixels across a face. In larger photos it grows, to bound the work
_PORTRAIT, _LESSER = 0.28, 0.65  # shares of a photo's long side, and of its main face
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
    if detector.turned and _surest(faces) < SURE:
        scans = {turn: detector.turned(_turned(rgb, turn)) for turn in (1, 2, 3)}
        turn = max(scans, key=lambda turn: _surest(scans[turn]))
        if _surest(scans[turn]) > _surest(faces):
            faces = faces_in(_turned(rgb, turn), detector._replace(turned=None), down_to, scans[turn])
            right, bottom = rgb.shape[1] - 1, (rgb.shape[0] - 1) * 1j
            return [face.moved((right, right + bottom, bottom)[turn - 1], 1j**turn) for face in faces]
    if detector.thorough is None:
        return faces
    smallest = max(_SMALLEST, _IN_12_MEGAPIXELS * (rgb.shape[0] * rgb.shape[1] / 12e6) ** 0.5)
    if not faces:
        faces, down_to = distinct(detector.thorough(rgb, smallest, []), rgb.shape), None
    if detector.covered and all(off_centre(face.centre, rgb.shape) > _MIDDLE for face in faces):
        faces = distinct([*faces, *_new(detector.covered(rgb), faces)], rgb.shape)
    if down_to is not None:
        more = detector.thorough(rgb, max(smallest, down_to * faces[0].size), faces)
        faces += distinct(_new(more, faces), rgb.shape)
    return faces


def stands_out(faces: Sequence[Detection], shape: tuple[int, ...]) -> bool:
    """Whether a photo is plainly of its first face: the others are far smaller, or at a portrait's edge.

    >>> row = [Detection((left, 50, 100, 100)) for left in (250, 50, 450)]
    >>> stands_out(row, (200, 600)), stands_out([Detection((75, 75, 100, 100)), row[0]], (250, 250))
    (False, True)
    """
    main, *others = faces
    is_portrait = main.size >= _PORTRAIT * max(shape[:2])
    return all(
        prominence(face, shape) < _LESSER * prominence(main, shape)
        and (is_portrait or face.size < _LESSER * main.size)
        for face in others
    )


def _surest(faces: Sequence[Detection]) -> float:
    return max((face.confidence for face in faces), default=0)


def _turned(rgb: np.ndarray, turn: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(rgb, turn))


def _new(finds: Sequence[Detection], known: Sequence[Detection]) -> list[Detection]:
    return [find for find in finds if not any(map(find.overlaps, known))]
