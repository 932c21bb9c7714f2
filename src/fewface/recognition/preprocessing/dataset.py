"""Preprocessing a whole dataset into arrays of face images."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fewface.datasets.content import read_record_images
from fewface.datasets.listing.records import Listing
from fewface.detectors.alignment import Crop, CropEvidence, choose_crop_from_evidence
from fewface.detectors.base import Detector
from fewface.detectors.builtin.haar import HAAR
from fewface.imaging.duplicates import first_exact_copy, first_near_copy
from fewface.imaging.frames import ImageView
from fewface.imaging.geometry import resize_image
from fewface.recognition.preprocessing.photo import at_fixed_size
from fewface.recognition.preprocessing.photo_cache import PhotoCache, Reader, required_depth

_EXPLICIT_CROP_REASONS = {
    "none": "Images are used uncropped, since crop is set to none.",
    "detect": "Faces are found and aligned, since crop is set to detect.",
}


class DatasetFaces(NamedTuple):
    """A dataset's face images in one view. Each array has a row for each record of the listing."""

    images: np.ndarray  # uint8, of shape (n, height, width) in grey or (n, height, width, 3) in RGB.
    found: np.ndarray  # False where no face was detected, and the image is the whole photo.
    picture: np.ndarray  # The first row that shows the same picture, which is the row itself unless a copy.
    crop: Crop
    why: str  # A sentence that explains the crop setting to the user.
    decoding_seconds: np.ndarray
    finding_seconds: np.ndarray  # The time to detect and align the face, or 0 if the view is uncropped.


def load_faces(
    listing: Listing,
    crop: Crop | Literal["auto"],
    cache: Path | None,
    view: ImageView = "grey",
    detector: Detector = HAAR,
) -> DatasetFaces:
    """Preprocess a dataset, and return its faces in one view.

    With ``crop="none"`` the images have the set's commonest size, at most 256 pixels per side. With
    ``"detect"`` they are aligned crops, and ``"auto"`` chooses one of the two for the whole set. The view
    ``"head"`` is aligned in either case, since face models need the face in a known place.

    Each photo's crops are cached under `cache`, if given. That folder must serve only this detector.
    """
    return PreprocessedDataset(listing, crop, cache, [view], detector).faces(view)


class PreprocessedDataset:
    """A preprocessed dataset, which gives its faces in several views from one search of each photo.

    With a `cache`, no image stays in memory. With `other_faces`, each photo's other prominent faces are kept
    too. Uncropped images are stacked at the dataset's commonest size or, with `fixed_size`, at a gallery's
    size.
    """

    def __init__(
        self,
        listing: Listing,
        crop: Crop | Literal["auto"],
        cache: Path | None,
        views: Collection[ImageView],
        detector: Detector,
        other_faces: bool = False,
        read: Reader = read_record_images,
        fixed_size: bool = False,
    ) -> None:
        self._listing, self._fixed_size = listing, fixed_size
        self._open_cache = partial(
            PhotoCache, listing, cache=cache, detector=detector, other_faces=other_faces, read=read
        )
        self._photos = self._open_cache(required_depth(crop, views))
        possible_crops = ["none", "detect"] if crop == "auto" else [crop]
        self._metadata = self._photos.preprocess_all(
            {_image_key(kind, view) for kind in (*possible_crops, "other") for view in views}
        )
        self._photos.require_readable()
        if crop == "auto":
            distinct = {
                record.sha256: metadata
                for record, metadata in zip(listing.records, self._metadata, strict=True)
            }
            evidence = [
                CropEvidence(metadata["size"], metadata["fill"], metadata["thumbnail"])
                for metadata in distinct.values()
            ]
            self.crop, self.why = choose_crop_from_evidence(evidence)
        else:
            self.crop, self.why = crop, _EXPLICIT_CROP_REASONS[crop]

    def faces(self, view: ImageView) -> DatasetFaces:
        """Return every record's main face in one view."""
        return self.face_metadata(view)._replace(images=np.stack(list(self.images(view))))

    def face_metadata(self, view: ImageView) -> DatasetFaces:
        """Return the result of `faces` with empty images, which saves loading them."""
        metadata, crop = self._metadata, self.crop
        is_aligned = crop == "detect" or view == "head"
        return DatasetFaces(
            images=np.empty((len(metadata), 0), np.uint8),
            found=metadata["found"] | (crop == "none"),
            picture=self._first_of_same_picture,
            crop=crop,
            why=self.why,
            decoding_seconds=metadata["decoding_seconds"].copy(),
            finding_seconds=metadata[f"{crop}_seconds"].copy() if is_aligned else np.zeros(len(metadata)),
        )

    def images(self, view: ImageView) -> Iterator[np.ndarray]:
        """Yield the image of each record."""
        photos, name = self._photos, _image_key(self.crop, view)
        is_uncropped = self.crop == "none" and view != "head"
        if is_uncropped and view == "colour":  # These are seldom needed, and too large to keep with the rest.
            photos, name = self._open_cache("colour"), "none_colour"
            photos.preprocess_all([name])
        images = (photos.image(record, name) for record in self._listing.records)
        if not is_uncropped:
            return images
        if self._fixed_size:
            return map(at_fixed_size, images)
        shapes = Counter(map(tuple, self._metadata["whole_shape"].tolist()))
        commonest = max(shapes, key=lambda shape: (shapes[shape], shape))
        return (resize_image(image, commonest) for image in images)

    def other_faces(self, row: int, view: ImageView) -> list[np.ndarray]:
        """Return a photo's prominent faces other than the main one."""
        if self.crop != "detect":
            return []
        return self._photos.others(self._listing.records[row], _image_key("other", view))

    @property
    def fills(self) -> np.ndarray:
        """Return how much of each photo its face fills, or 0 if no face was detected or searched for."""
        return self._metadata["fill"]

    def is_clear_subject(self, row: int) -> bool:
        """Return whether a photo's main face is plainly its subject."""
        return not self._metadata["is_crowded"][row]

    @cached_property
    def _first_of_same_picture(self) -> np.ndarray:
        """Return, for each row, the first that shows the same picture. Built-in sets need equal pixels."""
        first = first_exact_copy(self._metadata["pixels"])
        if self._listing.builtin:
            return first
        return first_near_copy(first, self._metadata["sketch"], self._metadata["size"])


def _image_key(crop: str, view: ImageView) -> str:
    """Return an image's key in a photo's cache entry. `crop` is "other" for the faces beside the main one."""
    return f"{crop}_{'grey' if view == 'grey' else 'head'}"
