"""Simulate how often the intervals and tests for pairs are right: ``python docs/simulate.py [RUNS]``.

Scores are normally distributed, so the true metrics are known. Half of their variance comes from the people,
since some are hard to recognize and some resemble everyone. A tenth comes from the particular pair of people,
a fifth from the photos, and the rest is independent noise. The table is written to reports/coverage.md.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fewface.datasets.listing.records import Record
from fewface.evaluation.protocols.pairs import PairProtocol
from fewface.evaluation.verification.metrics import VerificationMetrics
from fewface.evaluation.verification.pairs import VerificationPairs, assign_pair_folds
from fewface.reporting.document import Table, format_percent
from fewface.reporting.tables.formats import to_markdown

FAR = 0.05  # The FAR at which the TAR is measured.
OUTPUT = Path(__file__).resolve().parents[1] / "reports" / "coverage.md"


class Design(NamedTuple):
    """The size of a simulated study, and the true equal error rate of its methods."""

    people: int
    photos: int  # The number per person.
    pairs: int  # The maximum number.
    eer: float


DESIGNS = [
    Design(10, 5, 10_000, 0.1),
    Design(40, 4, 20_000, 0.1),
    Design(40, 4, 20_000, 0.01),
    Design(150, 6, 4_000, 0.2),
    Design(1_000, 3, 6_000, 0.01),
]


def make_trials(design: Design) -> VerificationPairs:
    """Return the pairs of a design: all of them, or a sample if there are more than it allows."""
    records = tuple(Record("", str(i // design.photos), "") for i in range(design.people * design.photos))
    chosen = PairProtocol(pairs="all", max_pairs=design.pairs).choose(records, np.arange(len(records)), [], 0)
    photos, people = chosen[:, :2], chosen[:, :2] // design.photos
    return VerificationPairs(
        photos, people, np.zeros(photos.shape, bool), assign_pair_folds(people, chosen[:, 2], 0)
    )


def correlated_noise(trials: VerificationPairs, rng: np.random.Generator) -> np.ndarray:
    """Return a standard normal value for each pair, correlated between pairs that share people or photos."""
    n_people = trials.people.max() + 1
    first, second = np.sort(trials.people).T
    distinctiveness, typicality = rng.normal(size=(2, n_people))
    person_effect = np.where(
        trials.genuine, distinctiveness[first], (typicality[first] + typicality[second]) / np.sqrt(2)
    )
    # A poor photo lowers genuine scores and raises impostor scores.
    poorness = rng.normal(size=trials.photos.max() + 1)[trials.photos].sum(axis=1) / np.sqrt(2)
    photo_effect = np.where(trials.genuine, -poorness, poorness)
    pair_of_people = np.unique(first * n_people + second, return_inverse=True)[1]
    pair_effect = rng.normal(size=len(first))[pair_of_people]
    independent = rng.normal(size=len(first))
    return np.sqrt([0.5, 0.1, 0.2, 0.2]) @ (person_effect, pair_effect, photo_effect, independent)


def as_if_independent(trials: VerificationPairs) -> VerificationPairs:
    """Return the same pairs with new people in each, so that intervals ignore their dependence."""
    new_people = np.arange(trials.people.size).reshape(-1, 2)
    return replace(trials, people=np.where(trials.genuine[:, None], new_people[:, :1], new_people))


def simulate(design: Design, runs: int) -> dict[str, float]:
    """Return, by column of the table, the share of runs whose interval holds the true value.

    The "false leads" columns are the shares of runs in which a test finds two equal methods to differ.
    """
    trials = make_trials(design)
    independent_trials = as_if_independent(trials)
    rng = np.random.default_rng(0)
    separation = -2 * ndtri(design.eer)  # The mean genuine score. The mean impostor score is 0.
    far_threshold = -ndtri(FAR)

    def draw_method(shared_noise: np.ndarray) -> VerificationMetrics:
        noise = (shared_noise + correlated_noise(trials, rng)) / np.sqrt(2)
        return VerificationMetrics.of(trials, separation * trials.genuine + noise)

    estimates, accuracy_leads, auc_leads = [], [], []
    for _ in range(runs):
        shared_noise = correlated_noise(trials, rng)
        a, b = draw_method(shared_noise), draw_method(shared_noise)
        estimates.append(
            {
                "accuracy": a.accuracy,
                "EER": a.eer,
                "AUC": a.auc,
                "TAR": a.tar(FAR),
                "FMR": a.fmr(far_threshold),
                "FNMR": a.fnmr(separation / 2),
                "EER, as if independent": replace(a, pairs=independent_trials).eer,
            }
        )
        accuracy_leads.append(
            bool(a.accuracy_influence.compare_with(b.accuracy_influence, trials.cluster_robust).sign)
        )
        auc_leads.append(bool(a.auc_influence.compare_with(b.auc_influence, trials.cluster_robust).sign))

    truth = {
        # The accuracy depends on the errors of estimated thresholds, so its mean stands for the true value.
        "accuracy": np.mean([run["accuracy"].value for run in estimates]),
        "EER": design.eer,
        "AUC": ndtr(separation / np.sqrt(2)),
        "TAR": ndtr(separation - far_threshold),
        "FMR": FAR,
        "FNMR": design.eer,
        "EER, as if independent": design.eer,
    }
    coverage = {
        name: np.mean([run[name].low <= value <= run[name].high for run in estimates])
        for name, value in truth.items()
    }
    return coverage | {
        "false leads, accuracy": np.mean(accuracy_leads),
        "false leads, AUC": np.mean(auc_leads),
    }


def main(n_runs: int) -> None:
    rows = []
    for design in DESIGNS:
        row = {
            "people": f"{design.people:,}",
            "pairs": f"{len(make_trials(design).photos):,}",
            "true EER": f"{100 * design.eer:g}",
        }
        rows.append(row | {name: format_percent(share) for name, share in simulate(design, n_runs).items()})
    caption = (
        f"The share (%) of {n_runs:,} simulated studies in which the 95% interval holds the true figure, and "
        f"in which a paired test finds a lead between two equally good methods. TAR is at {FAR:.0%} FAR."
    )
    text = to_markdown(Table("coverage", caption, rows))
    OUTPUT.write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000)
