"""What a method says of some probes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Answers(NamedTuple):
    """A label for each probe, and whatever else the method can tell."""

    label: NDArray[Any]
    confidence: NDArray[np.floating] | None = None  # higher is surer
    scores: NDArray[np.floating] | None = None  # (probes, classes), higher is better
    n_distances: NDArray[np.integer] | None = None
    seconds: float = 0  # that the labels took


def true_ranks(answers: Answers, classes: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.int64]:
    """The place of the right class, from 1; 0 for a stranger.

    The answer given has first place, and any other tie counts against the right class.
    """
    assert answers.scores is not None
    own = classes == truth[:, None]
    score = np.where(own, answers.scores, -np.inf).max(axis=1, keepdims=True)
    rank = np.maximum((answers.scores >= score).sum(axis=1), 2)
    return np.where(answers.label == truth, 1, rank) * own.any(axis=1)
