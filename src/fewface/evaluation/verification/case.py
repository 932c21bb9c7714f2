"""The scores of several methods on the same pairs, and the rankings and tests derived from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import GridResults, protocol_with_occlusion
from fewface.evaluation.stats.by_person import Comparison, Estimate, accuracy_interval, correct_family
from fewface.evaluation.verification.metrics import InfluenceFunction, VerificationMetrics, tune_thresholds
from fewface.evaluation.verification.pairs import VerificationPairs
from fewface.imaging.occlusion import OcclusionLevel

DEFAULT_FARS = (0.1, 0.01, 0.001, 0.0001, 0.00001, 0.000001)  # For a protocol that states none.
PairedTests = dict[tuple[str, str], Comparison]


@dataclass(frozen=True)
class PairSweep(GridResults):
    """One method's verification results. Each grid point's result has a "score" for every pair."""

    pairs: VerificationPairs
    # Score files may differ in their pairs. These numbers are equal across files for the same pair.
    pair_ids: NDArray[np.int64] | None = None
    # The probe of each pair, for a score file that compares every probe with a whole gallery.
    probe_ids: NDArray[np.int64] | None = None

    @cached_property
    def rank_1(self) -> Estimate | None:
        """Return the rank-1 accuracy on enrolled people's probes, or None without `probe_ids`.

        A tie is a miss.
        """
        if self.probe_ids is None:
            return None
        pairs = self.pairs
        scores = np.nan_to_num(self.cross_validated_metrics.scores, nan=-np.inf)
        _, first_pair, probe = np.unique(self.probe_ids, return_index=True, return_inverse=True)
        best = np.full((2, len(first_pair)), -np.inf)
        np.maximum.at(best, (pairs.genuine.astype(int), probe), scores)
        best_impostor, best_genuine = best
        mated = np.bincount(probe, pairs.genuine) > 0
        hits = (best_genuine > best_impostor)[mated]
        photos = pairs.photos[first_pair[mated], 1]
        people = pairs.people[first_pair[mated], 1]
        return Estimate(float(hits.mean()), *accuracy_interval(hits, people, len(np.unique(photos))))

    def metrics_at(self, point: int) -> VerificationMetrics:
        """Return the metrics of one grid point."""
        if len(self.results) == 1:
            return self.cross_validated_metrics  # It is the same, and cached.
        return VerificationMetrics.of(self.pairs, self.results[point]["score"])

    @cached_property
    def cross_validated_points(self) -> list[int]:
        """Return, for each round of cross-validation, the grid point that is best on its training pairs.

        If the pairs are too few to cross-validate, every round gets the first point.
        """
        if len(self.swept) > 1:
            tuned = [tune_thresholds(self.pairs, result["score"]) for result in self.results]
            if None not in tuned:
                accuracies = np.array(tuned)[..., 0]  # The shape is (grid points, rounds).
                return list(accuracies.argmax(axis=0).tolist())
        return [0 for _ in self.pairs.cross_validation_rounds()]

    @cached_property
    def cross_validated_metrics(self) -> VerificationMetrics:
        """Return the metrics with each pair scored at its cross-validated grid point.

        If the rounds choose different points, each round's scores are standardized by its training pairs'
        impostor scores, which puts them on one scale.
        """
        if len(set(self.cross_validated_points)) == 1:
            return VerificationMetrics.of(self.pairs, self.results[self.cross_validated_points[0]]["score"])
        scores = np.empty(len(self.pairs.genuine))
        rounds = self.pairs.cross_validation_rounds()
        for (held_out, training), point in zip(rounds, self.cross_validated_points, strict=True):
            raw = self.results[point]["score"].astype(np.float64)
            scores[held_out] = standardize_scores(raw[held_out], raw[training & ~self.pairs.genuine])
        return VerificationMetrics.of(self.pairs, scores)

    def ms_per_pair(self, point: int | None = None) -> float | None:
        """Return the ms per pair for the probe's features and its score, or None for a score file.

        Without a grid `point`, it is the mean over the cross-validated points.
        """
        if "seconds" not in self.results[0]:
            return None
        n_pairs = len(self.pairs.genuine)
        ms = self.ms_per_item("seconds", n_pairs) + self.ms_per_item("feature_seconds", n_pairs)
        return float(ms[self.cross_validated_points if point is None else point].mean())


def standardize_scores(
    scores: NDArray[np.float64], impostor_scores: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return scores as standard deviations above the mean of some impostor scores, ignoring NaN in those."""
    return np.asarray((scores - np.nanmean(impostor_scores)) / (np.nanstd(impostor_scores) or 1))


@dataclass(frozen=True)
class PairCase:
    """All methods' verification results for one dataset, protocol and occlusion, or from some score files.

    Only methods from score files can differ in their pairs.
    """

    dataset: str
    protocol: str
    sweeps: dict[str, PairSweep]  # By method.
    stated_fars: list[float]  # The false-accept rates that the user asks for, if any.
    occlusion: OcclusionLevel | None = None
    # The number of people who are enrolled beside a pair's first photo. It is None for score files.
    background_people: int | None = None
    timed: bool = False  # Whether each sweep ran alone, so that times can be compared.
    official: bool = False  # Whether the pairs are a benchmark's complete official list.

    @property
    def full_protocol(self) -> str:
        """Return the protocol's name, extended by any occlusion."""
        return protocol_with_occlusion(self.protocol, self.occlusion)

    @property
    def reported_fars(self) -> list[float]:
        """Return the false-accept rates to report: the stated or default ones that the pairs support."""
        wanted = dict.fromkeys(self.stated_fars or DEFAULT_FARS)
        return [far for far in wanted if any(sweep.pairs.supports(far) for sweep in self.sweeps.values())]

    @cached_property
    def ranking(self) -> list[PairSweep]:
        """Return the methods, the most accurate first. AUC decides where accuracies are equal or missing."""

        def merit(sweep: PairSweep) -> list[float]:
            estimates = sweep.cross_validated_metrics.accuracy, sweep.cross_validated_metrics.auc
            return [round(estimate.value, 12) if estimate else 0 for estimate in estimates]

        return sorted(self.sweeps.values(), key=merit, reverse=True)

    @cached_property
    def metrics_on_shared_pairs(
        self,
    ) -> dict[tuple[str, str], tuple[VerificationMetrics, VerificationMetrics]]:
        """Return the metrics of every two methods, the higher ranked first, on the pairs that they share.

        Two methods that share no pair are left out.
        """
        metrics = {}
        for a, b in combinations(self.ranking, 2):
            if a.pair_ids is None or b.pair_ids is None or np.array_equal(a.pair_ids, b.pair_ids):
                metrics[a.name, b.name] = a.cross_validated_metrics, b.cross_validated_metrics
                continue
            _, in_a, in_b = np.intersect1d(a.pair_ids, b.pair_ids, assume_unique=True, return_indices=True)
            if len(in_a):
                metrics[a.name, b.name] = (
                    a.cross_validated_metrics.select_pairs(in_a),
                    b.cross_validated_metrics.select_pairs(in_b),
                )
        return metrics

    @cached_property
    def same_pairs(self) -> bool:
        """Return whether all methods scored exactly the same pairs."""
        sizes = {len(sweep.pairs.photos) for sweep in self.sweeps.values()}
        sizes |= {len(shared.scores) for shared, _ in self.metrics_on_shared_pairs.values()}
        return len(sizes) == 1 and len(self.metrics_on_shared_pairs) == math.comb(len(self.sweeps), 2)

    @cached_property
    def accuracy_tests(self) -> PairedTests:
        """Return the test of each method's accuracy against that of each method below it."""
        return self._paired_tests(lambda metrics: metrics.accuracy_influence)

    @cached_property
    def auc_tests(self) -> PairedTests:
        """Return the test of each method's AUC against that of each method below it."""
        return self._paired_tests(lambda metrics: metrics.auc_influence)

    def _paired_tests(
        self, influence_of: Callable[[VerificationMetrics], InfluenceFunction | None]
    ) -> PairedTests:
        """Test one metric for every two methods that share pairs, corrected as one family."""
        tests = {}
        for names, (higher, lower) in self.metrics_on_shared_pairs.items():
            a, b = influence_of(higher), influence_of(lower)
            if a and b:
                tests[names] = a.compare_with(b, higher.pairs.cluster_robust)
        return dict(zip(tests, correct_family(list(tests.values())), strict=True))
