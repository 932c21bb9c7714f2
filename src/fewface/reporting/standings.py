"""Comparing methods over many cases: only on the cases that they share, and with each result counted once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.splits.roles import Role
from fewface.reporting.text.wording import ranking_measure, selected_ms


class _Result(NamedTuple):
    """One method's result on one case."""

    accuracy: float  # By the measure that ranks the case.
    ms: float
    timed: bool


@dataclass(frozen=True)
class DistinctCase:
    """The results of all cases that ask the same, as several protocols may. `case` is the first of them."""

    case: Case
    results: dict[str, _Result]  # By method.
    keys: set[str]  # The results' keys in the cache.

    def is_repeated_by(self, other: Case) -> bool:
        """Return whether another case has the same measure, and one of these results or the same photos."""
        case = self.case
        if ranking_measure(case) != ranking_measure(other):
            return False
        return any(self.keys.intersection(sweep.keys) for sweep in other.ranked) or (
            (case.dataset, case.occlusion, case.gallery_people)
            == (other.dataset, other.occlusion, other.gallery_people)
            and np.array_equal(case.probes.pool, other.probes.pool)
            and np.array_equal(case.roles == Role.GALLERY, other.roles == Role.GALLERY)
        )

    def add(self, case: Case, sweep: Sweep) -> None:
        """Add a method's result. It replaces an earlier one only if that was not timed, and it is."""
        self.keys.update(sweep.keys)
        known = self.results.get(sweep.name)
        if known is None or (case.timed and not known.timed):
            accuracy = float(case.ranked_hits(sweep)[case.probes.mated].mean())
            self.results[sweep.name] = _Result(accuracy, selected_ms(sweep), case.timed)


class Standing(NamedTuple):
    """A method's means over the shared cases."""

    method: str
    accuracy: float
    rank: float  # Methods that tie share the mean of their ranks.
    ms: float


class HeadToHead(NamedTuple):
    """The number of cases on which one method is ahead of another, level with it and behind it."""

    ahead: int
    level: int
    behind: int


class Standings:
    """The standings of a study's methods."""

    distinct: list[DistinctCase]
    shared: list[DistinctCase]  # The cases that have the largest set of methods that any case has.
    ranking: list[Standing]  # Those methods, by mean accuracy. It is empty unless there are several.

    def __init__(self, cases: list[Case]) -> None:
        self.distinct = _distinct_cases(cases)
        candidates = [list(case.results) for case in self.distinct if len(case.results) > 1]
        methods = max(candidates, key=lambda names: (len(names), len(self._cases_with(names))), default=[])
        self.shared = self._cases_with(methods) if methods else []
        self.ranking = sorted(
            map(self._standing, methods), key=lambda mean: (-round(mean.accuracy, 12), mean.ms)
        )

    @property
    def timed(self) -> bool:
        """Return whether every time in the ranking was measured without other jobs."""
        return all(result.timed for case in self.shared for result in case.results.values())

    @property
    def methods(self) -> list[str]:
        """Return the methods of the ranking, and after them all others."""
        everyone = (method for case in self.distinct for method in case.results)
        return list(dict.fromkeys([*(standing.method for standing in self.ranking), *everyone]))

    def head_to_head(self, a: str, b: str) -> HeadToHead:
        """Compare method `a` with method `b` on every case that both ran on."""
        signs = [
            np.sign(case.results[a].accuracy - case.results[b].accuracy) for case in self._cases_with([a, b])
        ]
        return HeadToHead(signs.count(1), signs.count(0), signs.count(-1))

    def _cases_with(self, methods: list[str]) -> list[DistinctCase]:
        return [case for case in self.distinct if case.results.keys() >= set(methods)]

    def _standing(self, method: str) -> Standing:
        rows = []
        for case in self.shared:
            result = case.results[method]
            signs = [np.sign(other.accuracy - result.accuracy) for other in case.results.values()]
            rows.append((result.accuracy, (len(signs) + 1 + sum(signs)) / 2, result.ms))
        return Standing(method, *np.mean(rows, axis=0).tolist())


def _distinct_cases(cases: list[Case]) -> list[DistinctCase]:
    """Merge the cases that repeat one another. Drop those that have no result of their own."""
    distinct: list[DistinctCase] = []
    for case in cases:
        merged = next((earlier for earlier in distinct if earlier.is_repeated_by(case)), None)
        if merged is None:
            if all(any(sweep.keys[0] in earlier.keys for earlier in distinct) for sweep in case.ranked):
                continue
            merged = DistinctCase(case, {}, set())
            distinct.append(merged)
        for sweep in case.ranked:
            merged.add(case, sweep)
    return distinct
