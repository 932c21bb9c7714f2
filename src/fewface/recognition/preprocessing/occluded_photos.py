"""Reading a dataset's photos with an occluder drawn over each face, which the detector must then find."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from fewface.datasets.content import read_record_images
from fewface.datasets.listing.records import Listing, Record
from fewface.detectors.base import Detector
from fewface.imaging.decode import UnreadableImage
from fewface.imaging.frames import GREY_CROP
from fewface.imaging.occlusion import Occluder, occlude_photo
from fewface.recognition.preprocessing.photo import DecodedPhoto
from fewface.recognition.preprocessing.photo_cache import Reader


class PhotoOcclusion(NamedTuple):
    """An occluder that hides a `fraction` of the area that the grey crop shows of a photo's main face."""

    kind: Occluder
    fraction: float
    seed: int
    locates_face: bool  # If not, or if no face is found, the whole photo counts as the face.
    eye_level: float  # Where sunglasses go in that case, as a share of the photo's height.


def occluding_reader(occlusion: PhotoOcclusion | None, detector: Detector) -> Reader:
    """Return a reader of the occluded photos or, without an `occlusion`, of the photos as they are."""
    if occlusion is None:
        return read_record_images

    def read(listing: Listing, records: list[Record]) -> Iterator[tuple[Record, bytes]]:
        for record, content in read_record_images(listing, records):
            try:
                rgb = _occluded(DecodedPhoto(content, detector), record, occlusion)
            except UnreadableImage:
                yield record, content  # Whoever decodes it next reports it, along with any others.
                continue
            file = io.BytesIO()
            Image.fromarray(rgb).save(file, "BMP")
            yield record, file.getvalue()

    return read


def _occluded(decoded: DecodedPhoto, record: Record, occlusion: PhotoOcclusion) -> np.ndarray:
    rng = np.random.default_rng([occlusion.seed, int(record.sha256, 16)])
    if occlusion.locates_face and (faces := decoded.find_faces()):
        rgb, eyes = faces[0].photo.rgb, faces[0].detection.eyes
        eye_level = GREY_CROP.left.imag / GREY_CROP.shape[0]
        return occlude_photo(rgb, eyes, occlusion.kind, occlusion.fraction, rng, eye_level)
    return occlude_photo(
        decoded.photo.rgb, None, occlusion.kind, occlusion.fraction, rng, occlusion.eye_level
    )
