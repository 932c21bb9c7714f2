"""From a photo to the crops of its main face."""

from typing import NamedTuple

import numpy as np

from fewface.detectors.locate import SURE_VOTES, Box, find_eyes, main_face
from fewface.imaging.frames import COLOUR, GREY
from fewface.imaging.geometry import scaled, shrunk, to_grey

# An image is a tight crop if the face's box is this wide, as a share of the short side. A grey close-up is
# nearly always one of a prepared set, which must not be framed in two ways; a colour one is often a selfie.
_TIGHT_COLOUR, _TIGHT_GREY = 1.12, 0.63
_THUMBNAIL_SIDE, _PORTRAIT_SIDE = 128, 400
_UNSEEN_WIDTH = 1.4  # the box of a face that fills its image from cheek to cheek


class Face(NamedTuple):
    """A grey crop for the classical methods and a colour one for face networks, both of a fixed size.

    If no face was `found`, both show the whole image.
    """

    grey: np.ndarray
    colour: np.ndarray
    found: bool


def find_face(rgb: np.ndarray) -> Face:
    """Crop the main face of an RGB image, aligned by its eyes. A tight crop keeps its own framing in `grey`.

    >>> face = find_face(np.zeros((300, 400, 3), dtype=np.uint8))
    >>> face.grey.shape, face.colour.shape, face.found
    ((112, 96), (160, 160, 3), False)
    """
    grey = to_grey(rgb)
    height, width = grey.shape
    colourless = np.ptp(rgb[:: 1 + height // 64, :: 1 + width // 64], axis=2).mean() < 2
    box = main_face(grey)
    if box and abs(box.edge) >= (_TIGHT_GREY if colourless else _TIGHT_COLOUR) * min(height, width):
        return Face(scaled(grey, GREY.shape), COLOUR.cut(rgb, *find_eyes(grey, box)), True)
    if not (box and box.votes >= SURE_VOTES) and _looks_cropped(grey, colourless):
        # The cascades miss a face in deep shadow or without its outline, and see small false ones in it.
        box = Box(complex(width - 1, 0.8 * height) / 2, _UNSEEN_WIDTH * min(height, width), 0)
        return Face(scaled(grey, GREY.shape), COLOUR.cut(rgb, *box.usual_eyes), True)
    if box is None:
        return Face(scaled(grey, GREY.shape), scaled(rgb, COLOUR.shape), False)
    eyes = find_eyes(grey, box)
    return Face(GREY.cut(grey, *eyes), COLOUR.cut(rgb, *eyes), True)


def _looks_cropped(grey: np.ndarray, colourless: bool) -> bool:
    """Whether an image is shaped like a prepared face crop, and is neither blank nor noise."""
    height, width = grey.shape
    thumbnail = 16 <= width <= height <= min(_THUMBNAIL_SIDE, 1.5 * width)
    portrait = colourless and 1.05 * width <= height <= min(_PORTRAIT_SIDE, 1.5 * width)
    if not (thumbnail or portrait):
        return False
    small = shrunk(grey, 32).astype(float)
    # Neighbours in noise differ by twice the variance; in a photo by far less.
    return bool(np.mean(np.diff(small, axis=0) ** 2) < 1.2 * small.var())
