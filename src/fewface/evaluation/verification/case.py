"""The scores of several methods on the same pairs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Grid, with_cover
from fewface.evaluation.stats.by_person import Comparison, Estimate, holm, interval
from fewface.evaluation.verification.metrics import Linear, Scored, tuned
from fewface.evaluation.verification.pairs import Trials

USUAL_RATES = (0.1, 0.01, 0.001, 0.0001, 0.00001, 0.000001)
Tests = dict[tuple[str, str], Comparison]


@dataclass(frozen=True)
class PairSweep(Grid):
    """Each of its results has a `score` for every pair."""

    trials: Trials
    pair_ids: NDArray[np.int64] | None = None  # where methods may differ in their pairs: equal for the same
    questions: NDArray[np.int64] | None = None  # where probes were compared with a whole gallery: the probe

    @cached_property
    def rank_1(self) -> Estimate | None:
        """The share of known people's probes whose own person scores highest. A tie is a miss."""
        if self.questions is None:
            return None
        trials, scores = self.trials, np.nan_to_num(self.headline.scores, nan=-np.inf)
        _, first, probe = np.unique(self.questions, return_index=True, return_inverse=True)
        best = np.full((2, len(first)), -np.inf)
        np.maximum.at(best, (trials.genuine.astype(int), probe), scores)
        known = np.bincount(probe, trials.genuine) > 0
        hits, photos, people = (
            (best[1] > best[0])[known],
            trials.photos[first[known], 1],
            trials.people[first[known], 1],
        )
        return Estimate(float(hits.mean()), *interval(hits, people, len(np.unique(photos))))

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
    """One dataset, protocol and occluder, or some score files. Only files can differ in their pairs."""

    dataset: str
    protocol: str
    sweeps: dict[str, PairSweep]
    stated_rates: list[float]
    cover: tuple[str, float] | None = None
    cohort: int | None = None  # unknown for scores from a file
    timed: bool = False
    official: bool = False  # the pairs are all of a benchmark's own

    @property
    def full_protocol(self) -> str:
        return with_cover(self.protocol, self.cover)

    @property
    def rates(self) -> list[float]:
        """The false-accept rates to report: those that are stated or usual, and that the pairs support."""
        wanted = dict.fromkeys(self.stated_rates or USUAL_RATES)
        return [rate for rate in wanted if any(sweep.trials.supports(rate) for sweep in self.sweeps.values())]

    @cached_property
    def ranking(self) -> list[PairSweep]:
        """Most accurate first. Where there is no accuracy, by AUC."""

        def merit(sweep: PairSweep) -> list[float]:
            return [
                round(own.value, 12) if own else 0 for own in (sweep.headline.accuracy, sweep.headline.auc)
            ]

        return sorted(self.sweeps.values(), key=merit, reverse=True)

    @cached_property
    def matched(self) -> dict[tuple[str, str], tuple[Scored, Scored]]:
        """Each method and each one below it, on the pairs that both have, if there are any."""
        found = {}
        for a, b in combinations(self.ranking, 2):
            if a.pair_ids is None or b.pair_ids is None or np.array_equal(a.pair_ids, b.pair_ids):
                found[a.name, b.name] = a.headline, b.headline
                continue
            shared, ours, theirs = np.intersect1d(a.pair_ids, b.pair_ids, True, return_indices=True)
            if len(shared):
                found[a.name, b.name] = a.headline.only(ours), b.headline.only(theirs)
        return found

    @cached_property
    def same_pairs(self) -> bool:
        sizes = {len(sweep.trials.photos) for sweep in self.sweeps.values()}
        sizes |= {len(own.scores) for own, _ in self.matched.values()}
        return len(sizes) == 1 and len(self.matched) == math.comb(len(self.sweeps), 2)

    @cached_property
    def accuracy_tests(self) -> Tests:
        return self._tests(lambda scored: scored.linear_accuracy)

    @cached_property
    def auc_tests(self) -> Tests:
        return self._tests(lambda scored: scored.linear_auc)

    def _tests(self, figure: Callable[[Scored], Linear | None]) -> Tests:
        """Of all that are `matched`, as one family."""
        tests = {}
        for names, (ours, theirs) in self.matched.items():
            if (a := figure(ours)) and (b := figure(theirs)):
                tests[names] = a.against(b, ours.trials.dyads)
        corrected = holm(np.array([test.p for test in tests.values()])).tolist()
        return {names: test._replace(p=p) for (names, test), p in zip(tests.items(), corrected, strict=True)}
