"""The results of several methods on the same probes, and the figures derived from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification import open_set
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.stats.by_person import Comparison, Estimate, holm, interval, paired_tests
from fewface.evaluation.stats.cross_validation import best_point, held_out_choice
from fewface.features.base import Input


@dataclass(frozen=True)
class Grid:
    """One method's grid points, and the `results` of each."""

    name: str
    variant_of: str | None
    estimator: str
    inputs: list[Input]  # of each grid point
    code: str
    fixed: dict[str, Any]
    swept: list[dict[str, Any]]
    keys: list[str]
    results: list[dict[str, NDArray[Any]]]

    def ms(self, name: str, n: int) -> NDArray[np.float64]:
        """For each grid point, the seconds of this name that `n` things took, in ms for one."""
        return np.array([1000 * result[name].sum() for result in self.results]) / n


@dataclass(frozen=True)
class Sweep(Grid):
    """Results for each probe. With a false-positive `rate`, one gets a name only above its threshold."""

    probes: Probes
    rate: float | None = None

    def at(self, rate: float | None) -> "Sweep":
        """The same results at another false-positive rate. Settings are chosen anew."""
        return self if rate == self.rate else replace(self, rate=rate)

    def only(self, points: list[int]) -> "Sweep":
        lists = ("inputs", "swept", "keys", "results")
        kept: dict[str, Any] = {name: [getattr(self, name)[i] for i in points] for name in lists}
        return replace(self, **kept)

    @cached_property
    def closed(self) -> "Sweep":
        """The same results when every probe gets a name."""
        return self.at(None)

    def column(self, name: str) -> NDArray[Any] | None:
        """A result for every grid point and probe, if the method gives it."""
        known = all(name in result for result in self.results)
        return np.stack([result[name] for result in self.results]) if known else None

    @property
    def has_confidence(self) -> bool:
        return all("confidence" in result for result in self.results)

    @property
    def keeps_rate(self) -> bool:
        """Without a confidence, a method cannot turn strangers away except by naming nobody."""
        return self.rate is None or self.has_confidence

    @cached_property
    def _right(self) -> NDArray[np.bool_]:
        return (self.column("answer") == self.probes.person) & self.probes.known

    @cached_property
    def _named_without(self) -> dict[int, NDArray[np.bool_]]:
        """Who gets a name, by the fold that has no part in the thresholds."""
        if self.rate is not None and (confidence := self.column("confidence")) is not None:
            return open_set.accepted(confidence, self.probes, self.rate)
        named = np.broadcast_to(self.probes.found & self.keeps_rate, self._right.shape)
        return dict.fromkeys(np.unique(self.probes.fold).tolist(), named)

    @cached_property
    def named(self) -> NDArray[np.bool_]:
        """By grid point and probe: a face was found, and passes a threshold that was set on other people."""
        return np.any([own & (self.probes.fold == fold) for fold, own in self._named_without.items()], axis=0)

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        """By grid point and probe: it is named, and rightly."""
        return self.named & self._right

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
        if not self.keeps_rate:
            return self.closed.choice
        correct = {fold: named & self._right for fold, named in self._named_without.items()}
        return held_out_choice(correct, self._cost, self.probes.fold)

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

    @cached_property
    def ms_decoding(self) -> NDArray[np.float64]:
        return self._ms("decoding_seconds")

    @property
    def ms_total(self) -> NDArray[np.float64]:
        """Features and method together."""
        return self.ms_features + self.ms_per_probe

    def _ms(self, name: str) -> NDArray[np.float64]:
        return self.ms(name, len(self.probes.image))

    def cmc(self, n_ranks: int) -> NDArray[np.float64] | None:
        """The share of probes whose person is among the first 1, 2, ... answers."""
        if (ranks := self.column("rank")) is None:
            return None
        rank = np.where(self.probes.found, self.closed.held_out(ranks), n_ranks + 1)[self.probes.known]
        return (rank[:, None] <= np.arange(1, n_ranks + 1)).mean(axis=0)


class Deployment(NamedTuple):
    """What galleries gave that were enrolled on a case's splits, each at its own threshold."""

    point: int  # The method's selected grid point.
    answer: NDArray[np.int64]  # The person whom each probe was identified as, or -1 if it was rejected.
    thresholds: NDArray[np.float64]  # One for each repeat. It is infinite if that gallery could set none.


def with_cover(protocol: str, cover: tuple[str, float] | None) -> str:
    return f"{protocol}/synthetic-{cover[0]}-{100 * cover[1]:g}" if cover else protocol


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
    crowd: int | None = None  # the people in each gallery, where the protocol states it
    deployed: dict[str, Deployment] = field(default_factory=dict)  # by method
    prefers_deployed: bool = False  # whether to rank by those, where every method has one

    def __post_init__(self) -> None:
        rate = None if self.lacks_strangers else self.rate
        object.__setattr__(self, "sweeps", {name: sweep.at(rate) for name, sweep in self.sweeps.items()})

    @property
    def rate(self) -> float | None:
        """The stated false-positive rate, wherever there are strangers."""
        return [*self.rates, open_set.DEFAULT_RATE][0] if self.probes.stranger.any() else None

    @cached_property
    def lacks_strangers(self) -> bool:
        """Whether they are too few for the stated rate. The sweeps are then closed-set, and no headline."""
        return self.rate is not None and not open_set.supports(self.probes, self.rate)

    def accuracy(
        self, sweep: Sweep, point: int | None = None, among: NDArray[np.bool_] | None = None
    ) -> Estimate | None:
        """The share named rightly at the stated rate, at a grid point or held out. None if none can tell."""
        if self.lacks_strangers or not sweep.keeps_rate:
            return None
        return self.estimate(sweep.headline if point is None else sweep.correct[point], among)

    def strangers_named(self, sweep: Sweep, point: int | None = None) -> float | None:
        """The false-positive rate that was measured beside `accuracy`."""
        if sweep.rate is None or not sweep.keeps_rate:
            return None
        named = sweep.held_out(sweep.named) if point is None else sweep.named[point]
        return float(named[self.probes.impostor].mean())

    def deployed_hits(self, method: str) -> NDArray[np.bool_]:
        """Mark the probes that a method's gallery identified correctly."""
        return (self.deployed[method].answer == self.probes.person) & self.probes.known

    def deployed_fpir(self, method: str) -> float:
        """Return the share of impostors' probes that a method's gallery accepted."""
        return float((self.deployed[method].answer >= 0)[self.probes.impostor].mean())

    @property
    def ranks_deployed(self) -> bool:
        """Return whether the methods are ranked by their galleries' TPIR, and not by accuracy."""
        able = {name for name, sweep in self.sweeps.items() if sweep.keeps_rate}
        return (
            self.prefers_deployed and not self.lacks_strangers and bool(able) and able <= self.deployed.keys()
        )

    def ranked_hits(self, sweep: Sweep) -> NDArray[np.bool_]:
        """Mark the probes that count as correct in the ranking."""
        return self.deployed_hits(sweep.name) if self.ranks_deployed and sweep.keeps_rate else sweep.headline

    @property
    def full_protocol(self) -> str:
        return with_cover(self.protocol + f"/{self.crowd}-people" * bool(self.crowd), self.cover)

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
        return sorted(main, key=lambda sweep: (not sweep.keeps_rate, -self.ranked_hits(sweep).sum()))

    @property
    def ranked(self) -> list[Sweep]:
        """The `ranking` without those at its end that cannot keep the rate."""
        return [sweep for sweep in self.ranking if sweep.keeps_rate]

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Comparison]:
        """Each ranked method against each one below it, as one family of tests."""
        return self.compare_all([(a.name, b.name) for a, b in combinations(self.ranked, 2)])

    @cached_property
    def ablations(self) -> dict[tuple[str, str], Comparison]:
        """Each variant against its base, as one family of tests."""
        able = {name: sweep for name, sweep in self.sweeps.items() if sweep.keeps_rate}
        return self.compare_all([(name, s.variant_of) for name, s in able.items() if s.variant_of in able])

    def compare(self, a: str, b: str) -> Comparison:
        """The test of `a` against `b`, from whichever family holds it."""
        tests = self.pairs | self.ablations
        return tests[a, b] if (a, b) in tests else Comparison(-tests[b, a].difference, tests[b, a].p)

    def compare_all(self, pairs: list[tuple[str, Any]]) -> dict[tuple[str, str], Comparison]:
        hits = {name: self.ranked_hits(sweep) for name, sweep in self.sweeps.items()}
        differences = [hits[a].astype(float) - hits[b] for a, b in pairs]
        return dict(zip(pairs, self.test(differences), strict=True))

    def test(self, differences: list[NDArray[np.float64]]) -> list[Comparison]:
        """Test per-probe differences against zero, corrected as one family."""
        if not differences:
            return []
        known = np.array(differences)[:, self.probes.known]
        p_values = holm(paired_tests(known, self.probes.person[self.probes.known], self.seed))
        return [Comparison(float(d), float(p)) for d, p in zip(known.mean(axis=1), p_values, strict=True)]
