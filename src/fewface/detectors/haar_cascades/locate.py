"""Where the faces of a photo are, and where their eyes are.

A Haar cascade accepts many overlapping windows around a true face and few around a false one. So the
windows' number says how sure a find is, and their mean is far steadier than any one of them. Points are
complex numbers x + iy.
"""

from cmath import rect
from collections.abc import Callable, Iterator
from itertools import accumulate
from math import radians
from typing import NamedTuple

import cv2
import numpy as np

from fewface.detectors.base import USUAL_EYES, off_centre
from fewface.detectors.haar_cascades.cascades import hits
from fewface.imaging.geometry import window

_FACE, _OTHER_FACE, _PROFILE = "frontalface_alt2", "frontalface_alt", "profileface"
_EYES = ("eye", "eye_tree_eyeglasses")

# Searches, cheapest first, until one is sure of a face: (pixels across the photo's short side, widest face
# in those pixels, margin for faces that overflow the photo, tilt in degrees). The narrowest face is 20.
_SEARCHES = ((100, 150, 25, 0), (400, 90, 0, 0), (100, 120, 10, -35), (100, 120, 10, 35))
_SEARCH_SIDE = 1100  # a larger photo is searched at half its size
# Closer looks at a box: (its width in pixels, the view's width, narrowest face, widest face, tilts). OpenCV
# tries every position only for faces above 40 pixels, so the second, though slower, is the unbiased one.
_QUICK_LOOK = (40, 60, 30, 52, (-30, -15, 0, 15, 30))
_CLOSE_LOOK = (60, 84, 41, 76, (-20, -10, 0, 10, 20))
_CANDIDATES = 6
WINDOW = 24  # pixels across the smallest face that gathers several windows
_FEWEST_VOTES, SURE_VOTES = 8, 25
_BACKING, _MOST_BACKING = 10, 50  # the votes of all cascades that confirm a face filling the photo, and any
_BRIGHTER = np.sqrt(255 * np.arange(256)).astype(np.uint8)

# The cascades' eye windows are centred this far from the eyes, in box widths.
_EYE_BIAS = -0.006 - 0.01j
_EYE_REACH = 0.11
_EYE_PIXELS = 140  # the width at which a box is searched for eyes
_PRIOR_VOTES = 15


class Box(NamedTuple):
    """A face's square: its centre, its top edge as a vector (width and tilt), and the windows behind it."""

    centre: complex
    edge: complex
    votes: int

    @property
    def usual_eyes(self) -> np.ndarray:
        return self.centre + self.edge * USUAL_EYES

    def mirrored(self, width: int) -> "Box":
        return Box(width - 1 - self.centre.conjugate(), self.edge.conjugate(), self.votes)


def find_boxes(grey: np.ndarray, quick: bool = False) -> list[Box]:
    """The finds of the searches, up to the first that is sure of a face. A face may have several.

    `quick` leaves out the tilted searches and, in a small photo, the fine one.
    """
    height, width = grey.shape
    if max(height, width) > _SEARCH_SIDE and min(height, width) > 1:
        return [Box(2 * box.centre, 2 * box.edge, box.votes) for box in find_boxes(cv2.pyrDown(grey), quick)]
    faces: list[Box] = []
    for search in _SEARCHES[: 1 + (min(height, width) >= _SEARCHES[1][0]) if quick else None]:
        faces += _faces(grey, search)
        if not any(box.votes >= SURE_VOTES and off_centre(box.centre, grey.shape) < 0.2 for box in faces):
            faces += [box.mirrored(width) for box in _faces(_second_look(grey), search)]
        if any(box.votes >= SURE_VOTES for box in faces):
            break
    return faces


def all_boxes(grey: np.ndarray, scale: float, is_known: Callable[[Box], bool]) -> list[Box]:
    """Every sure find in one search of the photo at `scale`."""
    height, width = grey.shape
    middle = complex(width - 1, height - 1) / 2
    view = window(grey, middle, 1 / scale, (round(height * scale) + 1, round(width * scale) + 1))
    groups = zip(*hits(_FACE, view, 20, min(view.shape), neighbours=1), strict=True)
    candidates = (Box(middle + centre / scale, side / scale, 0) for centre, side in groups)
    refined = (_refined(grey, box, *_QUICK_LOOK) for box in candidates if not is_known(box))
    return [box for box in refined if box.votes >= SURE_VOTES and _confirmed(grey, box)]


def _second_look(grey: np.ndarray) -> np.ndarray:
    """Mirrored and brighter: the cascades are not symmetric, and miss more dark faces than light ones."""
    return cv2.LUT(cv2.flip(grey, 1), _BRIGHTER)


def _faces(grey: np.ndarray, search: tuple[int, int, int, int]) -> list[Box]:
    refined = (_refined(grey, box, *_QUICK_LOOK) for box in _candidates(grey, *search))
    return [box for box in refined if box.votes >= _FEWEST_VOTES and _confirmed(grey, box)]


def _confirmed(grey: np.ndarray, box: Box) -> bool:
    """Whether other cascades back a find enough. Few places in a photo could hold a large face near the
    middle, and very many a small one, so chance finds are mostly small, and small finds need more backing.
    """
    prominence = abs(box.edge) / min(grey.shape) / (1 + 3 * off_centre(box.centre, grey.shape))
    needed = min(_MOST_BACKING, _BACKING / prominence)
    return any(total >= needed for total in accumulate(_backing(grey, box)))


def _backing(grey: np.ndarray, box: Box) -> Iterator[float]:
    """Votes for a find: its own, then those of a second frontal cascade, of eyes and of profiles."""
    yield box.votes
    pixels, side, narrowest, widest, _ = _CLOSE_LOOK
    # Equalised, since OpenCV turns down any window with little contrast.
    view = cv2.equalizeHist(window(grey, box.centre, box.edge / pixels, (side, side)))
    views = view, _second_look(view)
    for view in views:
        yield len(hits(_OTHER_FACE, view, narrowest, widest, step=1.07)[1]) / 2
    yield len(_eye_hits(cv2.equalizeHist(_eye_strip(grey, box))))
    for view in views:
        yield len(hits(_PROFILE, view, narrowest, widest, step=1.07)[1])


def _candidates(grey: np.ndarray, pixels: int, widest: int, margin: int, tilt: int) -> Iterator[Box]:
    height, width = grey.shape
    middle = complex(width - 1, height - 1) / 2
    scale = max(min(height, width), max(height, width) / 4) / pixels  # a panorama must not take for ever
    if scale < 0.5 and not margin:
        return  # faces this small would be under 10 pixels wide
    step = rect(scale, radians(tilt))
    shape = (round(height / scale) + 2 * margin + 1, round(width / scale) + 2 * margin + 1)
    centres, widths = hits(_FACE, window(grey, middle, step, shape), 20, widest)
    for _ in range(_CANDIDATES):
        if not len(widths):
            return
        near = (abs(centres[:, None] - centres) < 0.2 * widths) & (
            abs(np.log(widths[:, None] / widths)) < 0.3
        )
        group = near[:, near.sum(axis=0).argmax()]
        yield Box(middle + step * centres[group].mean(), step * widths[group].mean(), int(group.sum()))
        centres, widths = centres[~group], widths[~group]


def _refined(
    grey: np.ndarray, box: Box, pixels: int, view: int, narrowest: int, widest: int, tilts: tuple[int, ...]
) -> Box:
    """Look again closely, at several tilts. Those nearest the face's own tilt gather the most votes."""
    found = []
    for tilt in tilts:
        step = box.edge * rect(1 / pixels, radians(tilt))
        centres, widths = hits(
            _FACE, window(grey, box.centre, step, (view, view)), narrowest, widest, step=1.07
        )
        found.append(np.column_stack([box.centre + step * centres, step * widths]))
    centres, edges = np.concatenate(found).T
    if not len(edges):
        return box._replace(votes=0)
    return Box(centres.mean(), rect(abs(edges).mean(), np.angle(edges.sum())), len(edges))


def _eye_strip(grey: np.ndarray, box: Box) -> np.ndarray:
    return window(grey, box.usual_eyes.mean(), box.edge / _EYE_PIXELS, (62, 110))


def _eye_hits(strip: np.ndarray) -> np.ndarray:
    """Where the cascades see an eye, from the strip's middle, in box widths."""
    return np.concatenate([hits(name, strip, 20, 42)[0] for name in _EYES]) / _EYE_PIXELS - _EYE_BIAS


def find_eyes(grey: np.ndarray, box: Box) -> np.ndarray:
    """The left and the right eye. Each stays near its usual place in the box unless the cascades see it."""
    box = _refined(grey, box, *_CLOSE_LOOK)
    seen = _eye_hits(_eye_strip(grey, box))
    shifts = []
    for usual in USUAL_EYES.real:
        near = seen[abs(seen - usual) < _EYE_REACH] - usual
        middle = complex(np.median(near.real), np.median(near.imag)) if len(near) else 0
        shifts.append(middle * len(near) / (len(near) + _PRIOR_VOTES))
    return box.usual_eyes + box.edge * np.array(shifts)
