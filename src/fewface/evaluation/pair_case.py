"""The scores of several methods on the same pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.case import Grid, with_cover
from fewface.evaluation.scored import Linear, Scored, tuned
from fewface.evaluation.statistics import Comparison, holm
from fewface.evaluation.trials import Trials

USUAL_RATES = (0.1, 0.01, 0.001, 0.0001, 0.00001, 0.000001)
Tests = dict[tuple[str, str], Comparison]


@dataclass(frozen=True)
class PairSweep(Grid):
    """Each of its results has a `score` for every pair."""

    trials: Trials

    def scored(self, point: int) -> Scored:
        return (
            self.headline if len(self.results) == 1 else Scored.of(self.trials, self.results[point]["score"])
        )

    @cached_property
    def choices(self) -> list[int]:
        """For each round of the trials, the grid point that is the most accurate on the other folds."""
        found = [tuned(self.trials, result["score"]) for result in self.results] if self.swept[1:] else [None]
        if None in found:
            return [0 for _ in self.trials.rounds()]
        return list(np.array(found)[..., 0].argmax(axis=0).tolist())

    @cached_property
    def headline(self) -> Scored:
        """Each pair's score at the grid point that was chosen without it.

        Where the folds choose differently, the other folds' impostors put the points on one scale.
        """
        if len(set(self.choices)) == 1:
            return Scored.of(self.trials, self.results[self.choices[0]]["score"])
        scores = np.empty(len(self.trials.genuine))
        for (held, others), point in zip(self.trials.rounds(), self.choices, strict=True):
            own = self.results[point]["score"].astype(np.float64)
            scores[held] = standardised(own[held], own[others & ~self.trials.genuine])
        return Scored.of(self.trials, scores)

    def ms_a_pair(self, point: int | None = None) -> float | None:
        """Features of the probe and the method's scoring, at a grid point or at those chosen."""
        if "seconds" not in self.results[0]:
            return None
        ms = self.ms("seconds", len(self.trials.genuine)) + self.ms(
            "feature_seconds", len(self.trials.genuine)
        )
        return float(ms[self.choices if point is None else point].mean())


def standardised(scores: NDArray[np.float64], impostors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((scores - np.nanmean(impostors)) / (np.nanstd(impostors) or 1))


@dataclass(frozen=True)
class PairCase:
    """One dataset, protocol and occluder. The sweeps' trials differ at most in which faces are missing."""

    dataset: str
    protocol: str
    sweeps: dict[str, PairSweep]
    subsets: dict[str, NDArray[np.bool_]]  # over the pairs, `all` first
    groups: dict[str, NDArray[np.bool_]]  # the photos with each tag, shaped as the trials' arrays
    stated_rates: list[float]
    cover: tuple[str, float] | None = None
    cohort: int | None = None  # unknown for scores from a file
    timed: bool = False
    official: bool = False  # the pairs are all of a benchmark's own

    @property
    def trials(self) -> Trials:
        return next(iter(self.sweeps.values())).trials

    @property
    def full_protocol(self) -> str:
        return with_cover(self.protocol, self.cover)

    @property
    def rates(self) -> list[float]:
        """The false-accept rates to report: those that are stated or usual, and that the pairs support."""
        return [
            rate for rate in dict.fromkeys(self.stated_rates or USUAL_RATES) if self.trials.supports(rate)
        ]

    @cached_property
    def ranking(self) -> list[PairSweep]:
        """Most accurate first. Where there is no accuracy, by AUC."""

        def merit(sweep: PairSweep) -> list[float]:
            return [own.value if own else 0 for own in (sweep.headline.accuracy, sweep.headline.auc)]

        return sorted(self.sweeps.values(), key=merit, reverse=True)

    @cached_property
    def accuracy_tests(self) -> Tests:
        return self._tests(lambda scored: scored.linear_accuracy)

    @cached_property
    def auc_tests(self) -> Tests:
        return self._tests(lambda scored: scored.linear_auc)

    def _tests(self, figure: Callable[[Scored], Linear | None]) -> Tests:
        """Each method against each one below it, as one family."""
        known = {sweep.name: own for sweep in self.ranking if (own := figure(sweep.headline))}
        gaps = {(a, b): known[a].value - known[b].value for a, b in combinations(known, 2)}
        p = [
            self.trials.dyads.test(gap, known[a].residuals - known[b].residuals)
            for (a, b), gap in gaps.items()
        ]
        corrected = holm(np.array(p)).tolist()
        return {pair: Comparison(gap, own) for (pair, gap), own in zip(gaps.items(), corrected, strict=True)}


def subsets_of(
    groups: dict[str, NDArray[np.bool_]], n_pairs: int, both: bool
) -> dict[str, NDArray[np.bool_]]:
    """All pairs, and for each tag those in which `both` photos have it, or else either."""
    own = {tag: photos.sum(axis=1) > both for tag, photos in groups.items()}
    return {"all": np.ones(n_pairs, bool)} | {tag: among for tag, among in own.items() if among.any()}
