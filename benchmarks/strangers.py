"""The FPIR and TPIR of many random galleries. Writes reports/strangers.md and reports/conditions.md.

Needs dlib set up, and in FEWFACE_DATA Yale B, Faces94, Faces96, `lfw` and `lfw-pairs`.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from typing import NamedTuple

import click
import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks import shared_conditions
from benchmarks.page import ROOT, table
from benchmarks.stranger_data import method, people_of
from fewface.files.atomic import write_if_changed
from fewface.gallery.images import source_of
from fewface.recognition.calibration import calibrate
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Recognizer

SIZES = (2, 5, 20, 25, 100, 1000)
SMALL = {2: 40, 5: 30, 20: 15}


class Case(NamedTuple):
    dataset: str
    method: str
    photos: int
    galleries: dict[int, int]  # how many of each size
    rate: float = 0.05


CASES = [
    Case("lfw", "dlib", 1, {2: 300, 5: 300, 20: 300, 25: 300, 100: 200, 1000: 20}),
    Case("lfw", "dlib", 3, {2: 100, 5: 100, 20: 100, 25: 100, 100: 50}),
    Case("lfw", "dlib", 1, {2: 100, 5: 100, 20: 100, 100: 100, 1000: 10}, rate=0.01),
    Case("lfw", "dlib", 1, {5: 100, 20: 100, 100: 100}, rate=0.001),
    Case("lfw", "dlib-fusion", 1, {2: 100, 5: 60, 20: 30, 25: 30, 100: 10, 1000: 1}),
    Case("lfw", "dlib-fusion", 3, {5: 20, 20: 10}),
    Case("lfw", "dlib-fusion", 1, {5: 20, 20: 15}, rate=0.01),
    Case("lfw", "robust-cnr", 1, {2: 100, 5: 60, 20: 30, 100: 12, 1000: 2}),
    Case("lfw", "robust-cnr", 3, {2: 30, 5: 20}),
    *(Case("lfw", name, 1, SMALL) for name in ("cnr", "crc", "lbp", "nn", "eigenfaces")),
    Case("faces96", "robust-cnr", 1, {2: 40, 5: 30, 20: 10}),
    *(Case("faces96", name, 1, {20: 15, 100: 10}) for name in ("cnr", "nn")),
    *(Case(name, "dlib", 1, SMALL) for name in ("orl-sample", "yaleb")),
    *(
        Case(name, own, 1, {2: 40, 5: 30, 20: 10})
        for own in ("dlib-fusion", "robust-cnr")
        for name in ("orl-sample", "yaleb")
    ),
]


@cache
def scraps(recognizer: Recognizer) -> np.ndarray:
    """Pieces of scikit-learn's two photos of scenery, which calibration has never seen."""
    rng, photos, pieces = np.random.default_rng(2), load_sample_images().images, []
    for number, height in enumerate(rng.integers(60, 400, 40)):
        top, left = rng.integers(427 - height), rng.integers(640 - height)
        piece = photos[number % 2][top : top + height, left : left + 6 * height // 7].copy()
        pieces.append(
            recognizer.samples(Preprocessor("none").preprocess(source_of(piece), recognizer.views).images)
        )
    return np.concatenate(pieces)


def one_gallery(case: Case, size: int, rng: np.random.Generator) -> tuple[float, float, float]:
    """Return a random gallery's FPIR, its TPIR, and the share of non-faces that it accepts."""
    recognizer = method(case.method)
    samples, person, found, crop = people_of(
        case.dataset, "dlib" in case.method, fused=len(recognizer.parts) > 1
    )
    people = np.sort(rng.permutation(np.flatnonzero(np.bincount(person, found) > case.photos))[:size])
    assert len(people) == size, "too few people"
    own = [rng.permutation(np.flatnonzero((person == who) & found))[: case.photos] for who in people]
    enrolled, inside = np.concatenate(own), np.isin(person, people)
    labels = [f"{who:05}" for who in person[enrolled]]
    fitted = calibrate(recognizer.fit(samples[enrolled], labels), case.rate, uncropped=crop == "none")

    limit = 2000 if recognizer.input.costly else 200 if size < 100 else 400
    strangers = rng.permutation(np.flatnonzero(~inside & found))[:limit]
    probes = rng.permutation(np.setdiff1d(np.flatnonzero(inside), enrolled))[: limit // 4]
    answers = fitted.identify(samples[probes])
    right = found[probes] & (answers >= 0) & (people[answers] == person[probes])

    def named(rows: np.ndarray) -> float:
        return np.mean(fitted.identify(rows) >= 0)

    return named(samples[strangers]), right.mean(), named(scraps(recognizer)) if crop == "none" else np.nan


def row(case: Case) -> dict[str, str]:
    cells, scenery = dict.fromkeys(SIZES, ""), []
    for size, repeats in case.galleries.items():
        rng = np.random.default_rng([size, case.photos])
        strangers, right, scraps_named = np.transpose([one_gallery(case, size, rng) for _ in range(repeats)])
        over = np.sum(strangers >= 2 * case.rate)
        cells[size] = f"{strangers.mean():.1%} ({over}/{repeats}), {right.mean():.0%}"
        scenery += list(scraps_named)
    notes = [f"{case.photos} photos each"] * (case.photos > 1) + [f"at {100 * case.rate:g}%"] * (
        case.rate != 0.05
    )
    return {
        "set": case.dataset,
        "method": ", ".join([case.method, *notes]),
        **{f"{size:,} people": cell for size, cell in cells.items()},
        "non-faces": "" if np.isnan(scenery).any() else f"{np.mean(scenery):.1%}",
    }


def main() -> None:
    for case in CASES:  # The samples are cached before the processes share them.
        people_of(case.dataset, "dlib" in case.method)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        rows = []
        for cells in pool.map(row, CASES):
            rows.append(cells)
            click.echo(" | ".join(cells.values()), err=True)
        write_if_changed(ROOT / "reports" / "strangers.md", table(rows) + "\n")
        write_if_changed(ROOT / "reports" / "conditions.md", table(shared_conditions.rows(pool)) + "\n")


if __name__ == "__main__":
    main()
