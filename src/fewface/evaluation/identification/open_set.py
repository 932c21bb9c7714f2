"""Thresholds that turn strangers away."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.identification.probes import Probes

DEFAULT_RATE = 0.05
LIKENESS = 0.2  # the correlation between two photos of one stranger in passing a threshold


def strangers_needed(rate: float) -> int:
    """The fewest scores of strangers from which a threshold for this false-positive rate can be set.

    >>> strangers_needed(0.01)
    99
    """
    return math.ceil(1 / rate - 1e-9) - 1


def require_strangers(n_scores: int, rate: float) -> None:
    """Refuse a rate that so few scores cannot support."""
    if n_scores < strangers_needed(rate):
        raise InputError(
            f"a false-positive rate of {rate:g} needs {strangers_needed(rate)} probes of strangers to set "
            f"its threshold on, and there are {n_scores}. Add people or photos, or ask for a higher rate."
        )


def _rounds(probes: Probes) -> Iterator[tuple[int, NDArray[np.bool_], NDArray[np.bool_]]]:
    """Each fold with the probes of each repeat, and the strangers among them that are in other folds."""
    for fold in np.unique(probes.fold):
        for repeat in np.unique(probes.repeat):
            now = probes.repeat == repeat
            yield int(fold), now, now & (probes.fold != fold) & probes.impostor


def calibration_size(probes: Probes) -> int:
    """The fewest strangers' scores that any threshold of `accepted` is set on."""
    return min(int(strangers.sum()) for *_, strangers in _rounds(probes))


def _weights(person: NDArray[np.int64]) -> NDArray[np.float64]:
    """What each score is worth beside an independent one: one over the design effect of its person."""
    _, group, counts = np.unique(person, return_inverse=True, return_counts=True)
    return 1 / (1 + LIKENESS * (counts[group] - 1))


def evidence(probes: Probes) -> int:
    """`calibration_size` in independent scores, to be compared with `strangers_needed`."""
    return min(int(_weights(probes.person[strangers]).sum() + 1e-9) for *_, strangers in _rounds(probes))


def supports(probes: Probes, rate: float) -> bool:
    """Whether there are strangers enough to set every threshold for this false-positive rate."""
    return evidence(probes) >= strangers_needed(rate)


def accepted(confidence: NDArray[np.floating], probes: Probes, rate: float) -> dict[int, NDArray[np.bool_]]:
    """For each fold, which of all (grid points, probes) pass thresholds that were set without that fold.

    A threshold is the lowest score of a stranger at which those above it, and one more, make up at most
    `rate` of the strangers' weight. Of n strangers with one photo each, it is the ⌊rate·(n + 1)⌋-th highest.
    """
    passed = {int(fold): np.zeros(confidence.shape, bool) for fold in np.unique(probes.fold)}
    for fold, now, strangers in _rounds(probes):
        scores, weights = confidence[:, strangers], _weights(probes.person[strangers])
        order = np.argsort(-scores, axis=1, kind="stable")
        above = weights[order].cumsum(axis=1) - weights[order]
        allowed = above + 1 <= rate * (weights.sum() + 1) + 1e-9
        ranked = np.take_along_axis(scores, order, axis=1)
        threshold = ranked.min(axis=1, keepdims=True, where=allowed, initial=np.inf)
        passed[fold][:, now] = (confidence[:, now] > threshold) & probes.found[now]
    return passed
