"""How many strangers get a name, over many galleries. Writes reports/strangers.md.

Needs dlib set up, and in FEWFACE_DATA Yale B, Faces96, `lfw` and `lfw-pairs`.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import click
import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks.page import ROOT, table
from benchmarks.stranger_data import method, people_of
from fewface.files import write_if_changed
from fewface.gallery.calibration import accepted, calibrated
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.framing import WHOLE, Framing
from fewface.gallery.identifier import Identifier

SIZES = (2, 5, 20, 25, 100, 1000)
SMALL = {2: 40, 5: 30, 20: 15}
UNKNOWN = "dlib, as if unknown"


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
    Case("lfw", UNKNOWN, 1, {2: 100, 5: 100, 20: 100}),
    Case("lfw", "dlib-fusion", 1, {2: 100, 5: 60, 20: 30, 25: 30, 100: 10, 1000: 1}),
    Case("lfw", "dlib-fusion", 3, {5: 20, 20: 10}),
    Case("lfw", "dlib-fusion", 1, {5: 20, 20: 15}, rate=0.01),
    Case("lfw", "robust-cnr", 1, {2: 100, 5: 60, 20: 30, 100: 12, 1000: 2}),
    Case("lfw", "robust-cnr", 3, {2: 30, 5: 20}),
    *(Case("lfw", name, 1, SMALL) for name in ("cnr", "crc", "lbp", "nn", "eigenfaces")),
    Case("faces96", "robust-cnr", 1, {2: 40, 5: 30, 20: 10}),
    *(Case(name, "dlib", 1, SMALL) for name in ("orl-sample", "yaleb")),
    *(
        Case(name, own, 1, {2: 40, 5: 30, 20: 10})
        for own in ("dlib-fusion", "robust-cnr")
        for name in ("orl-sample", "yaleb")
    ),
]


@cache
def identifier_for(name: str) -> Identifier:
    return replace(method("dlib"), weights="another") if name == UNKNOWN else method(name)


@cache
def scraps(identifier: Identifier) -> np.ndarray:
    """Pieces of scikit-learn's two photos of scenery, which calibration has never seen."""
    rng, photos, pieces = np.random.default_rng(2), load_sample_images().images, []
    for number, height in enumerate(rng.integers(60, 400, 40)):
        top, left = rng.integers(427 - height), rng.integers(640 - height)
        piece = photos[number % 2][top : top + height, left : left + 6 * height // 7].copy()
        pieces.append(identifier.samples_from(WHOLE.faces_of(piece, identifier.views)[1]))
    return np.concatenate(pieces)


def one_gallery(case: Case, size: int, rng: np.random.Generator) -> tuple[float, float, float]:
    """The shares of strangers named, of enrolled people's other photos named rightly, and of scraps named."""
    identifier = identifier_for(case.method)
    samples, person, found, crop = people_of(case.dataset, identifier.costly, fused=len(identifier.parts) > 1)
    people = np.sort(rng.permutation(np.flatnonzero(np.bincount(person, found) > case.photos))[:size])
    assert len(people) == size, "too few people"
    own = [rng.permutation(np.flatnonzero((person == who) & found))[: case.photos] for who in people]
    enrolled, inside = np.concatenate(own), np.isin(person, people)
    labels = [f"{who:05}" for who in person[enrolled]]
    gallery = Enrolled(identifier, Framing(crop), labels, samples[enrolled], case.rate)
    fitted = gallery.fit()
    gallery = calibrated(gallery, fitted)

    limit = 2000 if identifier.input.costly else 200 if size < 100 else 400
    strangers = rng.permutation(np.flatnonzero(~inside & found))[:limit]
    probes = rng.permutation(np.setdiff1d(np.flatnonzero(inside), enrolled))[: limit // 4]
    scored = identifier.answer(fitted, samples[probes])
    right = found[probes] & accepted(gallery, scored) & (people[scored.person] == person[probes])

    def named(rows: np.ndarray) -> float:
        return accepted(gallery, identifier.answer(fitted, rows)).mean()

    return named(samples[strangers]), right.mean(), named(scraps(identifier)) if crop == "none" else np.nan


def row(case: Case) -> dict[str, str]:
    cells, scenery = dict.fromkeys(SIZES, ""), []
    for size, repeats in case.galleries.items():
        rng = np.random.default_rng([size, case.photos])
        strangers, right, scraps_named = np.transpose([one_gallery(case, size, rng) for _ in range(repeats)])
        over = np.sum(strangers >= 2 * case.rate)
        cells[size] = f"{strangers.mean():.1%} ({over}/{repeats}), {right.mean():.0%}"
        scenery += list(scraps_named)
    notes = [f"{case.photos} photos each"] * (case.photos > 1) + [f"at {case.rate:.0%}"] * (case.rate != 0.05)
    return {
        "set": case.dataset,
        "method": ", ".join([case.method, *notes]),
        **{f"{size:,} people": cell for size, cell in cells.items()},
        "scenery": "" if np.isnan(scenery).any() else f"{np.mean(scenery):.1%}",
    }


def main() -> None:
    rows = []
    for case in CASES:
        rows.append(row(case))
        click.echo(" | ".join(rows[-1].values()), err=True)
    write_if_changed(ROOT / "reports" / "strangers.md", table(rows) + "\n")


if __name__ == "__main__":
    main()
