"""The photos that are being enrolled."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.config.params import ParamsFile
from fewface.config.schema import Dataset
from fewface.config.sources import crop_of, source_of
from fewface.datasets.catalog import list_dataset
from fewface.datasets.faces import Faces
from fewface.datasets.wording import counted
from fewface.errors import InputError
from fewface.features.base import View
from fewface.gallery.framing import Framing
from fewface.gallery.identifier import Identifier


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


class Photos:
    """Their faces are held in memory alone, so the gallery is the only copy that enrolling makes.

    `framing` is that of the gallery that they join. For a new one it is decided when faces are first needed.
    """

    def __init__(self, source: str, asked: Asked, framing: Framing | None) -> None:
        dataset = asked.dataset
        with tempfile.TemporaryDirectory() as hashes:
            self.listing = list_dataset(
                source_of(source), Path(), Path(hashes), False, framing is not None, dataset.pattern
            )
        if not self.listing.has_pictures:
            raise InputError(
                f"{source} holds vectors, and a gallery is made of photos, since `identify` is given photos. "
                "`fewface evaluate` compares methods on vectors."
            )
        self.framing = framing or Framing(
            crop_of(dataset, self.listing), dataset.detector or Framing.detector, asked.folder
        )
        self.records = self.listing.records
        role = "gallery" if any(record.role == "gallery" for record in self.records) else None
        self.to_enroll = [i for i, record in enumerate(self.records) if record.role == role]
        if not self.to_enroll:
            raise InputError(f"{source} has only probes and strangers. Give some photos the role 'gallery'.")
        self.why = ""
        self._faces: dict[View, Faces] = {}
        self._samples: dict[str, NDArray[Any]] = {}

    def faces(self, view: View) -> Faces:
        if view not in self._faces:
            faces = self._faces[view] = self.framing.of_set(self.listing, view)
            if self.framing.crop == "auto":
                self.framing, self.why = replace(self.framing, crop=faces.crop), faces.why
        return self._faces[view]

    def samples(self, identifier: Identifier, rows: list[int]) -> NDArray[Any]:
        """Those of some rows that show a face."""
        faces = self.faces(identifier.input.view)
        if identifier.keeps not in self._samples:
            if not faces.found.any():
                raise InputError(
                    f"No face was found in {self.listing.source}, so nothing was enrolled. "
                    "If these are prepared face crops, make a new gallery with --crop none."
                )
            self._samples[identifier.keeps] = identifier.samples(faces.images[faces.found])
        return self._samples[identifier.keeps][np.cumsum(faces.found)[rows] - 1]

    def sorted_out(self, view: View) -> tuple[list[int], list[int], list[str]]:
        """The rows to enroll, the rows to test with, and a sentence for each photo that is left out."""
        faces, chosen = self.faces(view), set(self.to_enroll)
        first: dict[int, int] = {}
        enrolled, tests, notes = [], [], []
        for i in sorted(range(len(self.records)), key=lambda i: i not in chosen):
            name, original = self.records[i].name, first.setdefault(faces.picture[i], i)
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

    @property
    def notes(self) -> list[str]:
        notes = [str(note) for note in self.listing.notes]
        if others := len(self.records) - len(self.to_enroll):
            notes.append(
                f"The photos have roles: {counted(len(self.to_enroll), 'is', 'are')} for the gallery. "
                f"{counted(others, 'photo', 'photos')} of probes and strangers only served to test it."
            )
        return notes
