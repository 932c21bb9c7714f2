"""From a photo to the crops of its main face, and which framing suits a set of photos."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fewface.detectors.base import USUAL_EYES, Detection, Detector, main_face
from fewface.imaging.frames import COLOUR, GREY
from fewface.imaging.geometry import scaled, to_grey

# "none" takes each image whole, as a prepared crop; "detect" finds its face and aligns it.
Crop = Literal["none", "detect"]

_TIGHT = 0.63  # a face's box in a prepared crop is at least this share of the short side
_UNSEEN = 1.4  # the box of a face that fills its image from cheek to cheek


class Face(NamedTuple):
    """A grey crop for the classical methods and a colour one for face networks, both of a fixed size.

    If no face was `found`, both show the whole image.
    """

    grey: np.ndarray
    colour: np.ndarray
    found: bool


def frame(rgb: np.ndarray, crop: Crop, detector: Detector, colour: bool = True) -> Face:
    """Frame an RGB image as its set is framed.

    With ``colour=False`` and ``crop="none"`` no face is looked for, and `colour` is the whole image.

    >>> face = frame(np.zeros((300, 400, 3), dtype=np.uint8), "detect", lambda rgb: [])
    >>> face.grey.shape, face.colour.shape, face.found
    ((112, 96), (160, 160, 3), False)
    """
    if crop == "none" and not colour:
        return _whole(rgb, found=True)
    return cut(rgb, crop, main_face(detector(rgb), rgb.shape))


def cut(rgb: np.ndarray, crop: Crop, face: Detection | None) -> Face:
    """`frame`, for a face that has been looked for already."""
    if crop == "detect":
        if face is None:
            return _whole(rgb, found=False)
        return Face(GREY.cut(to_grey(rgb), *face.eyes), COLOUR.cut(rgb, *face.eyes), True)
    height, width = rgb.shape[:2]
    if face is None or (face.confidence < 1 and face.size < _TIGHT * min(height, width)):
        # Detectors miss a face in deep shadow or without its outline, and see small false ones in it.
        eyes = complex(width - 1, 0.8 * height) / 2 + _UNSEEN * min(height, width) * USUAL_EYES
    else:
        eyes = face.eyes
    return Face(scaled(to_grey(rgb), GREY.shape), COLOUR.cut(rgb, *eyes), True)


def _whole(rgb: np.ndarray, found: bool) -> Face:
    return Face(scaled(to_grey(rgb), GREY.shape), scaled(rgb, COLOUR.shape), found)


class Decision(NamedTuple):
    """A set's framing, and a sentence for users on what it rests on."""

    crop: Crop
    why: str


def decide(images: Iterable[np.ndarray], detector: Detector) -> Decision:
    """The framing that suits a set of RGB images."""
    return weigh([evidence(rgb, main_face(detector(rgb), rgb.shape)) for rgb in images])


def evidence(rgb: np.ndarray, face: Detection | None) -> np.ndarray:
    """What one photo says about its set's framing."""
    height, width = rgb.shape[:2]
    if face and (face.confidence == 1 or face.size >= _TIGHT * min(height, width)):
        return np.array(face.size >= _TIGHT * min(height, width))
    return np.array(16 <= width <= height <= min(400, 1.5 * width))


def weigh(photos: Sequence[np.ndarray]) -> Decision:
    tight = int(np.sum(photos))
    if 2 * tight > len(photos):
        return Decision("none", f"Images are taken whole: {tight} of {len(photos)} look like prepared crops.")
    return Decision(
        "detect", f"Faces are found and aligned: {tight} of {len(photos)} look like prepared crops."
    )
