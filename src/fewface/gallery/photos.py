"""The photos that are being enrolled."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from fewface.config.params import ParamsFile
from fewface.config.points import inputs_of
from fewface.config.schema import Dataset
from fewface.config.sources import crop_of, finder_of, source_of
from fewface.datasets.catalog import list_dataset
from fewface.datasets.content import read_records
from fewface.datasets.faces import Faces
from fewface.datasets.listing import Listing
from fewface.datasets.wording import counted
from fewface.detectors.catalog import builtin_detectors
from fewface.errors import InputError
from fewface.features.base import View
from fewface.features.network import Network
from fewface.gallery.framing import Framing, sized
from fewface.gallery.identifier import Identifier, joined
from fewface.gallery.images import Given
from fewface.gallery.whose import face_meant

_BLOCK = 32
_MAX_OWN = 20  # of a person's other faces that a photo's are compared with


class Asked(NamedTuple):
    """How the user wants photos read, and the folder that their detector is found from."""

    dataset: Dataset
    folder: Path

    @classmethod
    def of(cls, photos: str | None, file: ParamsFile | None, **options: str | None) -> "Asked":
        """The options, and for the rest what the params file says of these photos."""
        given = {key: value for key, value in options.items() if value}
        for name, dataset in file.params.datasets.items() if file and photos else ():
            assert file and photos
            source = dataset.source or name
            if (file.folder / Path(source).expanduser()).resolve() == Path(photos).expanduser().resolve():
                folder = Path.cwd() if "detector" in given else file.folder.absolute()
                return cls(dataset.model_copy(update=given), folder)
        return cls(Dataset.model_validate(given), Path.cwd())

    def framing_for(self, listing: Listing, file: ParamsFile, methods: list[Identifier]) -> Framing:
        """That of a new gallery. The detector of one of its `methods` goes before others of the file."""
        inputs = [*(part for method in methods for part in method.input.parts), *inputs_of(file)]
        detector, weights = finder_of(self.dataset, inputs, file.folder)
        folder = file.folder.absolute() if detector in builtin_detectors() else self.folder
        return Framing(crop_of(self.dataset, listing), detector, folder, weights)

    def agreed_with(self, framing: Framing) -> Framing:
        """A gallery's framing, which everyone in it shares."""
        crop, detector = self.dataset.crop, self.dataset.detector
        if crop and framing.crop == "auto":
            framing = replace(framing, crop=crop)
        if crop not in (None, "auto", framing.crop):
            wish = f"the crop {crop!r}"
        elif detector and not framing.finds_as(Framing(framing.crop, detector, self.folder)):
            wish = f"the detector {detector!r}"
        else:
            return framing
        raise InputError(
            f"In this gallery {framing}, and faces that are framed in two ways do not compare. "
            f"For {wish}, enroll everyone into a new gallery."
        )


def listing_of(source: str, pattern: str | None, lone: bool) -> Listing:
    with tempfile.TemporaryDirectory() as hashes:
        listing = list_dataset(source_of(source), Path(), Path(hashes), False, lone, pattern)
    if not listing.has_pictures:
        raise InputError(
            f"{source} holds vectors, and a gallery is made of photos, since `identify` is given photos. "
            "`fewface evaluate` compares methods on vectors."
        )
    return listing


def judge_among(methods: list[Identifier]) -> Identifier:
    """The one whose samples tell best how alike two faces are: a face model's, or else grey crops."""
    parts = (part for method in sorted(methods, key=lambda own: len(own.parts)) for part in method.parts)
    return min(parts, key=lambda part: (not isinstance(part.input, Network), part.costly))


class Photos:
    """Their faces are held in memory alone, so the gallery is the only copy that enrolling makes.

    They are framed for all the `methods`. A `framing` of "auto" is decided by them.
    """

    def __init__(self, source: Listing | Given, framing: Framing, methods: list[Identifier]) -> None:
        self.listing, read = (
            (source.listing, source.read) if isinstance(source, Given) else (source, read_records)
        )
        self.records = self.listing.records
        role = "gallery" if any(record.role == "gallery" for record in self.records) else None
        self.to_enroll = [i for i, record in enumerate(self.records) if record.role == role]
        if not self.to_enroll:
            raise InputError(
                f"{self.listing.source} has only probes and strangers. Give some photos the role 'gallery'."
            )
        self.crops = framing.crops_of(
            self.listing, {view for own in methods for view in own.views}, True, read
        )
        self.framing = replace(framing, crop=self.crops.crop)
        self.why = self.crops.why if framing.crop == "auto" else ""
        self.unclear: set[int] = set()
        self._meant: dict[int, int] = {}  # of a photo's faces, where that is not the main one
        self._faces: dict[View, Faces] = {}
        self._samples: dict[tuple[str, bytes], NDArray[Any]] = {}

    def faces(self, view: View) -> Faces:
        """The main ones."""
        if view not in self._faces:
            self._faces[view] = sized(self.crops, view)
        return self._faces[view]

    def rivals(self, row: int, view: View) -> list[np.ndarray]:
        assert view != "rows"
        return self.crops.rivals(row, view)

    def samples(self, identifier: Identifier, rows: Sequence[int]) -> NDArray[Any]:
        """Those of the faces that are meant."""

        def meant(view: View) -> list[np.ndarray]:
            return [self._all_faces(row, view)[self._meant.get(row, 0)] for row in rows]

        return joined([self._samples_of(part, meant(part.input.view)) for part in identifier.parts])

    def choose_faces(self, judge: Identifier, person: list[str], enrolled: dict[str, list[Any]]) -> None:
        """In each photo with several, take the face that matches the `person` in their other photos."""
        view, faces = judge.input.view, self.faces(judge.input.view)
        rows_of: dict[str, list[int]] = defaultdict(list)
        for row in self.to_enroll:
            rows_of[person[row]] += [row] * int(faces.found[row])
        for row in (row for row in self.to_enroll if self.rivals(row, view)):
            others = [i for i in rows_of[person[row]] if faces.picture[i] != faces.picture[row]]
            before, alone = enrolled.get(person[row], []), [i for i in others if not self.rivals(i, view)]
            images = [
                face for i in (alone if alone or before else others) for face in self._all_faces(i, view)
            ]
            own = np.array([*self._samples_of(judge, images[:_MAX_OWN]), *before[:_MAX_OWN]])
            here = self._samples_of(judge, self._all_faces(row, view))
            is_sure = isinstance(judge.input, Network) and bool(alone or before)
            if (meant := face_meant(judge.likeness, here, own, self.crops.stands_out(row), is_sure)) is None:
                self.unclear.add(row)
            elif meant:
                self._meant[row] = meant

    def sorted_out(self, view: View) -> tuple[list[int], list[int], list[str]]:
        """The rows to enroll, the rows to test with, and a sentence for each photo that is left out."""
        faces, chosen = self.faces(view), set(self.to_enroll)
        if not faces.found.any():
            raise InputError(
                f"No face was found in {self.listing.source}, so nothing was enrolled. "
                "If these are prepared face crops, make a new gallery with --crop none."
            )
        first: dict[tuple[int, int], int] = {}
        enrolled, tests, notes = [], [], list(self._choices(view))
        for i in sorted(set(range(len(self.records))) - self.unclear, key=lambda i: (i not in chosen, i)):
            name, original = (
                self.records[i].name,
                first.setdefault((faces.picture[i], self._meant.get(i, 0)), i),
            )
            if original != i:
                notes.append(f"Left out {name}: it is the same picture as {self.records[original].name}.")
                continue
            if not faces.found[i]:
                notes.append(f"{'Left out' if i in chosen else 'Probe'} {name}: no face was found.")
            if i not in chosen:
                tests.append(i)
            elif faces.found[i]:
                enrolled.append(i)
        return enrolled, tests, notes

    def _choices(self, view: View) -> Iterator[str]:
        for row in sorted({*self.unclear, *self._meant}):
            record, faces = self.records[row], f"{len(self._all_faces(row, view))} faces"
            if row in self.unclear:
                yield f"Left out {record.name}: it is unclear which of its {faces} is {record.person}."
            else:
                yield f"Of the {faces} in {record.name}, the one that matches {record.person} was taken."

    def _all_faces(self, row: int, view: View) -> list[np.ndarray]:
        return [self.faces(view).images[row], *self.rivals(row, view)]

    def _samples_of(self, identifier: Identifier, faces: list[np.ndarray]) -> NDArray[Any]:
        """A costly input sees each face once."""
        if not identifier.input.costly:
            return np.array(faces)
        keys = [(identifier.keeps, hashlib.sha256(face.tobytes()).digest()) for face in faces]
        new = [item for item in dict(zip(keys, faces, strict=True)).items() if item[0] not in self._samples]
        with tqdm(
            desc=identifier.name, total=len(new), unit="face", delay=2, leave=False, disable=None
        ) as bar:
            for start in range(0, len(new), _BLOCK):
                own, images = zip(*new[start : start + _BLOCK], strict=True)
                self._samples.update(zip(own, identifier.samples(np.stack(images)), strict=True))
                bar.update(len(own))
        return np.array([self._samples[key] for key in keys])

    @property
    def notes(self) -> list[str]:
        notes = [str(note) for note in self.listing.notes]
        if others := len(self.records) - len(self.to_enroll):
            notes.append(
                f"The photos have roles: {counted(len(self.to_enroll), 'is', 'are')} for the gallery. "
                f"{counted(others, 'photo', 'photos')} of probes and strangers only served to test it."
            )
        return notes
