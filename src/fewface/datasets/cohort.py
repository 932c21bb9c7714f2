"""The people of the installed `orl-sample`, who stand in where a user has too few."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.catalog import list_dataset
from fewface.datasets.faces import load_faces
from fewface.detectors.base import Detection
from fewface.detectors.framing import cut, frame
from fewface.detectors.haar import HAAR
from fewface.features.base import View

N_PEOPLE, N_PHOTOS = 40, 9
_USUAL = Detection((0, 10, 92, 92), [(28, 50), (63, 50)])  # where a face lies in ORL's images


@cache
def portraits() -> NDArray[np.uint8]:
    """RGB images, by photo and then by person."""
    with tempfile.TemporaryDirectory() as empty:
        listing = list_dataset("orl-sample", Path(empty), Path(empty), download=False)
    grey = load_faces(listing, "none", None).images
    person = np.array([record.person for record in listing.records])
    by_person = [grey[person == name][:N_PHOTOS] for name in dict.fromkeys(person)]
    return np.stack([np.stack(by_person, axis=1)] * 3, axis=-1)


@cache
def cohort_faces(view: View, photo: int, close: bool) -> NDArray[np.uint8]:
    """One face of each person: taken whole or, if `close`, cut much as an aligned face is."""
    faces = (
        cut(rgb, "detect", _USUAL) if close else frame(rgb, "none", HAAR, view == "head")
        for rgb in portraits()[photo]
    )
    return np.stack([face.grey if view == "grey" else face.colour for face in faces])
