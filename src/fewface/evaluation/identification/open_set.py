"""Thresholds that reject strangers at a target FPIR, set by cross-validation on the strangers' probes."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.identification.probes import Probes

DEFAULT_FPIR = 0.05  # The target FPIR if the user states none.
# The correlation between two photos of one stranger in whether they pass a threshold. It is assumed, not
# fitted, and makes one person worth at most five independent scores. The measured FPIR is a check on it.
SAME_PERSON_CORRELATION = 0.2


def strangers_needed(fpir: float) -> int:
    """Return the fewest independent scores of strangers on which a threshold for this FPIR can be set.

    >>> strangers_needed(0.01)
    99
    """
    return math.ceil(1 / fpir - 1e-9) - 1


def require_strangers(n_scores: int, fpir: float) -> None:
    """Raise an `InputError` if so many scores of strangers are too few for this FPIR."""
    if n_scores < strangers_needed(fpir):
        raise InputError(
            f"a false-positive rate of {fpir:g} needs {strangers_needed(fpir)} probes of strangers to set "
            f"its threshold on, and there are {n_scores}. Add people or photos, or ask for a higher rate."
        )


def _calibration_sets(probes: Probes) -> Iterator[tuple[int, NDArray[np.bool_], NDArray[np.bool_]]]:
    """Yield, for each fold and repeat, the fold, the repeat's probes and those that set its threshold.

    The threshold is set by the strangers with a face who are in the other folds.
    """
    for fold in np.unique(probes.fold):
        for repeat in np.unique(probes.repeat):
            in_repeat = probes.repeat == repeat
            yield int(fold), in_repeat, in_repeat & (probes.fold != fold) & probes.stranger_with_face


def calibration_size(probes: Probes) -> int:
    """Return the fewest scores of strangers on which any threshold of `accepted_by_fold` is set."""
    return min(int(strangers.sum()) for _, _, strangers in _calibration_sets(probes))


def _score_weights(person: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each score's weight relative to an independent one: one over its person's design effect."""
    _, group, counts = np.unique(person, return_inverse=True, return_counts=True)
    return 1 / (1 + SAME_PERSON_CORRELATION * (counts[group] - 1))


def effective_calibration_size(probes: Probes) -> int:
    """Return `calibration_size` as a number of independent scores, to compare with `strangers_needed`."""
    return min(
        int(_score_weights(probes.person[strangers]).sum() + 1e-9)
        for _, _, strangers in _calibration_sets(probes)
    )


def has_enough_strangers(probes: Probes, fpir: float) -> bool:
    """Return whether there are enough strangers to set every fold's threshold for this FPIR."""
    return effective_calibration_size(probes) >= strangers_needed(fpir)


def accepted_by_fold(
    confidence: NDArray[np.floating], probes: Probes, fpir: float
) -> dict[int, NDArray[np.bool_]]:
    """For each fold, mark all the (grid points, probes) that pass thresholds set without that fold.

    A threshold is the lowest score of a stranger at which those above it, and one more, make up at most
    `fpir` of the strangers' weight. For n strangers with one photo each, it is the ⌊fpir·(n + 1)⌋-th highest.
    """
    accepted = {int(fold): np.zeros(confidence.shape, bool) for fold in np.unique(probes.fold)}
    for fold, in_repeat, strangers in _calibration_sets(probes):
        scores = confidence[:, strangers]
        weights = _score_weights(probes.person[strangers])
        order = np.argsort(-scores, axis=1, kind="stable")
        weight_above = weights[order].cumsum(axis=1) - weights[order]
        allowed = weight_above + 1 <= fpir * (weights.sum() + 1) + 1e-9
        sorted_scores = np.take_along_axis(scores, order, axis=1)
        threshold = sorted_scores.min(axis=1, keepdims=True, where=allowed, initial=np.inf)
        accepted[fold][:, in_repeat] = (confidence[:, in_repeat] > threshold) & probes.has_face[in_repeat]
    return accepted
