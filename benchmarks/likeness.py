"""Hits and false alarms of the check for mixed-up labels, and the errors of `fewface verify`.

Writes reports/likeness.md. Needs what `benchmarks.strangers` does.
"""

import click
import numpy as np

from benchmarks.page import ROOT, table
from benchmarks.stranger_data import method, people_of
from fewface.evaluation.similarity.label_errors import mixups_in
from fewface.evaluation.similarity.reference_matcher import Likeness, likeness_of
from fewface.files.atomic import write_if_changed
from fewface.gallery.verification import threshold_at

N_SETS, N_PEOPLE, N_PAIRS, RATE = 40, 20, 2000, 0.01
CASES = [
    *(("dlib", name) for name in ("lfw", "orl-sample", "yaleb")),
    *(("robust-cnr", name) for name in ("lfw-158", "faces96", "orl-sample", "yaleb")),
]


def seeded(likeness: Likeness, samples: np.ndarray, own: list[np.ndarray], seed: int) -> list[bool]:
    """Whether a clean set is doubted, and whether a stray photo and a second name are found in it."""
    rng = np.random.default_rng(seed)
    photos = [rng.permutation(own[who]) for who in rng.permutation(len(own))[:N_PEOPLE]]
    clean, labels = np.concatenate([each[:2] for each in photos]), np.repeat(np.arange(N_PEOPLE), 2)
    stray = mixups_in(likeness, samples[np.r_[clean, photos[0][2]]], np.r_[labels, 1])
    twice = mixups_in(likeness, samples[np.r_[clean, photos[0][2:4]]], np.r_[labels, N_PEOPLE, N_PEOPLE])
    doubted = any(mixups_in(likeness, samples[clean], labels))
    return [doubted, stray.misplaced.get(len(clean)) == 0, (0, N_PEOPLE) in twice.twice]


def accepted(likeness: Likeness, samples: np.ndarray, pairs: list[list[int]]) -> float:
    scores = np.array([likeness.of_pair(samples[pair]) for pair in pairs])
    return float(np.mean(scores > threshold_at(likeness, RATE)))


def row(name: str, dataset: str) -> dict[str, str]:
    recognizer, rng = method(name), np.random.default_rng(0)
    samples, person, found, _ = people_of(dataset, recognizer.input.costly)
    own = [photos for who in np.unique(person) if len(photos := np.flatnonzero((person == who) & found)) >= 4]
    doubted, stray, twice = np.sum(
        [seeded(likeness_of(recognizer), samples, own, n) for n in range(N_SETS)], 0
    )
    people = [rng.permutation(len(own))[:2] for _ in range(N_PAIRS)]
    genuine = [list(rng.permutation(own[who])[:2]) for who, _ in people[: N_PAIRS // 4]]
    impostor = [[rng.choice(own[who]) for who in two] for two in people]
    return {
        "judged by": name if recognizer.input.costly else "patches",
        "set": dataset.removesuffix("-158"),
        "stray photo found": f"{stray}/{N_SETS}",
        "second name found": f"{twice}/{N_SETS}",
        "clean set doubted": f"{doubted}/{N_SETS}",
        "`verify`: one person accepted": f"{accepted(likeness_of(recognizer), samples, genuine):.0%}",
        "two people accepted": f"{accepted(likeness_of(recognizer), samples, impostor):.1%}",
    }


def main() -> None:
    rows = []
    for case in CASES:
        rows.append(row(*case))
        click.echo(" | ".join(rows[-1].values()), err=True)
    write_if_changed(ROOT / "reports" / "likeness.md", table(rows) + "\n")


if __name__ == "__main__":
    main()
