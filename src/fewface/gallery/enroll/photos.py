"""Preprocessing the photos that are being enrolled, and deciding which of their faces to use."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fewface.config.sources import resolve_dataset_source
from fewface.datasets.catalog import list_dataset
from fewface.datasets.content import read_record_images
from fewface.datasets.listing.records import Listing
from fewface.detectors.alignment import Crop
from fewface.errors import InputError
from fewface.evaluation.similarity.reference_matcher import reference_matcher_for
from fewface.features.network import FaceModelInput
from fewface.gallery.enroll.face_selection import select_face
from fewface.gallery.images import GivenPhotos
from fewface.imaging.frames import ImageView
from fewface.recognition.preprocessing.dataset import DatasetFaces
from fewface.recognition.preprocessing.photo_cache import Reader
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Recognizer, Samples, join_parts
from fewface.text import format_count

_BATCH_SIZE = 32  # The number of faces that a costly input gets at once.
_MAX_KNOWN_FACES = 20  # A photo's faces are compared with at most this many others of its person.


def list_photos(source: str, pattern: str | None, allow_one_person: bool) -> Listing:
    """List a folder or a manifest, and refuse a dataset of vectors."""
    with tempfile.TemporaryDirectory() as hashes:
        listing = list_dataset(
            resolve_dataset_source(source), Path(), Path(hashes), False, allow_one_person, pattern
        )
    if not listing.has_pictures:
        raise InputError(
            f"{source} holds vectors, and a gallery is made of photos, since `identify` is given photos. "
            "`fewface evaluate` compares methods on vectors."
        )
    return listing


class EnrollmentPhotos:
    """Photos, preprocessed for all `methods`. They stay in memory, so the gallery is the only copy made."""

    def __init__(
        self, source: Listing | GivenPhotos, preprocessor: Preprocessor, methods: list[Recognizer]
    ) -> None:
        read: Reader
        if isinstance(source, GivenPhotos):
            self.listing, read = source.listing, source.read
        else:
            self.listing, read = source, read_record_images
        self.records = self.listing.records
        role = "gallery" if any(record.role == "gallery" for record in self.records) else None
        self.to_enroll = [row for row, record in enumerate(self.records) if record.role == role]
        if not self.to_enroll:
            raise InputError(
                f"{self.listing.source} has only probes and strangers. Give some photos the role 'gallery'."
            )
        self.crops = preprocessor.preprocess_all(
            self.listing, {v for method in methods for v in method.views}, read
        )
        if preprocessor.crop == "auto":
            preprocessor = replace(preprocessor, crop=self.crops.crop, crop_inferred=True)
        self.preprocessor = preprocessor
        self.left_out: dict[int, str] = {}  # The reason for each row that cannot be used.
        self._selected: dict[int, int] = {}  # The person's face in each row where that is not the main one.
        self._faces: dict[ImageView, DatasetFaces] = {}
        self._features: dict[tuple[str, bytes], Samples] = {}

    def use_crop(self, crop: Crop) -> None:
        """Overrule the crop that "auto" chose. Call this before any face is asked for."""
        self.crops.crop = crop
        self.preprocessor = replace(self.preprocessor, crop=crop)

    def faces(self, view: ImageView) -> DatasetFaces:
        """Return each photo's main face."""
        if view not in self._faces:
            self._faces[view] = self.crops.faces(view)
        return self._faces[view]

    def samples(self, recognizer: Recognizer, rows: Sequence[int]) -> Samples:
        """Return each photo's sample of the person being enrolled."""
        parts = []
        for part, view in zip(recognizer.parts, recognizer.views, strict=True):
            faces = [self._all_faces(row, view)[self._selected.get(row, 0)] for row in rows]
            parts.append(self._samples_of(part, faces))
        return join_parts(parts)

    def select_faces(self, matcher: Recognizer, names: list[str], enrolled: dict[str, list[Samples]]) -> None:
        """In each photo with several faces, select the one that matches its person's other photos."""
        (view,) = matcher.views
        faces, rows_of = self.faces(view), defaultdict(list)
        for row in self.to_enroll:
            if faces.found[row]:
                rows_of[names[row]].append(row)
        crowded = [row for row in self.to_enroll if self.crops.other_faces(row, view)]
        if not crowded:
            return
        reference = reference_matcher_for(matcher)
        for row in crowded:
            others = [other for other in rows_of[names[row]] if faces.picture[other] != faces.picture[row]]
            alone = [other for other in others if not self.crops.other_faces(other, view)]
            stored = enrolled.get(names[row], [])
            images = [
                face
                for other in (alone if alone or stored else others)
                for face in self._all_faces(other, view)
            ]
            known = np.array(
                [*self._samples_of(matcher, images[:_MAX_KNOWN_FACES]), *stored[:_MAX_KNOWN_FACES]]
            )
            candidates = self._samples_of(matcher, self._all_faces(row, view))
            is_reliable = isinstance(matcher.input, FaceModelInput) and bool(alone or stored)
            selected = select_face(
                reference, candidates, known, self.crops.is_clear_subject(row), is_reliable
            )
            if selected is None:
                self.left_out[row] = f"it is unclear which of its {len(candidates)} faces is {names[row]}"
            elif selected:
                self._selected[row] = selected

    def sort_rows(self, view: ImageView) -> tuple[list[int], list[int], list[str]]:
        """Return the rows to enroll, the rows to test with, and a sentence for each photo that needs one."""
        faces, records, for_gallery = self.faces(view), self.records, set(self.to_enroll)
        if not faces.found.any():
            raise InputError(
                f"No face was found in {self.listing.source}, so nothing was enrolled. "
                "If these are prepared face crops, make a new gallery with --crop none."
            )
        notes = [f"Left out {records[row].name}: {reason}." for row, reason in self.left_out.items()]
        for row in self._selected:
            n_faces, record = len(self._all_faces(row, view)), records[row]
            notes.append(
                f"Of the {n_faces} faces in {record.name}, the one that matches {record.person} was used."
            )
        first_row: dict[tuple[int, int], int] = {}
        enrolled, test_rows = [], []
        usable = [row for row in range(len(records)) if row not in self.left_out]
        # Gallery photos come first, so that a picture which is also a probe is enrolled.
        for row in sorted(usable, key=lambda row: row not in for_gallery):
            original = first_row.setdefault((faces.picture[row], self._selected.get(row, 0)), row)
            if original != row:
                notes.append(
                    f"Left out {records[row].name}: it is the same picture as {records[original].name}."
                )
                continue
            if not faces.found[row]:
                notes.append(
                    f"{'Left out' if row in for_gallery else 'Probe'} {records[row].name}: no face was found."
                )
            if row not in for_gallery:
                test_rows.append(row)
            elif faces.found[row]:
                enrolled.append(row)
        return enrolled, test_rows, notes

    @property
    def notes(self) -> list[str]:
        """Return what the user should know about how the photos were listed."""
        notes = [str(note) for note in self.listing.notes]
        if others := len(self.records) - len(self.to_enroll):
            notes.append(
                f"The photos have roles: {format_count(len(self.to_enroll), 'is', 'are')} for the gallery. "
                f"{format_count(others, 'photo', 'photos')} of probes and strangers only served to test it."
            )
        return notes

    def _all_faces(self, row: int, view: ImageView) -> list[np.ndarray]:
        return [self.faces(view).images[row], *self.crops.other_faces(row, view)]

    def _samples_of(self, part: Recognizer, faces: list[np.ndarray]) -> Samples:
        """Return one part's samples. A costly input sees each face only once, for all methods."""
        if not part.input.is_expensive:
            return np.array(faces)
        keys = [(part.sample_type, hashlib.sha256(face.tobytes()).digest()) for face in faces]
        new = [item for item in dict(zip(keys, faces, strict=True)).items() if item[0] not in self._features]
        with tqdm(
            desc=part.name, total=len(new), unit="face", delay=2, leave=False, disable=None
        ) as progress:
            for start in range(0, len(new), _BATCH_SIZE):
                block_keys, images = zip(*new[start : start + _BATCH_SIZE], strict=True)
                samples = part.samples({part.views[0]: np.stack(images)}, self.preprocessor.detector)
                self._features.update(zip(block_keys, samples, strict=True))
                progress.update(len(block_keys))
        return np.array([self._features[key] for key in keys])
