"""Verification metrics with their confidence intervals, from one score for each pair."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.stats.by_person import CONFIDENCE, Comparison, Estimate
from fewface.evaluation.stats.cluster_robust import ClusterRobustVariance
from fewface.evaluation.verification.pairs import VerificationPairs
from fewface.evaluation.verification.roc import Roc


class InfluenceFunction(NamedTuple):
    """A metric, with its sampling error written as a sum over the pairs. Intervals and tests need that."""

    value: float
    residuals: NDArray[np.float64]  # Each pair's contribution to the error.
    threshold_variance: float = 0  # Further variance, from the folds' disagreement about the threshold.

    def compare_with(self, other: "InfluenceFunction", cluster_robust: ClusterRobustVariance) -> Comparison:
        """Return the paired test against another method on the same pairs. Its p is not yet corrected."""
        return cluster_robust.test_difference(
            self.value - other.value,
            self.residuals - other.residuals,
            self.threshold_variance + other.threshold_variance,
        )


def has_genuine_and_impostor(scores: NDArray[np.floating], genuine: NDArray[np.bool_]) -> bool:
    """Return whether there is a genuine pair and an impostor pair with a score, as an ROC curve needs."""
    return bool(genuine.any() and (~genuine & ~np.isnan(scores)).any())


def tune_thresholds(
    pairs: VerificationPairs, scores: NDArray[np.floating]
) -> list[tuple[float, float]] | None:
    """Return, for each round of cross-validation, the best accuracy on its training pairs and its threshold.

    Return None if the training pairs of any round lack genuine or impostor pairs.
    """
    order = np.argsort(-scores, kind="stable")  # Sorting once makes the sort of each round's curve quick.
    sorted_scores, genuine = scores[order], pairs.genuine[order]
    best = []
    for _, training in pairs.cross_validation_rounds():
        training_scores, training_genuine = sorted_scores[training[order]], genuine[training[order]]
        if not has_genuine_and_impostor(training_scores, training_genuine):
            return None
        best.append(Roc.of(training_scores, training_genuine).best_accuracy_and_threshold())
    return best


@dataclass(frozen=True)
class VerificationMetrics:
    """The metrics of one method's scores on some pairs. A metric is None if the pairs cannot support it."""

    pairs: VerificationPairs
    scores: NDArray[np.float64]  # Higher means more alike. NaN means that a photo of the pair has no face.
    # Whether each pair is decided correctly at its cross-validated threshold. One without a score is not.
    correct: NDArray[np.bool_] | None
    thresholds: tuple[float, ...] = ()  # One for each round of cross-validation.

    @classmethod
    def of(cls, pairs: VerificationPairs, scores: NDArray[np.floating]) -> Self:
        """Return the metrics of some scores, deciding each pair at a threshold tuned on other folds."""
        scores = scores.astype(np.float64)
        if (tuned := tune_thresholds(pairs, scores)) is None:
            return cls(pairs, scores, None)
        thresholds = tuple(threshold for _, threshold in tuned)
        accepted = np.zeros(len(scores), bool)
        for (held_out, _), threshold in zip(pairs.cross_validation_rounds(), thresholds, strict=True):
            accepted[held_out] = scores[held_out] >= threshold
        return cls(pairs, scores, (accepted == pairs.genuine) & ~np.isnan(scores), thresholds)

    def select_pairs(self, among: NDArray[Any]) -> "VerificationMetrics":
        """Return the metrics of some pairs, by mask or by position, at the thresholds tuned on all pairs."""
        if among.dtype == bool and among.all():
            return self
        correct = None if self.correct is None else self.correct[among]
        return VerificationMetrics(
            self.pairs.select_pairs(among), self.scores[among], correct, self.thresholds
        )

    @cached_property
    def impostor(self) -> NDArray[np.bool_]:
        """Mark the impostor pairs that have a score, and so could be accepted."""
        return ~self.pairs.genuine & ~np.isnan(self.scores)

    @cached_property
    def roc(self) -> Roc | None:
        """Return the error rates at every threshold."""
        if not has_genuine_and_impostor(self.scores, self.pairs.genuine):
            return None
        return Roc.of(self.scores, self.pairs.genuine)

    def fmr(self, threshold: float, confidence: float = CONFIDENCE) -> Estimate | None:
        """Return the false-match rate: the share of impostor pairs with a score that are accepted."""
        return self._share(self.scores >= threshold, self.impostor, confidence)

    def fnmr(self, threshold: float, confidence: float = CONFIDENCE) -> Estimate | None:
        """Return the false-non-match rate: the share of genuine pairs that are rejected or have no score."""
        return self._share(~(self.scores >= threshold), self.pairs.genuine, confidence)

    def _share(self, hits: NDArray[np.bool_], among: NDArray[np.bool_], confidence: float) -> Estimate | None:
        return self.pairs.cluster_robust.share(hits, among, confidence) if among.any() else None

    def _balanced_weights(self, impostor: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return a weight for each pair, such that the genuine and the `impostor` pairs each sum to 1."""
        return np.asarray(self.pairs.genuine / self.pairs.genuine.sum() + impostor / impostor.sum())

    @cached_property
    def accuracy_influence(self) -> InfluenceFunction | None:
        """Return the `accuracy` with each pair's influence on it."""
        genuine = self.pairs.genuine
        if self.correct is None or genuine.all() or not genuine.any():
            return None
        accuracies = self.correct[genuine].mean(), self.correct[~genuine].mean()
        weights = self._balanced_weights(~genuine) / 2
        residuals = (self.correct - np.where(genuine, *accuracies)) * weights
        # Folds set each other's thresholds, so their errors are correlated where the thresholds disagree.
        share_accepting = np.mean([self.scores >= threshold for threshold in self.thresholds], axis=0)
        threshold_variance = np.sum(weights**2 * 4 * share_accepting * (1 - share_accepting))
        return InfluenceFunction(float(np.mean(accuracies)), residuals, threshold_variance)

    @cached_property
    def auc_influence(self) -> InfluenceFunction | None:
        """Return the AUC with each pair's influence on it, from DeLong's placements.

        A pair's placement is the share of the pairs of the other kind with which it is correctly ordered.
        """
        if (roc := self.roc) is None:
            return None
        index = np.minimum(np.searchsorted(-roc.threshold, -self.scores), len(roc.threshold) - 1)
        if_genuine = 1 - (roc.fmr[index] + roc.fmr[index - 1]) / 2
        if_impostor = (roc.tar[index] + roc.tar[index - 1]) / 2
        placements = np.where(self.pairs.genuine, if_genuine, if_impostor)
        return InfluenceFunction(roc.auc, (placements - roc.auc) * self._balanced_weights(self.impostor))

    @cached_property
    def accuracy(self) -> Estimate | None:
        """Return the mean of the accuracies on genuine and on impostor pairs, whatever their numbers."""
        if (influence := self.accuracy_influence) is None:
            return None
        weights = self._balanced_weights(~self.pairs.genuine) / 2
        return self.pairs.cluster_robust.estimate(influence.value, influence.residuals, weights)

    @cached_property
    def auc(self) -> Estimate | None:
        """Return the area under the ROC curve."""
        if (influence := self.auc_influence) is None:
            return None
        weights = self._balanced_weights(self.impostor)
        return self.pairs.cluster_robust.estimate(influence.value, influence.residuals, weights)

    @cached_property
    def fold_error(self) -> float | None:
        """Return the standard error of the listed folds' accuracies, which LFW's protocol asks for."""
        if not self.pairs.folds_listed:
            return None
        folds = [
            self.select_pairs(held_out).accuracy_influence
            for held_out, _ in self.pairs.cross_validation_rounds()
        ]
        values = [fold.value for fold in folds if fold]
        if len(values) < len(folds):
            return None
        return float(np.std(values, ddof=1) / math.sqrt(len(values)))

    @cached_property
    def eer(self) -> Estimate | None:
        """Return the equal error rate.

        For the interval, each error rate is shifted to its own bounds, and the crossing is found again.
        """
        if (roc := self.roc) is None:
            return None
        fmr, fnmr = self._error_rates(roc.threshold[roc.eer_index])
        genuine_ends = [roc.fmr_at_gap(end - fnmr.value) for end in (fnmr.low, fnmr.high)]
        impostor_ends = [roc.fmr_at_gap(fmr.value - end) + end - fmr.value for end in (fmr.low, fmr.high)]
        return _combine_intervals(roc.eer, genuine_ends, impostor_ends)

    def tar(self, far: float) -> Estimate | None:
        """Return the true-accept rate at a false-accept rate. Its interval includes the threshold's error."""
        if (roc := self.roc) is None or not self.pairs.supports(far):
            return None
        fmr, fnmr = self._error_rates(roc.threshold[roc.index_at_fmr(far)])
        shifted_fars = [far * fmr.value / end if end else 1 for end in (fmr.high, fmr.low)]
        impostor_ends = [float(roc.tar[roc.index_at_fmr(shifted)]) for shifted in shifted_fars]
        return _combine_intervals(1 - fnmr.value, [1 - fnmr.high, 1 - fnmr.low], impostor_ends)

    def _error_rates(self, threshold: float) -> tuple[Estimate, Estimate]:
        fmr, fnmr = self.fmr(threshold), self.fnmr(threshold)
        assert fmr and fnmr
        return fmr, fnmr


def _combine_intervals(value: float, first: list[float], second: list[float]) -> Estimate:
    """Return a share with its interval, from the [low, high] that each of two sources of error gives."""
    below = math.hypot(first[0] - value, second[0] - value)
    above = math.hypot(first[1] - value, second[1] - value)
    return Estimate(value, max(value - below, 0), min(value + above, 1))
