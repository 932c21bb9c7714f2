"""How often the intervals and tests for pairs are right: ``python docs/simulate.py [RUNS]``.

Scores are normal, so the true figures are known. Of their variance, half comes from the people, a tenth from
the two together and a fifth from the photos: some people are hard to recognise, and some resemble everyone.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fewface.datasets.listing.records import Record
from fewface.evaluation.protocols.pairs import Pairs
from fewface.evaluation.verification.metrics import Scored
from fewface.evaluation.verification.pairs import Trials, folds_of
from fewface.reporting.document import Table, percent
from fewface.reporting.tables.formats import to_markdown

RATE = 0.05
OUT = Path(__file__).resolve().parents[1] / "reports" / "coverage.md"


class Design(NamedTuple):
    people: int
    photos: int  # of each
    pairs: int  # at most
    eer: float


DESIGNS = [
    Design(10, 5, 10_000, 0.1),
    Design(40, 4, 20_000, 0.1),
    Design(40, 4, 20_000, 0.01),
    Design(150, 6, 4_000, 0.2),
    Design(1_000, 3, 6_000, 0.01),
]


def trials_of(design: Design) -> Trials:
    records = tuple(Record("", str(i // design.photos), "") for i in range(design.people * design.photos))
    chosen = Pairs(pairs="all", max_pairs=design.pairs).choose(records, np.arange(len(records)), [], 0)
    photos, people = chosen[:, :2], chosen[:, :2] // design.photos
    return Trials(photos, people, np.zeros(photos.shape, bool), folds_of(people, chosen[:, 2], 0))


def noise(trials: Trials, rng: np.random.Generator) -> np.ndarray:
    """Standard normal for every pair. A poor photo lowers genuine scores and raises impostors'."""
    n, (a, b) = trials.people.max() + 1, np.sort(trials.people).T
    hard, common = rng.normal(size=(2, n))
    dyad = np.unique(a * n + b, return_inverse=True)[1]
    people = np.where(trials.genuine, hard[a], (common[a] + common[b]) / np.sqrt(2))
    poor = rng.normal(size=trials.photos.max() + 1)[trials.photos].sum(axis=1) / np.sqrt(2)
    parts = (
        people,
        rng.normal(size=len(a))[dyad],
        np.where(trials.genuine, -poor, poor),
        rng.normal(size=len(a)),
    )
    return np.sqrt([0.5, 0.1, 0.2, 0.2]) @ parts


def simulate(design: Design, runs: int) -> dict[str, float]:
    """The share of runs whose interval holds the truth, and in which two equal methods are said to differ."""
    trials, rng, gap = trials_of(design), np.random.default_rng(0), -2 * ndtri(design.eer)
    alone = np.arange(trials.people.size).reshape(-1, 2)
    naive = replace(trials, people=np.where(trials.genuine[:, None], alone[:, :1], alone))
    strict = -ndtri(RATE)
    truth = {"EER": design.eer, "AUC": ndtr(gap / np.sqrt(2)), "TAR": ndtr(gap - strict), "FMR": RATE}
    intervals, alarms = [], []
    for _ in range(runs):
        shared = noise(trials, rng)
        a, b = (
            Scored.of(trials, gap * trials.genuine + (shared + noise(trials, rng)) / np.sqrt(2)) for _ in "ab"
        )
        own = {"accuracy": a.accuracy, "EER": a.eer, "AUC": a.auc, "TAR": a.tar(RATE), "FMR": a.fmr(strict)}
        intervals.append(
            own | {"FNMR": a.fnmr(gap / 2), "EER, as if independent": replace(a, trials=naive).eer}
        )
        figures = (a.linear_accuracy, b.linear_accuracy), (a.linear_auc, b.linear_auc)
        alarms.append([bool(x.against(y, trials.dyads).sign) for x, y in figures])
    truth |= {"FNMR": design.eer, "EER, as if independent": design.eer}
    truth["accuracy"] = np.mean([own["accuracy"].value for own in intervals])  # with its thresholds' errors
    covered = {
        name: np.mean([own[name].low <= truth[name] <= own[name].high for own in intervals])
        for name in intervals[0]
    }
    return covered | dict(
        zip(("false leads, accuracy", "false leads, AUC"), np.mean(alarms, axis=0), strict=True)
    )


if __name__ == "__main__":
    n_runs = int(sys.argv[1]) if sys.argv[1:] else 1_000
    rows = [
        {
            "people": f"{own.people:,}",
            "pairs": f"{len(trials_of(own).photos):,}",
            "true EER": f"{100 * own.eer:g}",
        }
        | {name: percent(share) for name, share in simulate(own, n_runs).items()}
        for own in DESIGNS
    ]
    caption = (
        f"The share (%) of {n_runs:,} simulated studies in which the 95% interval holds the true figure, and "
        f"in which a paired test finds a lead between two equally good methods. TAR is at {RATE:.0%} FAR."
    )
    OUT.write_text(text := to_markdown(Table("coverage", caption, rows)), encoding="utf-8")
    print(text)
