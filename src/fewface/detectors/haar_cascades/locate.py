"""Locating faces and their eyes with Haar cascades.

A cascade accepts many overlapping windows around a true face, and few around a false one. Each such window is
a vote. The number of votes says how sure a detection is, and their mean position is far steadier than any one
of them. Points are complex numbers x + iy.

The constants were tuned on other faces and other non-faces than `docs/face-finding.md` reports on.
"""

from cmath import rect
from collections.abc import Callable, Iterator
from itertools import accumulate
from math import radians
from typing import NamedTuple

import cv2
import numpy as np

from fewface.detectors.base import TYPICAL_EYES, distance_from_centre
from fewface.detectors.haar_cascades.cascades import accepted_windows
from fewface.imaging.geometry import warp_window


class _SearchPass(NamedTuple):
    """One search of a whole photo, in a resized copy. Lengths are in pixels of that copy."""

    short_side: int
    max_face: int
    margin: int  # Padding for faces that overflow the photo.
    tilt: int  # In degrees.


class _Refinement(NamedTuple):
    """A closer search of the square view around one candidate. Lengths are in pixels of that view."""

    face_size: int  # The candidate's box is scaled to this width.
    view_side: int
    min_face: int
    max_face: int
    tilts: tuple[int, ...]  # In degrees.


# The names of OpenCV's cascades.
_FRONTAL = "frontalface_alt2"
_SECOND_FRONTAL = "frontalface_alt"
_PROFILE = "profileface"
_EYES = ("eye", "eye_tree_eyeglasses")

_MIN_FACE = 20  # The width in pixels of the frontal cascade's window.
RELIABLE_FACE_SIZE = 24  # The width in pixels of the smallest face that gathers several votes.
_MAX_SEARCH_SIDE = 1100  # A photo with a longer side is searched at half its size, to save time.

# The passes run in this order, cheapest first, until one is sure of a face.
_COARSE_PASS = _SearchPass(short_side=100, max_face=150, margin=25, tilt=0)
_FINE_PASS = _SearchPass(short_side=400, max_face=90, margin=0, tilt=0)
_TILTED_PASSES = [_SearchPass(short_side=100, max_face=120, margin=10, tilt=tilt) for tilt in (-35, 35)]
_MAX_CANDIDATES = 6  # Each pass refines only this many of its largest groups of windows.

# OpenCV tries every position only for faces above 40 pixels, so the second is slower but unbiased.
_FAST_REFINEMENT = _Refinement(
    face_size=40, view_side=60, min_face=30, max_face=52, tilts=(-30, -15, 0, 15, 30)
)
_EXACT_REFINEMENT = _Refinement(
    face_size=60, view_side=84, min_face=41, max_face=76, tilts=(-20, -10, 0, 10, 20)
)

_MIN_VOTES = 8  # A refined box with fewer votes is dropped.
SURE_VOTES = 25  # A refined box with this many is not in doubt.
# The votes of all cascades together that confirm a face which fills the photo, and that confirm any face.
# One cascade alone saw a face in 6% of the crops without a face that were tried.
_BASE_CONFIRMING_VOTES, _MAX_CONFIRMING_VOTES = 10, 50
_BRIGHTEN = np.sqrt(255 * np.arange(256)).astype(np.uint8)  # A look-up table for a gamma of 0.5.

_EYE_BIAS = -0.006 - 0.01j  # The cascades' eye windows are centred this far from the eyes, in box widths.
_MAX_EYE_SHIFT = 0.11  # A window that is further from an eye's typical place, in box widths, is ignored.
_EYE_SEARCH_FACE_SIZE = 140  # A box is scaled to this width in pixels before its eyes are searched for.
_EYE_PRIOR_VOTES = 15  # An eye's typical place counts as much as this many windows.


class Box(NamedTuple):
    """A square around a face, which may be tilted."""

    centre: complex
    edge: complex  # The top edge as a vector. Its length is the width, and its angle is the tilt.
    votes: int

    @property
    def typical_eyes(self) -> np.ndarray:
        return self.centre + self.edge * TYPICAL_EYES

    def mirrored(self, width: int) -> "Box":
        return Box(width - 1 - self.centre.conjugate(), self.edge.conjugate(), self.votes)


def find_boxes(grey: np.ndarray, quick: bool = False) -> list[Box]:
    """Return the boxes of the search passes, up to the first that is sure of a face. A face may have several.

    `quick` leaves out the tilted passes and, in a small photo, the fine one.
    """
    height, width = grey.shape
    if max(height, width) > _MAX_SEARCH_SIDE and min(height, width) > 1:
        return [Box(2 * box.centre, 2 * box.edge, box.votes) for box in find_boxes(cv2.pyrDown(grey), quick)]
    if not quick:
        passes = [_COARSE_PASS, _FINE_PASS, *_TILTED_PASSES]
    elif min(height, width) >= _FINE_PASS.short_side:
        passes = [_COARSE_PASS, _FINE_PASS]
    else:
        passes = [_COARSE_PASS]
    faces: list[Box] = []
    for search in passes:
        faces += _run_pass(grey, search)
        if not any(
            box.votes >= SURE_VOTES and distance_from_centre(box.centre, grey.shape) < 0.2 for box in faces
        ):
            faces += [box.mirrored(width) for box in _run_pass(_mirrored_and_brightened(grey), search)]
        if any(box.votes >= SURE_VOTES for box in faces):
            break
    return faces


def find_small_boxes(grey: np.ndarray, scale: float, is_known: Callable[[Box], bool]) -> list[Box]:
    """Search the photo once at `scale`, and return every sure face that is not known already."""
    height, width = grey.shape
    middle = complex(width - 1, height - 1) / 2
    view = warp_window(grey, middle, 1 / scale, (round(height * scale) + 1, round(width * scale) + 1))
    groups = zip(*accepted_windows(_FRONTAL, view, _MIN_FACE, min(view.shape), neighbours=1), strict=True)
    candidates = (Box(middle + centre / scale, side / scale, 0) for centre, side in groups)
    refined = (_refined(grey, box, _FAST_REFINEMENT) for box in candidates if not is_known(box))
    return [box for box in refined if box.votes >= SURE_VOTES and _is_confirmed(grey, box)]


def _mirrored_and_brightened(grey: np.ndarray) -> np.ndarray:
    """Return a copy for a second try. The cascades are not symmetric, and miss more dark faces."""
    return cv2.LUT(cv2.flip(grey, 1), _BRIGHTEN)


def _run_pass(grey: np.ndarray, search: _SearchPass) -> list[Box]:
    """Return the candidates of one pass that survive refinement and confirmation."""
    refined = (_refined(grey, box, _FAST_REFINEMENT) for box in _candidates(grey, search))
    return [box for box in refined if box.votes >= _MIN_VOTES and _is_confirmed(grey, box)]


def _is_confirmed(grey: np.ndarray, box: Box) -> bool:
    """Return whether the cascades together give a box enough votes.

    Few places in a photo could hold a large central face, and very many a small one. False detections are
    therefore mostly small, so a small or off-centre box needs more votes.
    """
    prominence = abs(box.edge) / min(grey.shape) / (1 + 3 * distance_from_centre(box.centre, grey.shape))
    needed = min(_MAX_CONFIRMING_VOTES, _BASE_CONFIRMING_VOTES / prominence)
    return any(total >= needed for total in accumulate(_votes_by_cascade(grey, box)))


def _votes_by_cascade(grey: np.ndarray, box: Box) -> Iterator[float]:
    """Yield a box's own votes, and then those of a second frontal cascade, of eyes and of profiles."""
    yield box.votes
    face_size, side, min_face, max_face, _ = _EXACT_REFINEMENT
    # The view is equalized, since OpenCV rejects any window with little contrast.
    view = cv2.equalizeHist(warp_window(grey, box.centre, box.edge / face_size, (side, side)))
    views = view, _mirrored_and_brightened(view)
    for view in views:
        yield len(accepted_windows(_SECOND_FRONTAL, view, min_face, max_face, step=1.07)[1]) / 2
    yield len(_eye_votes(cv2.equalizeHist(_eye_strip(grey, box))))
    for view in views:
        yield len(accepted_windows(_PROFILE, view, min_face, max_face, step=1.07)[1])


def _candidates(grey: np.ndarray, search: _SearchPass) -> Iterator[Box]:
    """Yield the mean box of each group of similar windows, with the largest group first."""
    height, width = grey.shape
    middle = complex(width - 1, height - 1) / 2
    # The second term shrinks a panorama further, to bound the time.
    scale = max(min(height, width), max(height, width) / 4) / search.short_side
    if scale < 0.5 and not search.margin:
        return  # The pass would look for faces that are under 10 pixels wide in the photo.
    step = rect(scale, radians(search.tilt))
    shape = (round(height / scale) + 2 * search.margin + 1, round(width / scale) + 2 * search.margin + 1)
    centres, widths = accepted_windows(
        _FRONTAL, warp_window(grey, middle, step, shape), _MIN_FACE, search.max_face
    )
    for _ in range(_MAX_CANDIDATES):
        if not len(widths):
            return
        same_place = abs(centres[:, None] - centres) < 0.2 * widths
        same_size = abs(np.log(widths[:, None] / widths)) < 0.3
        similar = same_place & same_size
        group = similar[:, similar.sum(axis=0).argmax()]
        yield Box(middle + step * centres[group].mean(), step * widths[group].mean(), int(group.sum()))
        centres, widths = centres[~group], widths[~group]


def _refined(grey: np.ndarray, box: Box, refinement: _Refinement) -> Box:
    """Search around a box at several tilts, and return the mean of all accepted windows.

    The tilts nearest the face's own gather the most votes, so the mean also estimates the tilt.
    """
    face_size, side, min_face, max_face, tilts = refinement
    accepted = []
    for tilt in tilts:
        step = box.edge * rect(1 / face_size, radians(tilt))
        view = warp_window(grey, box.centre, step, (side, side))
        centres, widths = accepted_windows(_FRONTAL, view, min_face, max_face, step=1.07)
        accepted.append(np.column_stack([box.centre + step * centres, step * widths]))
    centres, edges = np.concatenate(accepted).T
    if not len(edges):
        return box._replace(votes=0)
    return Box(centres.mean(), rect(abs(edges).mean(), np.angle(edges.sum())), len(edges))


def _eye_strip(grey: np.ndarray, box: Box) -> np.ndarray:
    """Return the upright strip of a face around its eyes' typical places."""
    return warp_window(grey, box.typical_eyes.mean(), box.edge / _EYE_SEARCH_FACE_SIZE, (62, 110))


def _eye_votes(strip: np.ndarray) -> np.ndarray:
    """Return the points at which the cascades see an eye, from the strip's centre and in box widths."""
    return (
        np.concatenate([accepted_windows(name, strip, 20, 42)[0] for name in _EYES]) / _EYE_SEARCH_FACE_SIZE
        - _EYE_BIAS
    )


def find_eyes(grey: np.ndarray, box: Box) -> np.ndarray:
    """Return the left and the right eye. Each moves from its typical place as far as votes support."""
    box = _refined(grey, box, _EXACT_REFINEMENT)
    votes = _eye_votes(_eye_strip(grey, box))
    shifts = []
    for typical in TYPICAL_EYES.real:
        near = votes[abs(votes - typical) < _MAX_EYE_SHIFT] - typical
        median = complex(np.median(near.real), np.median(near.imag)) if len(near) else 0
        shifts.append(median * len(near) / (len(near) + _EYE_PRIOR_VOTES))
    return box.typical_eyes + box.edge * np.array(shifts)
