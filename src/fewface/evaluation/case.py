"""The results of several methods on the same probes, and the figures derived from them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation import open_set
from fewface.evaluation.probes import Probes
from fewface.evaluation.selection import best_point, held_out_choice
from fewface.evaluation.statistics import holm, interval, paired_tests
from fewface.features.base import Input

ALPHA = 0.05


@dataclass(frozen=True)
class Sweep:
    """One method's grid points, and the per-probe `results` of each."""

    name: str
    variant_of: str | None
    estimator: str
    inputs: list[Input]  # of each grid point
    code: str
    fixed: dict[str, Any]
    swept: list[dict[str, Any]]
    keys: list[str]
    results: list[dict[str, NDArray[Any]]]
    probes: Probes

    def column(self, name: str) -> NDArray[Any] | None:
        """A result for every grid point and probe, if the method gives it."""
        known = all(name in result for result in self.results)
        return np.stack([result[name] for result in self.results]) if known else None

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        """By grid point and probe. A probe in which no face was found counts as a miss."""
        return (self.column("answer") == self.probes.person) & self.probes.found

    @cached_property
    def _cost(self) -> NDArray[Any]:
        distances = self.column("n_distances")
        return np.zeros(self.correct.shape) if distances is None else distances

    @cached_property
    def best(self) -> int:
        """The best grid point on the test probes, whose accuracy is optimistic."""
        return best_point(self.correct, self._cost)

    @cached_property
    def choice(self) -> NDArray[np.int64]:
        return held_out_choice(self.correct, self._cost, self.probes.fold)

    def held_out(self, values: NDArray[Any]) -> NDArray[Any]:
        """From (grid points, probes), each probe's value at the point that was chosen on other people."""
        return values[self.choice, np.arange(len(self.choice))]

    @cached_property
    def headline(self) -> NDArray[np.bool_]:
        return self.held_out(self.correct)

    @cached_property
    def ms_per_probe(self) -> NDArray[np.float64]:
        """The method's own time, for each grid point."""
        return self._ms("seconds")

    @cached_property
    def ms_features(self) -> NDArray[np.float64]:
        return self._ms("feature_seconds")

    @cached_property
    def ms_face_finding(self) -> NDArray[np.float64]:
        return self._ms("finding_seconds")

    @property
    def ms_total(self) -> NDArray[np.float64]:
        """Features and method together."""
        return self.ms_features + self.ms_per_probe

    def _ms(self, name: str) -> NDArray[np.float64]:
        return np.array([1000 * result[name].sum() for result in self.results]) / len(self.probes.image)

    def cmc(self, n_ranks: int) -> NDArray[np.float64] | None:
        """The share of probes whose person is among the first 1, 2, ... answers."""
        if (ranks := self.column("rank")) is None:
            return None
        rank = np.where(self.probes.found, self.held_out(ranks), n_ranks + 1)[self.probes.known]
        return (rank[:, None] <= np.arange(1, n_ranks + 1)).mean(axis=0)

    def accepted(self, rate: float) -> NDArray[np.bool_] | None:
        """Which probes get a name, at thresholds set on other people for this false-positive rate."""
        if (confidence := self.column("confidence")) is None:
            return None
        passed = np.zeros(confidence.shape, bool)
        for point in np.unique(self.choice):
            passed[point] = open_set.accepted(
                np.where(self.probes.found, confidence[point], -np.inf), self.probes, rate
            )
        return self.held_out(passed)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    """How much more accurate one method is than another, and the corrected p-value."""

    difference: float
    p: float

    @property
    def sign(self) -> int:
        """1 or -1 for a significant difference, otherwise 0."""
        return int(np.sign(self.difference)) if self.p < ALPHA else 0


@dataclass(frozen=True)
class Case:
    """One dataset, protocol, gallery size and occluder."""

    dataset: str
    protocol: str
    gallery_size: int
    cover: tuple[str, float] | None
    timed: bool
    rates: list[float]
    seed: int
    roles: NDArray[np.int8]
    probes: Probes
    subsets: dict[str, NDArray[np.bool_]]  # over the probes, `all` first; none holds a stranger
    sweeps: dict[str, Sweep]

    @property
    def full_protocol(self) -> str:
        if self.cover is None:
            return self.protocol
        return f"{self.protocol}/synthetic-{self.cover[0]}-{100 * self.cover[1]:g}"

    def estimate(self, hits: NDArray[np.bool_], among: NDArray[np.bool_] | None = None) -> Estimate:
        """The share of `hits` among some probes, by default those of people in the gallery."""
        among = self.probes.known if among is None else among
        n_distinct = len(np.unique(self.probes.image[among]))
        return Estimate(
            float(hits[among].mean()), *interval(hits[among], self.probes.person[among], n_distinct)
        )

    @cached_property
    def ranking(self) -> list[Sweep]:
        """The methods, most accurate first, without those that are variants of another."""
        main = [sweep for sweep in self.sweeps.values() if sweep.variant_of not in self.sweeps]
        return sorted(main, key=lambda sweep: -sweep.headline.sum())

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Comparison]:
        """Each ranked method against each one below it, as one family of tests."""
        return self.compare_all([(a.name, b.name) for a, b in combinations(self.ranking, 2)])

    @cached_property
    def ablations(self) -> dict[tuple[str, str], Comparison]:
        """Each variant against its base, as one family of tests."""
        variants = self.sweeps.values()
        return self.compare_all([(s.name, s.variant_of) for s in variants if s.variant_of in self.sweeps])

    def compare(self, a: str, b: str) -> Comparison:
        """The test of `a` against `b`, from whichever family holds it."""
        tests = self.pairs | self.ablations
        return tests[a, b] if (a, b) in tests else Comparison(-tests[b, a].difference, tests[b, a].p)

    def compare_all(self, pairs: list[tuple[str, Any]]) -> dict[tuple[str, str], Comparison]:
        differences = [self.sweeps[a].headline.astype(float) - self.sweeps[b].headline for a, b in pairs]
        return dict(zip(pairs, self.test(differences), strict=True))

    def test(self, differences: list[NDArray[np.float64]]) -> list[Comparison]:
        """Test per-probe differences against zero, corrected as one family."""
        if not differences:
            return []
        known = np.array(differences)[:, self.probes.known]
        p_values = holm(paired_tests(known, self.probes.person[self.probes.known], self.seed))
        return [Comparison(float(d), float(p)) for d, p in zip(known.mean(axis=1), p_values, strict=True)]
