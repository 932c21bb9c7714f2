"""Finding all faces of a photo, with a detector's costlier scans used only where they are needed."""

from collections.abc import Sequence

import cv2
import numpy as np

from fewface.detectors.base import (
    SURE_CONFIDENCE,
    Detection,
    Detector,
    deduplicate,
    distance_from_centre,
    prominence,
)

# These two limit the time of the scan for small faces. Both are widths in pixels.
_MIN_FACE_SIZE = 40
_MIN_FACE_SIZE_AT_12_MEGAPIXELS = 56  # It grows in proportion to the photo's sides.
_PORTRAIT_SHARE = 0.28  # A photo is a portrait if its main face is at least this share of its long side.
_BYSTANDER_SHARE = 0.65  # A bystander has less than this share of the main face's prominence or size.
_MAX_OFF_CENTRE = 0.3  # A face beyond this share of the long side from the centre may be a bystander's.
# OpenCV's code for each number of anticlockwise quarter turns.
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


def detect_faces(
    rgb: np.ndarray,
    detector: Detector,
    down_to: float | None = None,
    upright_faces: Sequence[Detection] | None = None,
) -> list[Detection]:
    """Return the faces of an RGB photo, with the main one first.

    The search ends once it is sure of a face. With `down_to` it goes on to faces of that share of the main
    face's size, or with 0 to the smallest, and the main face stays the same. `upright_faces` is the result
    of the detector's ordinary scan, if that has run already.
    """
    faces = deduplicate(detector.scan_upright(rgb) if upright_faces is None else upright_faces, rgb.shape)
    if detector.scan_rotated and _best_confidence(faces) < SURE_CONFIDENCE:
        scans = {turns: detector.scan_rotated(_rotated(rgb, turns)) for turns in (1, 2, 3)}
        turns = max(scans, key=lambda turns: _best_confidence(scans[turns]))
        if _best_confidence(scans[turns]) > _best_confidence(faces):
            faces = detect_faces(
                _rotated(rgb, turns), detector._replace(scan_rotated=None), down_to, scans[turns]
            )
            right, bottom = rgb.shape[1] - 1, (rgb.shape[0] - 1) * 1j
            origin = {1: right, 2: right + bottom, 3: bottom}[turns]  # The rotated copy's top left corner.
            return [face.moved(origin, 1j**turns) for face in faces]
    if detector.scan_small is None:
        return faces
    min_size = max(
        _MIN_FACE_SIZE, _MIN_FACE_SIZE_AT_12_MEGAPIXELS * (rgb.shape[0] * rgb.shape[1] / 12e6) ** 0.5
    )
    if not faces:
        faces = deduplicate(detector.scan_small(rgb, min_size, []), rgb.shape)
        down_to = None  # The smallest faces have just been searched for.
    if detector.scan_occluded and all(
        distance_from_centre(face.centre, rgb.shape) > _MAX_OFF_CENTRE for face in faces
    ):
        faces = deduplicate([*faces, *_without_known(detector.scan_occluded(rgb), faces)], rgb.shape)
    if down_to is not None:
        smaller = detector.scan_small(rgb, max(min_size, down_to * faces[0].size), faces)
        faces += deduplicate(_without_known(smaller, faces), rgb.shape)
    return faces


def is_clear_subject(faces: Sequence[Detection], shape: tuple[int, ...]) -> bool:
    """Return whether the first face is plainly the photo's subject.

    It is if all other faces are far smaller, or lie at the edge of a portrait.

    >>> row = [Detection((left, 50, 100, 100)) for left in (250, 50, 450)]
    >>> is_clear_subject(row, (200, 600))
    False
    >>> is_clear_subject([Detection((75, 75, 100, 100)), row[0]], (250, 250))
    True
    """
    main, *others = faces
    is_portrait = main.size >= _PORTRAIT_SHARE * max(shape[:2])
    return all(
        prominence(face, shape) < _BYSTANDER_SHARE * prominence(main, shape)
        and (is_portrait or face.size < _BYSTANDER_SHARE * main.size)
        for face in others
    )


def _best_confidence(faces: Sequence[Detection]) -> float:
    return max((face.confidence for face in faces), default=0)


def _rotated(rgb: np.ndarray, quarter_turns: int) -> np.ndarray:
    return cv2.rotate(rgb, _ROTATIONS[quarter_turns])


def _without_known(detections: Sequence[Detection], known: Sequence[Detection]) -> list[Detection]:
    return [face for face in detections if not any(map(face.overlaps, known))]
