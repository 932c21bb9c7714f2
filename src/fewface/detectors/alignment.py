"""From a photo to the crops of its main face, and which framing suits a set of photos."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from fewface.detectors.base import SURE, USUAL_EYES, Detection, Detector, main_face
from fewface.detectors.builtin.haar import HAAR
from fewface.detectors.face_search import faces_in
from fewface.imaging.frames import COLOUR, GREY
from fewface.imaging.geometry import scaled, to_grey

# "none" takes each image whole, as a prepared crop; "detect" finds its face and aligns it.
Crop = Literal["none", "detect"]

_TIGHT = 0.63  # a face's box in a prepared crop is at least this share of the short side
_UNSEEN = 1.4  # the box of a face that fills its image from cheek to cheek
# Fills: the side of a face's box over that of its image. A face below _LOOSE is lost if its photo is taken
# whole. Heads, as in ORL, fill 0.96, and faces cut from cheek to cheek, as in Yale B, 1.4.
_LOOSE, _HEAD, _CHEEKS = 0.6, 0.9, 1.25
_PREPARED_SIDE = 256  # a larger picture of a head is a close-up from a camera
_ALIKE = 0.9  # the share of a prepared set's images that have one size
_ALIGNED, _SAMPLE = 5, 25  # pixels from the eyes to their places in an aligned crop; crops looked at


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

    >>> face = frame(np.zeros((300, 400, 3), dtype=np.uint8), "detect", Detector(lambda rgb: []))
    >>> face.grey.shape, face.colour.shape, face.found
    ((112, 96), (160, 160, 3), False)
    """
    if crop == "none" and not colour:
        return _whole(rgb, found=True)
    faces = detector.usual(rgb) if crop == "none" else faces_in(rgb, detector)
    return cut(rgb, crop, main_face(faces, rgb.shape))


def cut(rgb: np.ndarray, crop: Crop, face: Detection | None) -> Face:
    """`frame`, for a face that has been looked for already."""
    if crop == "detect":
        if face is None:
            return _whole(rgb, found=False)
        return Face(GREY.cut(to_grey(rgb), *face.eyes), COLOUR.cut(rgb, *face.eyes), True)
    height, width = rgb.shape[:2]
    if face and _credible(face, rgb.shape):
        eyes = face.eyes
    else:
        eyes = complex(width - 1, 0.8 * height) / 2 + _UNSEEN * min(height, width) * USUAL_EYES
    return Face(scaled(to_grey(rgb), GREY.shape), COLOUR.cut(rgb, *eyes), True)


def _whole(rgb: np.ndarray, found: bool) -> Face:
    return Face(scaled(to_grey(rgb), GREY.shape), scaled(rgb, COLOUR.shape), found)


def _credible(face: Detection, shape: tuple[int, ...]) -> bool:
    """Whether to believe a find in what may be a prepared crop.

    Detectors miss a face in deep shadow or without its outline, and see small false ones in it.
    """
    return face.confidence >= SURE or face.size >= _TIGHT * min(shape[:2])


class Decision(NamedTuple):
    """A set's framing, and a sentence for users on what it rests on."""

    crop: Crop
    why: str


class Evidence(NamedTuple):
    """A photo's height and width, its main face's fill or 0, and the photo in 32x32 equalised grey."""

    size: tuple[int, int]
    fill: float
    thumbnail: np.ndarray


def decide(images: Iterable[np.ndarray], detector: Detector) -> Decision:
    """The framing that suits a set of RGB images. Colour plays no part in it.

    Aligning identifies better wherever the detector sees the faces, so a set is taken whole only if it has
    been cropped already. Its faces then fill their images, and those that the detector misses are faces too.
    """
    return weigh([evidence(rgb, main_face(detector.usual(rgb), rgb.shape), detector) for rgb in images])


def evidence(rgb: np.ndarray, face: Detection | None, detector: Detector) -> Evidence:
    height, width = rgb.shape[:2]
    side = detector.box_scale * face.size if face and _credible(face, rgb.shape) else 0.0
    return Evidence(
        (height, width), side / (height * width) ** 0.5, cv2.equalizeHist(scaled(to_grey(rgb), (32, 32)))
    )


def weigh(photos: Sequence[Evidence]) -> Decision:
    """`decide`, for photos that have been searched already."""
    sizes = Counter(tuple(photo.size) for photo in photos)
    usual = max(sizes, key=lambda size: (sizes[size], size))
    alike = sizes[usual] >= _ALIKE * len(photos)
    fills = np.array([photo.fill for photo in photos])
    seen, of_all = fills > 0, f"of {len(photos)}"
    # Aligning loses the crops whose face is missed. Taking images whole loses the photos that are not crops.
    missed = ~seen & np.array([tuple(photo.size) == usual for photo in photos])
    loose = ~missed & (fills < _LOOSE)

    if 2 * seen.sum() <= len(photos):
        if alike and loose.sum() < missed.sum() and _fill_of_mean(photos) >= _HEAD:
            return _prepared("they have one size, and their average is a face that fills it")
        return _unprepared(f"a face is clearly seen in {seen.sum()} {of_all} images")
    if loose.sum() > missed.sum():
        return _unprepared(f"{loose.sum()} {of_all} images are not close crops of a face")
    fill = np.median(fills[seen])
    if fill >= _CHEEKS:
        return _prepared(f"the face reaches the edges in {(fills >= _CHEEKS).sum()} {of_all} images")
    if fill < _HEAD:
        return _unprepared(
            f"there is a margin around the face in {(fills[seen] < _HEAD).sum()} {of_all} images"
        )
    if not alike:
        return _unprepared(f"the {len(photos)} images are close-ups of {len(sizes)} different sizes")
    if max(usual) > _PREPARED_SIDE:
        return _unprepared(f"the images are close-ups more than {_PREPARED_SIDE} pixels long")
    return _prepared(f"they have one small size, and a head fills {(fills >= _HEAD).sum()} {of_all}")


def _prepared(reason: str) -> Decision:
    return Decision("none", f"Images are taken whole, as prepared face crops: {reason}.")


def _unprepared(reason: str) -> Decision:
    return Decision("detect", f"Faces are found and aligned, rather than images taken whole: {reason}.")


def _fill_of_mean(photos: Sequence[Evidence]) -> float:
    """Faces too dark to be seen one by one still add up to a face, once mirroring has evened their light."""
    mean = np.mean([photo.thumbnail for photo in photos], axis=0)
    even = cv2.normalize(mean + mean[:, ::-1], mean, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    grey = scaled(even, GREY.shape)
    rgb = np.dstack([np.pad(grey, 16, mode="edge")] * 3)  # the face may reach beyond its image
    face = main_face(HAAR.usual(rgb), rgb.shape)
    return face.size / grey.size**0.5 if face else 0.0


def looks_aligned(crops: np.ndarray) -> bool:
    """Whether a stack of grey crops was aligned by Haar, as `frame` does, rather than taken whole."""
    in_place = []
    for crop in crops[:: 1 + len(crops) // _SAMPLE]:
        if face := main_face(HAAR.usual(np.dstack([crop] * 3)), crop.shape):
            in_place.append(abs(face.eyes - [GREY.left, GREY.right]).mean() < _ALIGNED)
    return bool(in_place and np.mean(in_place) >= 0.5)
