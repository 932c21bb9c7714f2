"""The results of several methods on the same probes, and the metrics and tests derived from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification import open_set
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.stats.by_person import (
    Comparison,
    Estimate,
    accuracy_interval,
    correct_family,
    sign_flip_tests,
)
from fewface.evaluation.stats.cross_validation import best_point, cross_validate_points
from fewface.features.base import Input
from fewface.imaging.occlusion import OcclusionLevel


@dataclass(frozen=True)
class GridResults:
    """One method's stored results on one case. Each list has an entry for each grid point."""

    name: str  # The method's name in the params file.
    variant_of: str | None  # The method that this one is an ablation of.
    estimator: str  # The estimator, as the params file names it.
    inputs: list[Input]
    code: str  # A digest of the code that computed the results.
    fixed: dict[str, Any]  # The hyperparameters that all grid points share.
    swept: list[dict[str, Any]]  # The hyperparameters that vary.
    keys: list[str]  # The results' keys in the cache.
    results: list[dict[str, NDArray[Any]]]  # Named arrays, such as "answer", "confidence" and "seconds".

    def ms_per_item(self, timing: str, n_items: int) -> NDArray[np.float64]:
        """Return each grid point's ms per probe or pair, from its array of seconds named `timing`."""
        return np.array([1000 * result[timing].sum() for result in self.results]) / n_items


@dataclass(frozen=True)
class Sweep(GridResults):
    """One method's identification results, for every grid point and probe.

    With a `target_fpir`, a probe is accepted only if its confidence exceeds a threshold. With None the sweep
    is closed-set, and every probe with a face is accepted.
    """

    probes: Probes
    target_fpir: float | None = None

    def at_fpir(self, fpir: float | None) -> "Sweep":
        """Return the same results at another FPIR, for which the settings are cross-validated again."""
        return self if fpir == self.target_fpir else replace(self, target_fpir=fpir)

    def select_points(self, points: list[int]) -> "Sweep":
        """Return the sweep of some of the grid points."""
        return replace(
            self,
            inputs=[self.inputs[i] for i in points],
            swept=[self.swept[i] for i in points],
            keys=[self.keys[i] for i in points],
            results=[self.results[i] for i in points],
        )

    @cached_property
    def closed_set(self) -> "Sweep":
        """Return the same results without a threshold."""
        return self.at_fpir(None)

    def column(self, name: str) -> NDArray[Any] | None:
        """Return the result of this name as (grid points, probes), or None if the method does not give it."""
        if not all(name in result for result in self.results):
            return None
        return np.stack([result[name] for result in self.results])

    @property
    def has_confidence(self) -> bool:
        """Return whether the method gives a score with each answer, to which a threshold can be applied."""
        return all("confidence" in result for result in self.results)

    @property
    def can_meet_fpir(self) -> bool:
        """Return whether the method can meet the target FPIR, if there is one.

        A method without a confidence could meet it only by rejecting every probe.
        """
        return self.target_fpir is None or self.has_confidence

    @cached_property
    def _best_match_is_correct(self) -> NDArray[np.bool_]:
        return (self.column("answer") == self.probes.person) & self.probes.mated

    @cached_property
    def _accepted_by_fold(self) -> dict[int, NDArray[np.bool_]]:
        """For each fold, mark the (grid points, probes) that pass thresholds set without that fold."""
        if self.target_fpir is not None and (confidence := self.column("confidence")) is not None:
            return open_set.accepted_by_fold(confidence, self.probes, self.target_fpir)
        accepted = np.broadcast_to(
            self.probes.has_face & self.can_meet_fpir, self._best_match_is_correct.shape
        )
        return dict.fromkeys(np.unique(self.probes.fold).tolist(), accepted)

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        """Mark the (grid points, probes) that have a face and pass a threshold set on other people."""
        folds = self._accepted_by_fold.items()
        return np.any([accepted & (self.probes.fold == fold) for fold, accepted in folds], axis=0)

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        """Mark the (grid points, probes) that are accepted and identified correctly."""
        return self.accepted & self._best_match_is_correct

    @cached_property
    def _n_distances(self) -> NDArray[Any]:
        """Return the cost that breaks ties between grid points. It is 0 for a method that does not search."""
        n_distances = self.column("n_distances")
        return np.zeros(self.correct.shape) if n_distances is None else n_distances

    @cached_property
    def best_test_point(self) -> int:
        """Return the grid point that is best on the test set. Its accuracy is biased upwards."""
        return best_point(self.correct, self._n_distances)

    @cached_property
    def cross_validated_points(self) -> NDArray[np.int64]:
        """Return, for each probe, the grid point that does best on the people of the other folds."""
        if not self.can_meet_fpir:
            return self.closed_set.cross_validated_points
        correct_by_fold = {
            fold: accepted & self._best_match_is_correct for fold, accepted in self._accepted_by_fold.items()
        }
        return cross_validate_points(correct_by_fold, self._n_distances, self.probes.fold)

    def at_cross_validated_points(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return each probe's value at its cross-validated grid point. `values` is (grid points, probes)."""
        return values[self.cross_validated_points, np.arange(len(self.cross_validated_points))]

    @cached_property
    def cross_validated_hits(self) -> NDArray[np.bool_]:
        """Mark the probes that are identified correctly at their cross-validated grid points."""
        return self.at_cross_validated_points(self.correct)

    @cached_property
    def ms_per_probe(self) -> NDArray[np.float64]:
        """Return each grid point's ms per probe for the method alone."""
        return self._ms_per_probe_of("seconds")

    @cached_property
    def ms_features(self) -> NDArray[np.float64]:
        """Return each grid point's ms per probe for computing the feature vector."""
        return self._ms_per_probe_of("feature_seconds")

    @cached_property
    def ms_face_finding(self) -> NDArray[np.float64]:
        """Return each grid point's ms per probe for finding the face."""
        return self._ms_per_probe_of("finding_seconds")

    @cached_property
    def ms_decoding(self) -> NDArray[np.float64]:
        """Return each grid point's ms per probe for decoding the photo."""
        return self._ms_per_probe_of("decoding_seconds")

    @property
    def ms_total(self) -> NDArray[np.float64]:
        """Return each grid point's ms per probe for the features and the method together."""
        return self.ms_features + self.ms_per_probe

    def _ms_per_probe_of(self, timing: str) -> NDArray[np.float64]:
        return self.ms_per_item(timing, len(self.probes.image))

    def cmc(self, n_ranks: int) -> NDArray[np.float64] | None:
        """Return the closed-set CMC at ranks 1 to `n_ranks`, or None if the method does not score everyone.

        It is at the cross-validated grid points. A probe without a face is a miss at every rank.
        """
        if (ranks := self.column("rank")) is None:
            return None
        rank = np.where(self.probes.has_face, self.closed_set.at_cross_validated_points(ranks), n_ranks + 1)[
            self.probes.mated
        ]
        return (rank[:, None] <= np.arange(1, n_ranks + 1)).mean(axis=0)


class Deployment(NamedTuple):
    """The answers of real galleries, one enrolled on each of a case's splits, at their own thresholds."""

    point: int  # The method's selected grid point.
    answer: NDArray[np.int64]  # The person whom each probe was identified as, or -1 if it was rejected.
    thresholds: NDArray[np.float64]  # One for each repeat. It is infinite if that gallery could set none.


def protocol_with_occlusion(protocol: str, occlusion: OcclusionLevel | None) -> str:
    """Return a protocol's name, extended by any occlusion as in ``one-photo/synthetic-scarf-30``."""
    return f"{protocol}/synthetic-{occlusion.name}" if occlusion else protocol


@dataclass(frozen=True)
class Case:
    """All methods' identification results for one dataset, protocol, gallery size and occlusion.

    The gallery size is the number of photos per person.
    """

    dataset: str
    protocol: str
    gallery_size: int  # Photos per person.
    occlusion: OcclusionLevel | None
    timed: bool  # Whether each sweep ran alone, so that times can be compared.
    stated_fpirs: list[float]  # The protocol's `false_positive_rates`, if it states any.
    seed: int
    roles: NDArray[np.int8]  # The `Role` of every photo, as (splits, photos).
    probes: Probes
    subsets: dict[str, NDArray[np.bool_]]  # Masks over the probes, with "all" first. None holds a stranger.
    sweeps: dict[str, Sweep]  # By method.
    gallery_people: int | None = None  # The number of people in each gallery, if the protocol states it.
    deployed: dict[str, Deployment] = field(default_factory=dict)  # By method.
    prefers_deployed: bool = False  # Whether the params file asks for a ranking by deployed TPIR.

    def __post_init__(self) -> None:
        fpir = None if self.lacks_strangers else self.target_fpir
        object.__setattr__(self, "sweeps", {name: sweep.at_fpir(fpir) for name, sweep in self.sweeps.items()})

    @property
    def target_fpir(self) -> float | None:
        """Return the FPIR at which accuracy is reported, or None if no probe is a stranger's."""
        if not self.probes.stranger.any():
            return None
        return self.stated_fpirs[0] if self.stated_fpirs else open_set.DEFAULT_FPIR

    @cached_property
    def lacks_strangers(self) -> bool:
        """Return whether there are strangers, but too few to set thresholds for the target FPIR.

        The sweeps are then closed-set, and `accuracy` gives None.
        """
        return self.target_fpir is not None and not open_set.has_enough_strangers(
            self.probes, self.target_fpir
        )

    def accuracy(
        self, sweep: Sweep, point: int | None = None, among: NDArray[np.bool_] | None = None
    ) -> Estimate | None:
        """Return the TPIR at the target FPIR or, without strangers, the rank-1 accuracy.

        It is cross-validated unless a grid `point` is given, and `among` limits it to some probes. It is None
        if the strangers are too few, or if the method cannot meet the FPIR.
        """
        if self.lacks_strangers or not sweep.can_meet_fpir:
            return None
        return self.estimate(sweep.cross_validated_hits if point is None else sweep.correct[point], among)

    def measured_fpir(self, sweep: Sweep, point: int | None = None) -> float | None:
        """Return the FPIR that was measured at the thresholds of `accuracy`, or None if there are none."""
        if sweep.target_fpir is None or not sweep.can_meet_fpir:
            return None
        accepted = sweep.at_cross_validated_points(sweep.accepted) if point is None else sweep.accepted[point]
        return float(accepted[self.probes.stranger_with_face].mean())

    def deployed_hits(self, method: str) -> NDArray[np.bool_]:
        """Mark the probes that a method's gallery identified correctly."""
        return (self.deployed[method].answer == self.probes.person) & self.probes.mated

    def deployed_fpir(self, method: str) -> float:
        """Return the share of strangers' probes with a face that a method's gallery accepted."""
        return float((self.deployed[method].answer >= 0)[self.probes.stranger_with_face].mean())

    @property
    def ranks_by_deployed_tpir(self) -> bool:
        """Return whether the methods are ranked by deployed TPIR, and not by cross-validated accuracy."""
        if not self.prefers_deployed or self.lacks_strangers:
            return False
        methods = self._comparable_sweeps.keys()
        return bool(methods) and methods <= self.deployed.keys()

    @property
    def _comparable_sweeps(self) -> dict[str, Sweep]:
        """Return the sweeps of the methods that can meet the target FPIR."""
        return {name: sweep for name, sweep in self.sweeps.items() if sweep.can_meet_fpir}

    def ranked_hits(self, sweep: Sweep) -> NDArray[np.bool_]:
        """Mark the probes that count as correct in the ranking."""
        return (
            self.deployed_hits(sweep.name)
            if self.ranks_by_deployed_tpir and sweep.can_meet_fpir
            else sweep.cross_validated_hits
        )

    @property
    def full_protocol(self) -> str:
        """Return the protocol's name, extended by any stated number of people and any occlusion."""
        protocol = f"{self.protocol}/{self.gallery_people}-people" if self.gallery_people else self.protocol
        return protocol_with_occlusion(protocol, self.occlusion)

    def estimate(self, hits: NDArray[np.bool_], among: NDArray[np.bool_] | None = None) -> Estimate:
        """Return the share of `hits` with its interval, among some probes: by default, enrolled people's."""
        among = self.probes.mated if among is None else among
        n_distinct = len(np.unique(self.probes.image[among]))
        low, high = accuracy_interval(hits[among], self.probes.person[among], n_distinct)
        return Estimate(float(hits[among].mean()), low, high)

    @cached_property
    def ranking(self) -> list[Sweep]:
        """Return the methods that are no variant of another, the most accurate first.

        Those that cannot meet the target FPIR come last.
        """
        main = [sweep for sweep in self.sweeps.values() if sweep.variant_of not in self.sweeps]
        return sorted(main, key=lambda sweep: (not sweep.can_meet_fpir, -self.ranked_hits(sweep).sum()))

    @property
    def ranked(self) -> list[Sweep]:
        """Return the `ranking` without the methods that cannot meet the target FPIR."""
        return [sweep for sweep in self.ranking if sweep.can_meet_fpir]

    @cached_property
    def ranking_tests(self) -> dict[tuple[str, str], Comparison]:
        """Return the test of each ranked method against each one below it, corrected as one family."""
        return self._compare_all([(a.name, b.name) for a, b in combinations(self.ranked, 2)])

    @cached_property
    def ablation_tests(self) -> dict[tuple[str, str], Comparison]:
        """Return the test of each variant against the method that it varies, corrected as one family."""
        sweeps = self._comparable_sweeps
        return self._compare_all(
            [(name, sweep.variant_of) for name, sweep in sweeps.items() if sweep.variant_of in sweeps]
        )

    def compare(self, a: str, b: str) -> Comparison:
        """Return the test of method `a` against method `b`, from whichever family of tests holds it."""
        tests = self.ranking_tests | self.ablation_tests
        if (a, b) in tests:
            return tests[a, b]
        return tests[b, a].swapped()

    @property
    def ranking_with_variants(self) -> list[Sweep]:
        """Return the methods of the `ranking`, and after them all that it leaves out."""
        return list({sweep.name: sweep for sweep in [*self.ranking, *self.sweeps.values()]}.values())

    def _compare_all(self, method_pairs: list[tuple[str, Any]]) -> dict[tuple[str, str], Comparison]:
        hits = {name: self.ranked_hits(sweep) for name, sweep in self.sweeps.items()}
        differences = [hits[a].astype(float) - hits[b] for a, b in method_pairs]
        return dict(zip(method_pairs, self.test_differences(differences), strict=True))

    def test_differences(self, differences: list[NDArray[np.float64]]) -> list[Comparison]:
        """Test each array of per-probe differences against zero, corrected as one family.

        Strangers' probes are left out.
        """
        if not differences:
            return []
        mated = np.array(differences)[:, self.probes.mated]
        return correct_family(sign_flip_tests(mated, self.probes.person[self.probes.mated], self.seed))
