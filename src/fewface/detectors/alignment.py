"""Aligning the main face of a photo, and deciding whether a set of photos needs alignment at all."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from fewface.detectors.base import SURE_CONFIDENCE, TYPICAL_EYES, Detection, Detector, main_face
from fewface.detectors.builtin.haar import HAAR
from fewface.detectors.face_search import detect_faces
from fewface.imaging.frames import COLOUR_CROP, GREY_CROP
from fewface.imaging.geometry import resize_image, to_grey

# "none" uses each image uncropped, as a prepared face crop. "detect" finds its face and aligns it.
Crop = Literal["none", "detect"]

# In a prepared crop, a doubtful detection counts only if its box is at least this share of the short side.
_MIN_DOUBTFUL_BOX = 0.63
# A face's fill is the side of its box divided by the side of its image, both taken as squares. These bounds
# were chosen from the accuracies in `docs/face-finding.md`, under "How `auto` chooses".
_MIN_UNCROPPED_FILL = 0.6  # Below this, a face is too small to be identified in the uncropped image.
_HEAD_FILL = 0.9  # From here, an image is a crop of a whole head. ORL's have a fill of 0.96.
_TIGHT_FILL = 1.25  # From here, an image is cut from cheek to cheek. Yale B's have a fill of 1.4.
_ASSUMED_FILL = 1.4  # If no face is detected in a prepared crop, it is taken to be cut from cheek to cheek.
_MAX_PREPARED_SIDE = 256  # In pixels. A larger picture of a head is a close-up from a camera.
_MIN_SAME_SIZE_SHARE = 0.9  # In a prepared set, at least this share of the images have one size.
# By itself, a small grey portrait counts as a prepared crop, even if it is too dark for a face to be found.
_PORTRAIT_ASPECT_RATIOS = (1.05, 1.5)  # The range of its height divided by its width.
_MAX_PORTRAIT_HEIGHT = 400  # In pixels.
_MAX_GREY_CHROMA = 2  # The mean difference between a pixel's largest and smallest channel.
_MAX_EYE_ERROR = 5  # In an aligned crop, the eyes are on average within this many pixels of their places.
_MAX_CROPS_CHECKED = 25  # This bounds the time that `looks_aligned` takes.


class FaceCrops(NamedTuple):
    """The two fixed-size crops of one face: grey for the classical methods, and RGB for face models.

    If `found` is False, no face was detected and both show the whole image.
    """

    grey: np.ndarray
    colour: np.ndarray
    found: bool


def detect_and_align(rgb: np.ndarray, crop: Crop, detector: Detector, colour: bool = True) -> FaceCrops:
    """Detect the main face of an RGB image, and return its crops.

    With ``crop="none"`` and ``colour=False`` the detector is not run, and both crops show the whole image.

    >>> face = detect_and_align(np.zeros((300, 400, 3), dtype=np.uint8), "detect", Detector(lambda rgb: []))
    >>> face.grey.shape, face.colour.shape, face.found
    ((112, 96), (160, 160, 3), False)
    """
    if crop == "none" and not colour:
        return _uncropped(rgb, found=True)
    faces = detector.scan_upright(rgb) if crop == "none" else detect_faces(rgb, detector)
    return crop_face(rgb, crop, main_face(faces, rgb.shape))


def crop_face(rgb: np.ndarray, crop: Crop, face: Detection | None) -> FaceCrops:
    """Return the crops of a face that is already detected. `face` is None if the detector found nothing.

    With ``crop="none"`` the grey crop is the whole image. The colour crop is still aligned, because face
    models need the face in a known place.
    """
    if crop == "detect":
        if face is None:
            return _uncropped(rgb, found=False)
        return FaceCrops(align_face(rgb, face, grey=True), align_face(rgb, face, grey=False), True)
    height, width = rgb.shape[:2]
    if face and _is_credible(face, rgb.shape):
        eyes = face.eyes
    else:
        eyes = complex(width - 1, 0.8 * height) / 2 + _ASSUMED_FILL * min(height, width) * TYPICAL_EYES
    return FaceCrops(resize_image(to_grey(rgb), GREY_CROP.shape), COLOUR_CROP.align(rgb, *eyes), True)


def align_face(rgb: np.ndarray, face: Detection, grey: bool) -> np.ndarray:
    """Return a detected face's aligned crop: the grey face, or the head in colour."""
    return GREY_CROP.align(to_grey(rgb), *face.eyes) if grey else COLOUR_CROP.align(rgb, *face.eyes)


def _uncropped(rgb: np.ndarray, found: bool) -> FaceCrops:
    return FaceCrops(resize_image(to_grey(rgb), GREY_CROP.shape), resize_image(rgb, COLOUR_CROP.shape), found)


def _is_credible(face: Detection, shape: tuple[int, ...]) -> bool:
    """Return whether to believe a detection in an image that may be a prepared crop.

    Detectors miss a face that is in deep shadow or has no outline, and see small false faces inside it.
    """
    return face.confidence >= SURE_CONFIDENCE or face.size >= _MIN_DOUBTFUL_BOX * min(shape[:2])


class CropDecision(NamedTuple):
    """The crop setting for a set of photos. `why` is a sentence that explains it to the user."""

    crop: Crop
    why: str


class CropEvidence(NamedTuple):
    """What one photo contributes to the choice of its set's crop setting."""

    size: tuple[int, int]  # Height and width, in pixels.
    fill: float  # The fill of the main face, or 0 if there is no credible detection.
    thumbnail: np.ndarray  # The photo in 32x32 grey pixels, with its histogram equalized.


def choose_crop(images: Iterable[np.ndarray], detector: Detector) -> CropDecision:
    """Return the crop setting that suits a set of RGB images. Colour plays no part in the choice.

    Alignment identifies about as well or better wherever the detector sees the faces, so a set is used
    uncropped only if it has been cropped already. Its faces then fill their images, and an image in which the
    detector finds nothing still shows a face.
    """
    return choose_crop_from_evidence(
        [crop_evidence(rgb, main_face(detector.scan_upright(rgb), rgb.shape), detector) for rgb in images]
    )


def choose_crop_for_photo(rgb: np.ndarray, face: Detection | None, detector: Detector) -> Crop:
    """Return the crop setting for a photo that belongs to no set. `face` is its main face, if any."""
    height, width = rgb.shape[:2]
    narrowest, tallest = _PORTRAIT_ASPECT_RATIOS
    is_small_portrait = narrowest * width <= height <= min(_MAX_PORTRAIT_HEIGHT, tallest * width)
    if is_small_portrait and np.ptp(rgb, axis=2).mean() < _MAX_GREY_CHROMA:
        return "none"
    return choose_crop_from_evidence([crop_evidence(rgb, face, detector)]).crop


def crop_evidence(rgb: np.ndarray, face: Detection | None, detector: Detector) -> CropEvidence:
    """Return the evidence of one photo, in which `detector` found `face` as the main one."""
    height, width = rgb.shape[:2]
    box_side = detector.box_scale * face.size if face and _is_credible(face, rgb.shape) else 0.0
    thumbnail = cv2.equalizeHist(resize_image(to_grey(rgb), (32, 32)))
    return CropEvidence((height, width), box_side / (height * width) ** 0.5, thumbnail)


def choose_crop_from_evidence(photos: Sequence[CropEvidence]) -> CropDecision:
    """Return the crop setting for photos whose faces are already detected. See `choose_crop`."""
    sizes = Counter(tuple(photo.size) for photo in photos)
    commonest_size = max(sizes, key=lambda size: (sizes[size], size))
    have_one_size = sizes[commonest_size] >= _MIN_SAME_SIZE_SHARE * len(photos)
    fills = np.array([photo.fill for photo in photos])
    detected, of_all = fills > 0, f"of {len(photos)}"
    # Alignment loses the crops whose face is missed. Without it, the photos that are not crops are lost.
    missed = ~detected & np.array([tuple(photo.size) == commonest_size for photo in photos])
    loose = ~missed & (fills < _MIN_UNCROPPED_FILL)

    if 2 * detected.sum() <= len(photos):
        if have_one_size and loose.sum() < missed.sum() and _fill_of_mean_image(photos) >= _HEAD_FILL:
            return _use_uncropped("they have one size, and their average is a face that fills it")
        return _use_alignment(f"a face is clearly seen in {detected.sum()} {of_all} images")
    if loose.sum() > missed.sum():
        return _use_alignment(f"{loose.sum()} {of_all} images are not close crops of a face")
    median_fill = np.median(fills[detected])
    if median_fill >= _TIGHT_FILL:
        return _use_uncropped(f"the face reaches the edges in {(fills >= _TIGHT_FILL).sum()} {of_all} images")
    if median_fill < _HEAD_FILL:
        n_with_margin = (fills[detected] < _HEAD_FILL).sum()
        return _use_alignment(f"there is a margin around the face in {n_with_margin} {of_all} images")
    if not have_one_size:
        return _use_alignment(f"the {len(photos)} images are close-ups of {len(sizes)} different sizes")
    if max(commonest_size) > _MAX_PREPARED_SIDE:
        return _use_alignment(f"the images are close-ups more than {_MAX_PREPARED_SIDE} pixels long")
    return _use_uncropped(
        f"they have one small size, and a head fills {(fills >= _HEAD_FILL).sum()} {of_all}"
    )


def _use_uncropped(reason: str) -> CropDecision:
    return CropDecision("none", f"Images are used uncropped, as prepared face crops: {reason}.")


def _use_alignment(reason: str) -> CropDecision:
    return CropDecision("detect", f"Faces are found and aligned, since {reason}.")


def _fill_of_mean_image(photos: Sequence[CropEvidence]) -> float:
    """Return the fill of the face in the photos' average, or 0 if it shows none.

    Faces that are too dark to detect one by one still average to a face, once mirroring evens their light.
    """
    mean = np.mean([photo.thumbnail for photo in photos], axis=0)
    evenly_lit = cv2.normalize(mean + mean[:, ::-1], mean, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    grey = resize_image(evenly_lit, GREY_CROP.shape)
    rgb = np.dstack([np.pad(grey, 16, mode="edge")] * 3)  # The face may reach beyond its image.
    face = main_face(HAAR.scan_upright(rgb), rgb.shape)
    return face.size / grey.size**0.5 if face else 0.0


def looks_aligned(crops: np.ndarray) -> bool:
    """Return whether grey crops (n, height, width) were aligned by Haar, and not used uncropped."""
    eyes_in_place = []
    for crop in crops[:: 1 + len(crops) // _MAX_CROPS_CHECKED]:
        if face := main_face(HAAR.scan_upright(np.dstack([crop] * 3)), crop.shape):
            eyes_in_place.append(abs(face.eyes - [GREY_CROP.left, GREY_CROP.right]).mean() < _MAX_EYE_ERROR)
    return bool(eyes_in_place and np.mean(eyes_in_place) >= 0.5)
