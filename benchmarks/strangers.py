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
from benchmarks.face_samples import load_samples, starter_recognizer
from benchmarks.page import ROOT, markdown_table
from fewface.files.atomic import write_if_changed
from fewface.gallery.images import to_decoder_input
from fewface.recognition.calibration import calibrate
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Recognizer

SIZES = (2, 5, 20, 25, 100, 1000)  # The numbers of enrolled people, which are the table's columns.
SMALL_GALLERIES = {2: 40, 5: 30, 20: 15}
DEFAULT_FPIR = 0.05


class GalleryCase(NamedTuple):
    """One row of the table: random galleries of several sizes, for one method on one dataset."""

    dataset: str
    method: str
    photos_per_person: int
    galleries: dict[int, int]  # For each number of people, how many galleries are drawn.
    rate: float = DEFAULT_FPIR  # The FPIR for which each gallery sets its threshold.


CASES = [
    GalleryCase("lfw", "dlib", 1, {2: 300, 5: 300, 20: 300, 25: 300, 100: 200, 1000: 20}),
    GalleryCase("lfw", "dlib", 3, {2: 100, 5: 100, 20: 100, 25: 100, 100: 50}),
    GalleryCase("lfw", "dlib", 1, {2: 100, 5: 100, 20: 100, 100: 100, 1000: 10}, rate=0.01),
    GalleryCase("lfw", "dlib", 1, {5: 100, 20: 100, 100: 100}, rate=0.001),
    GalleryCase("lfw", "dlib-fusion", 1, {2: 100, 5: 60, 20: 30, 25: 30, 100: 10, 1000: 1}),
    GalleryCase("lfw", "dlib-fusion", 3, {5: 20, 20: 10}),
    GalleryCase("lfw", "dlib-fusion", 1, {5: 20, 20: 15}, rate=0.01),
    GalleryCase("lfw", "robust-cnr", 1, {2: 100, 5: 60, 20: 30, 100: 12, 1000: 2}),
    GalleryCase("lfw", "robust-cnr", 3, {2: 30, 5: 20}),
    *(GalleryCase("lfw", method, 1, SMALL_GALLERIES) for method in ("cnr", "crc", "lbp", "nn", "eigenfaces")),
    GalleryCase("faces96", "robust-cnr", 1, {2: 40, 5: 30, 20: 10}),
    *(GalleryCase("faces96", method, 1, {20: 15, 100: 10}) for method in ("cnr", "nn")),
    *(GalleryCase(dataset, "dlib", 1, SMALL_GALLERIES) for dataset in ("orl-sample", "yaleb")),
    *(
        GalleryCase(dataset, method, 1, {2: 40, 5: 30, 20: 10})
        for method in ("dlib-fusion", "robust-cnr")
        for dataset in ("orl-sample", "yaleb")
    ),
]


@cache
def non_face_samples(recognizer: Recognizer) -> np.ndarray:
    """Return the samples of 40 crops of scikit-learn's two sample photos, which calibration never sees."""
    rng = np.random.default_rng(2)
    photos = load_sample_images().images
    samples = []
    for number, height in enumerate(rng.integers(60, 400, 40)):
        top, left = rng.integers(427 - height), rng.integers(640 - height)
        crop = photos[number % 2][top : top + height, left : left + 6 * height // 7].copy()
        images = Preprocessor("none").preprocess(to_decoder_input(crop), recognizer.views).images
        samples.append(recognizer.samples(images))
    return np.concatenate(samples)


def _max_strangers(recognizer: Recognizer, size: int) -> int:
    """Return how many strangers' photos to try on a gallery of `size` people."""
    if recognizer.input.is_expensive:
        return 2000  # Stored embeddings are quick to score.
    return 200 if size < 100 else 400


def measure_gallery(case: GalleryCase, size: int, rng: np.random.Generator) -> tuple[float, float, float]:
    """Return a random gallery's FPIR, its TPIR, and the share of non-faces that it accepts.

    The last is NaN unless photos are used uncropped, since a detector would otherwise reject the non-faces.
    """
    recognizer = starter_recognizer(case.method)
    samples, person, has_face, crop = load_samples(
        case.dataset, "dlib" in case.method, fused=len(recognizer.parts) > 1
    )
    eligible = np.flatnonzero(np.bincount(person, has_face) > case.photos_per_person)
    people = np.sort(rng.permutation(eligible)[:size])
    assert len(people) == size, "too few people"
    usable_photos = [np.flatnonzero((person == label) & has_face) for label in people]
    enrolled = np.concatenate([rng.permutation(photos)[: case.photos_per_person] for photos in usable_photos])
    labels = [f"{label:05}" for label in person[enrolled]]
    uncropped = crop == "none"
    fitted = calibrate(recognizer.fit(samples[enrolled], labels), case.rate, uncropped=uncropped)

    limit = _max_strangers(recognizer, size)
    of_enrolled_person = np.isin(person, people)
    strangers = rng.permutation(np.flatnonzero(~of_enrolled_person & has_face))[:limit]
    probes = rng.permutation(np.setdiff1d(np.flatnonzero(of_enrolled_person), enrolled))[: limit // 4]
    answers = fitted.identify(samples[probes])
    correct = has_face[probes] & (answers >= 0) & (people[answers] == person[probes])

    def accept_rate(rows: np.ndarray) -> float:
        return np.mean(fitted.identify(rows) >= 0)

    fpir = accept_rate(samples[strangers])
    non_face_rate = accept_rate(non_face_samples(recognizer)) if uncropped else np.nan
    return fpir, correct.mean(), non_face_rate


def measure_case(case: GalleryCase) -> dict[str, str]:
    """Return a case's table row.

    A cell holds the mean FPIR, the number of galleries at twice the limit or more, and the mean TPIR.
    """
    cells = dict.fromkeys(SIZES, "")
    non_face_rates = []
    for size, repeats in case.galleries.items():
        rng = np.random.default_rng([size, case.photos_per_person])
        fpir, tpir, non_face_rate = np.transpose([measure_gallery(case, size, rng) for _ in range(repeats)])
        n_far_over = np.sum(fpir >= 2 * case.rate)
        cells[size] = f"{fpir.mean():.1%} ({n_far_over}/{repeats}), {tpir.mean():.0%}"
        non_face_rates += list(non_face_rate)
    title = case.method
    if case.photos_per_person > 1:
        title += f", {case.photos_per_person} photos each"
    if case.rate != DEFAULT_FPIR:
        title += f", at {100 * case.rate:g}%"
    return {
        "set": case.dataset,
        "method": title,
        **{f"{size:,} people": cell for size, cell in cells.items()},
        "non-faces": "" if np.isnan(non_face_rates).any() else f"{np.mean(non_face_rates):.1%}",
    }


def main() -> None:
    for case in CASES:  # The samples are cached before the processes share them.
        load_samples(case.dataset, "dlib" in case.method)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        rows = []
        for cells in pool.map(measure_case, CASES):
            rows.append(cells)
            click.echo(" | ".join(cells.values()), err=True)
        write_if_changed(ROOT / "reports" / "strangers.md", markdown_table(rows) + "\n")
        write_if_changed(
            ROOT / "reports" / "conditions.md", markdown_table(shared_conditions.table_rows(pool)) + "\n"
        )


if __name__ == "__main__":
    main()
