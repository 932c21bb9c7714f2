"""The photos that are being enrolled."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.config.sources import source_of
from fewface.datasets.catalog import list_dataset
from fewface.datasets.faces import Faces, load_faces
from fewface.gallery.identifier import Identifier
from fewface.imaging.frames import GREY
from fewface.imaging.geometry import scaled


class Photos:
    """Their faces are held in memory alone, so the gallery is the only copy that enrolling makes."""

    def __init__(self, source: str, lone: bool) -> None:
        with tempfile.TemporaryDirectory() as hashes:
            self.listing = list_dataset(source_of(source), Path(), Path(hashes), download=False, lone=lone)
        self._faces: dict[bool, Faces] = {}
        self._samples: dict[str, NDArray[Any]] = {}

    def faces(self, colour: bool = False) -> Faces:
        if colour not in self._faces:
            faces = load_faces(self.listing, "auto", None, colour)
            if not colour:
                faces = faces._replace(images=np.stack([scaled(image, GREY.shape) for image in faces.images]))
            self._faces[colour] = faces
        return self._faces[colour]

    def samples(self, identifier: Identifier) -> NDArray[Any]:
        key = identifier.input.model_dump_json() if identifier.input.costly else "grey"
        if key not in self._samples:
            self._samples[key] = identifier.samples(self.faces(identifier.input.costly).images)
        return self._samples[key]

    def usable(self, identifier: Identifier) -> tuple[list[int], list[str]]:
        """The photos that can be enrolled, and a sentence for each of the others."""
        faces, records = self.faces(identifier.input.costly), self.listing.records
        skipped = {int(i): "no face was found" for i in np.flatnonzero(~faces.found)}
        skipped |= {
            i: f"it is the same picture as {records[j].name}" for i, j in enumerate(faces.picture) if i != j
        }
        notes = [f"Left out {records[i].name}: {reason}." for i, reason in sorted(skipped.items())]
        return [i for i in range(len(records)) if i not in skipped], notes
