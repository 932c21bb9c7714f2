"""The time and memory of whole runs on two cores, from an empty project and including MLflow."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.commands import measure_fewface
from benchmarks.data import distort, image_split
from benchmarks.page import markdown_table, measured_row

SIZES = (10_000, 100_000)
_SIDE = 64  # The side of the synthetic photos, in pixels.
_PHOTOS_PER_PERSON = 20
_PARAMS = """
datasets:
  many: {source: photos, crop: detect, detector: "box.py:find", check_labels: false}
inputs:
  hog: {size: 64, cell: 8}
methods:
  index: {estimator: fewface.ChiSquareIndex, input: hog, params: {n_components: 64, n_candidates: 8}}
"""


def _write_project(folder: Path, size: int) -> None:
    """Write a project with `size` synthetic photos, and a detector that returns a fixed box.

    Each person is a blend of two people of Faces94, and their photos are distortions of that blend.
    """
    faces = image_split("faces94", _SIDE, photos_per_person=1).gallery
    for person in range(size // _PHOTOS_PER_PERSON):
        person_folder = folder / "photos" / f"p{person}"
        person_folder.mkdir(parents=True)
        face = np.random.default_rng(person).choice(faces, 2, replace=False).mean(axis=0).astype(np.uint8)
        for photo in range(_PHOTOS_PER_PERSON):
            cv2.imwrite(
                str(person_folder / f"{photo}.jpg"), distort(face, person * _PHOTOS_PER_PERSON + photo)
            )
    (folder / "params.yaml").write_text(_PARAMS)
    (folder / "box.py").write_text("def find(rgb): return [(8, 8, 48, 48)]\n")


def run() -> str:
    """Return the Markdown table of the default run, its repetition, and runs on many photos."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = measure_fewface(folder, "run", "--cores", 2, NUMBA_CACHE_DIR=str(folder / "compiled"))
        again = min(measure_fewface(folder, "run", "--cores", 2) for _ in range(3))
    costs = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            _write_project(Path(name), size)
            costs.append(measure_fewface(Path(name), "run", "--cores", 2))
    small, large = costs
    ratio = large.seconds / small.seconds
    return markdown_table(
        [
            measured_row("the default run, compiling included", first),
            measured_row("the same again, with nothing to do", again),
            measured_row(f"{SIZES[1]:,} photos", large),
            measured_row(f"their time against that of {SIZES[0]:,} ({small})", f"{ratio:.1f}x"),
        ]
    )
