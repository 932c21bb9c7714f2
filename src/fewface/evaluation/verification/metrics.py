"""The figures of verification, from one score for each pair."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.stats.by_person import CONFIDENCE, Comparison, Estimate
from fewface.evaluation.stats.cluster_robust import Dyads
from fewface.evaluation.verification.pairs import Trials
from fewface.evaluation.verification.roc import Roc


class Linear(NamedTuple):
    """A figure, and each pair's share of its error. Two on the same pairs can be compared."""

    value: float
    residuals: NDArray[np.float64]
    unsettled: float = 0  # a further variance, which comes from the folds' thresholds

    def against(self, other: "Linear", dyads: Dyads) -> Comparison:
        """The paired test, with a p that is not yet corrected."""
        gap, residuals = self.value - other.value, self.residuals - other.residuals
        return Comparison(gap, dyads.test(gap, residuals, self.unsettled + other.unsettled))


def has_both_kinds(scores: NDArray[np.floating], genuine: NDArray[np.bool_]) -> bool:
    return bool(genuine.any() and (~genuine & ~np.isnan(scores)).any())


def tuned(trials: Trials, scores: NDArray[np.floating]) -> list[tuple[float, float]] | None:
    """For each round the best accuracy on the other folds, and its threshold. None if they are too small."""
    order = np.argsort(-scores, kind="stable")  # once, as sorted scores sort quickly
    ranked, genuine, found = scores[order], trials.genuine[order], []
    for _, others in trials.rounds():
        own = ranked[others[order]], genuine[others[order]]
        if not has_both_kinds(*own):
            return None
        found.append(Roc.of(*own).best())
    return found


@dataclass(frozen=True)
class Scored:
    """Higher `scores` are more alike, and NaN is a pair that lacks a face. What they cannot tell is None."""

    trials: Trials
    scores: NDArray[np.float64]
    correct: NDArray[np.bool_] | None  # at a threshold from other folds. Without a score a pair is wrong
    thresholds: tuple[float, ...] = ()  # of all the folds

    @classmethod
    def of(cls, trials: Trials, scores: NDArray[np.floating]) -> Self:
        scores = scores.astype(np.float64)
        if (thresholds := tuned(trials, scores)) is None:
            return cls(trials, scores, None)
        accepted = np.zeros(len(scores), bool)
        for (held, _), (_, threshold) in zip(trials.rounds(), thresholds, strict=True):
            accepted[held] = scores[held] >= threshold
        return cls(
            trials, scores, (accepted == trials.genuine) & ~np.isnan(scores), tuple(t for _, t in thresholds)
        )

    def only(self, among: NDArray[Any]) -> "Scored":
        """Some of the pairs, by a mask or by position, at the thresholds that were set on all."""
        if among.dtype == bool and among.all():
            return self
        correct = None if self.correct is None else self.correct[among]
        return Scored(self.trials.only(among), self.scores[among], correct, self.thresholds)

    @cached_property
    def impostor(self) -> NDArray[np.bool_]:
        """The pairs of two people that could be accepted."""
        return ~self.trials.genuine & ~np.isnan(self.scores)

    @cached_property
    def roc(self) -> Roc | None:
        own = self.scores, self.trials.genuine
        return Roc.of(*own) if has_both_kinds(*own) else None

    def fmr(self, threshold: float, confidence: float = CONFIDENCE) -> Estimate | None:
        return self._share(self.scores >= threshold, self.impostor, confidence)

    def fnmr(self, threshold: float, confidence: float = CONFIDENCE) -> Estimate | None:
        return self._share(~(self.scores >= threshold), self.trials.genuine, confidence)

    def _share(self, hits: NDArray[np.bool_], among: NDArray[np.bool_], confidence: float) -> Estimate | None:
        return self.trials.dyads.share(hits, among, confidence) if among.any() else None

    def _weights(self, impostor: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Each kind of pair weighs 1 in all."""
        return np.asarray(self.trials.genuine / self.trials.genuine.sum() + impostor / impostor.sum())

    @cached_property
    def linear_accuracy(self) -> Linear | None:
        """The mean of the two kinds' accuracies, so that their numbers do not matter."""
        genuine = self.trials.genuine
        if self.correct is None or genuine.all() or not genuine.any():
            return None
        means = self.correct[genuine].mean(), self.correct[~genuine].mean()
        weights = self._weights(~genuine) / 2
        # Folds set each other's thresholds, so their errors go together where the thresholds disagree.
        disputed = np.mean([self.scores >= threshold for threshold in self.thresholds], axis=0)
        unsettled = np.sum(weights**2 * 4 * disputed * (1 - disputed))
        return Linear(float(np.mean(means)), (self.correct - np.where(genuine, *means)) * weights, unsettled)

    @cached_property
    def linear_auc(self) -> Linear | None:
        """By DeLong's placements: the share of the other kind that each pair is rightly ordered with."""
        if (roc := self.roc) is None:
            return None
        at = np.minimum(np.searchsorted(-roc.threshold, -self.scores), len(roc.threshold) - 1)
        placements = np.where(
            self.trials.genuine, 1 - (roc.fmr[at] + roc.fmr[at - 1]) / 2, (roc.tar[at] + roc.tar[at - 1]) / 2
        )
        return Linear(roc.auc, (placements - roc.auc) * self._weights(self.impostor))

    @cached_property
    def accuracy(self) -> Estimate | None:
        own = self.linear_accuracy
        return own and self.trials.dyads.estimate(
            own.value, own.residuals, self._weights(~self.trials.genuine) / 2
        )

    @cached_property
    def auc(self) -> Estimate | None:
        own = self.linear_auc
        return own and self.trials.dyads.estimate(own.value, own.residuals, self._weights(self.impostor))

    @cached_property
    def fold_error(self) -> float | None:
        """The standard error of the folds' accuracies, which LFW's protocol asks for."""
        if not self.trials.folds_listed:
            return None
        folds = [self.only(held).linear_accuracy for held, _ in self.trials.rounds()]
        values = [fold.value for fold in folds if fold]
        return float(np.std(values, ddof=1) / math.sqrt(len(values))) if len(values) == len(folds) else None

    @cached_property
    def eer(self) -> Estimate | None:
        """Each error rate is moved to the ends of its own interval, and the crossing found anew."""
        if (roc := self.roc) is None:
            return None
        fmr, fnmr = self._errors(roc.threshold[roc.at_eer])
        by_genuine = [roc.crossing(end - fnmr.value) for end in fnmr[1:]]
        by_impostors = [roc.crossing(fmr.value - end) + end - fmr.value for end in fmr[1:]]
        return _joined(roc.eer, by_genuine, by_impostors)

    def tar(self, rate: float) -> Estimate | None:
        """The true-accept rate at a false-accept rate. Its interval allows for the threshold's error too."""
        if (roc := self.roc) is None or not self.trials.supports(rate):
            return None
        fmr, fnmr = self._errors(roc.threshold[roc.at(rate)])
        rates = [rate * fmr.value / end if end else 1 for end in (fmr.high, fmr.low)]
        by_impostors = [float(roc.tar[roc.at(own)]) for own in rates]
        return _joined(1 - fnmr.value, [1 - fnmr.high, 1 - fnmr.low], by_impostors)

    def _errors(self, threshold: float) -> tuple[Estimate, Estimate]:
        fmr, fnmr = self.fmr(threshold), self.fnmr(threshold)
        assert fmr and fnmr
        return fmr, fnmr


def _joined(value: float, *ends: list[float]) -> Estimate:
    """One interval from the low and high ends that each source of error gives alone."""
    below, above = (math.hypot(*(end - value for end in side)) for side in zip(*ends, strict=True))
    return Estimate(value, max(value - below, 0), min(value + above, 1))
