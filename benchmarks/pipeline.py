"""Whole runs from an empty project, MLflow included, on two cores."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.commands import fewface
from benchmarks.data import distorted, images
from benchmarks.page import table, verdict

SIZES = (10_000, 100_000)
_SIDE, _EACH = 64, 20
_PARAMS = """
datasets:
  many: {source: photos, crop: detect, detector: "box.py:find", check_labels: false}
inputs:
  hog: {size: 64, cell: 8}
methods:
  index: {estimator: fewface.ChiSquareIndex, input: hog, params: {n_components: 64, n_candidates: 8}}
"""


def _write_project(folder: Path, size: int) -> None:
    """A person is a blend of two of faces94's, and their photos are distortions of it."""
    faces = images("faces94", _SIDE, each=1).gallery
    for person in range(size // _EACH):
        (own := folder / "photos" / f"p{person}").mkdir(parents=True)
        face = np.random.default_rng(person).choice(faces, 2, replace=False).mean(axis=0).astype(np.uint8)
        for photo in range(_EACH):
            cv2.imwrite(str(own / f"{photo}.jpg"), distorted(face, person * _EACH + photo))
    (folder / "params.yaml").write_text(_PARAMS)
    (folder / "box.py").write_text("def find(rgb): return [(8, 8, 48, 48)]\n")


def run() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = fewface(folder, "run", "--cores", 2, NUMBA_CACHE_DIR=str(folder / "compiled"))
        again = min(fewface(folder, "run", "--cores", 2) for _ in range(3))
    costs = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            _write_project(Path(name), size)
            costs.append(fewface(Path(name), "run", "--cores", 2))
    few, many = costs
    ratio = many.seconds / few.seconds
    return table(
        [
            verdict("the default run, compiling included", "35 s", str(first), first.seconds <= 35),
            verdict("the same again, with nothing to do", "2 s", str(again), again.seconds <= 2),
            verdict(f"{SIZES[1]:,} photos", "2 GB", str(many), many.peak_bytes <= 2e9),
            verdict(
                f"their time against that of {SIZES[0]:,} ({few})",
                "12x at most",
                f"{ratio:.1f}x",
                ratio <= 12,
            ),
        ]
    )
