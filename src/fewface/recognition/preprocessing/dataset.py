"""Preprocessing a whole dataset into arrays of face images."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fewface.datasets.content import read_records
from fewface.datasets.listing.records import Listing
from fewface.detectors.alignment import Crop, Evidence, weigh
from fewface.detectors.base import Detector
from fewface.detectors.builtin.haar import HAAR
from fewface.imaging.duplicates import first_alike, first_equal
from fewface.imaging.frames import ImageView
from fewface.imaging.geometry import scaled
from fewface.recognition.preprocessing.photo import at_fixed_size
from fewface.recognition.preprocessing.photo_cache import PhotoCache, Reader, depth_for

_AS_SET = {
    "none": "Images are taken whole, since crop is set to none.",
    "detect": "Faces are found and aligned, since crop is set to detect.",
}


class Faces(NamedTuple):
    """A row for each record of a listing.

    `images` is (n, height, width) grey or (n, height, width, 3) RGB, in uint8. `found` is False where no face
    was found, and the row shows the whole image. `picture` is the first row that is the same picture. `crop`
    is the crop setting of all rows, and `why` tells users so. `decoding_seconds` is what each photo took to
    decode, and `finding_seconds` to find and align its face: 0 where the row is the whole image.
    """

    images: np.ndarray
    found: np.ndarray
    picture: np.ndarray
    crop: Crop
    why: str
    decoding_seconds: np.ndarray
    finding_seconds: np.ndarray


def load_faces(
    listing: Listing,
    crop: Crop | Literal["auto"],
    cache: Path | None,
    view: ImageView = "grey",
    detector: Detector = HAAR,
) -> Faces:
    """Decode a dataset. Each photo's crops are kept under `cache`, if given: a folder for this detector only.

    With ``crop="none"`` the images have the set's commonest size, at most 256 pixels a side; with
    ``"detect"`` they are `frame`'s crops; ``"auto"`` chooses one of the two for the whole set. The view
    ``"head"`` gives `frame`'s colour frames for either, since face networks need the face in a known place.
    """
    return Crops(listing, crop, cache, [view], detector).faces(view)


class Crops:
    """A dataset's faces in several views, from one search of each photo.

    With a `cache`, no image stays in memory.
    Uncropped images are stacked at the dataset's commonest size or, with `fixed_size`, at a gallery's size.
    """

    def __init__(
        self,
        listing: Listing,
        crop: Crop | Literal["auto"],
        cache: Path | None,
        views: Collection[ImageView],
        detector: Detector,
        other_faces: bool = False,
        read: Reader = read_records,
        fixed_size: bool = False,
    ) -> None:
        self._listing, self._fixed_size = listing, fixed_size
        self._open_cache = partial(
            PhotoCache, listing, cache=cache, detector=detector, other_faces=other_faces, read=read
        )
        self._photos = self._open_cache(depth_for(crop, views))
        crops = [each for each in _AS_SET if crop in (each, "auto")]
        self._facts = self._photos.facts({_name(each, view) for each in (*crops, "other") for view in views})
        self._photos.require_readable()
        if crop == "auto":
            distinct = {
                record.sha256: facts for record, facts in zip(listing.records, self._facts, strict=True)
            }
            self.crop, self.why = weigh(
                [Evidence(*(facts[k] for k in Evidence._fields)) for facts in distinct.values()]
            )
        else:
            self.crop, self.why = crop, _AS_SET[crop]

    def faces(self, view: ImageView) -> Faces:
        return self.about(view)._replace(images=np.stack(list(self.images(view))))

    def about(self, view: ImageView) -> Faces:
        """Return `faces` without the images."""
        facts, crop = self._facts, self.crop
        return Faces(
            images=np.empty((len(facts), 0), np.uint8),
            found=facts["found"] | (crop == "none"),
            picture=self._picture,
            crop=crop,
            why=self.why,
            decoding_seconds=facts["decoding_seconds"].copy(),
            finding_seconds=facts[f"{crop}_seconds"] * (crop == "detect" or view == "head"),
        )

    def images(self, view: ImageView) -> Iterator[np.ndarray]:
        """Yield the image of each record."""
        photos, name = self._photos, _name(self.crop, view)
        is_uncropped = self.crop == "none" and view != "head"
        if is_uncropped and view == "colour":  # These are seldom needed, and too large to keep with the rest.
            photos, name = self._open_cache("colour"), "none_colour"
            photos.facts([name])
        images = (photos.image(record, name) for record in self._listing.records)
        if not is_uncropped:
            return images
        if self._fixed_size:
            return map(at_fixed_size, images)
        shapes = Counter(map(tuple, self._facts["whole_shape"].tolist()))
        commonest = max(shapes, key=lambda shape: (shapes[shape], shape))
        return (scaled(image, commonest) for image in images)

    def other_faces(self, row: int, view: ImageView) -> list[np.ndarray]:
        """Return a photo's prominent faces other than the main one."""
        return (
            self._photos.others(self._listing.records[row], _name("other", view))
            if self.crop == "detect"
            else []
        )

    @property
    def fills(self) -> np.ndarray:
        """Return each photo's `Evidence.fill`, which is 0 if no face was seen or looked for."""
        return self._facts["fill"]

    def stands_out(self, row: int) -> bool:
        return not self._facts["is_crowded"][row]

    @cached_property
    def _picture(self) -> np.ndarray:
        picture = first_equal(self._facts["pixels"])
        return (
            picture
            if self._listing.builtin
            else first_alike(picture, self._facts["sketch"], self._facts["size"])
        )


def _name(crop: str, view: ImageView) -> str:
    return f"{crop}_{'grey' if view == 'grey' else 'head'}"
