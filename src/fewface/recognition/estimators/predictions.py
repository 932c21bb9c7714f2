"""An estimator's predictions for a batch of probes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Predictions(NamedTuple):
    """A label for each probe, with its scores and its count of distances if the estimator gives them."""

    label: NDArray[Any]
    confidence: NDArray[np.floating] | None = None  # The score of each probe's best match.
    scores: NDArray[np.floating] | None = None  # Its shape is (probes, classes), and higher is better.
    n_distances: NDArray[np.integer] | None = None  # The distances that a search computed per probe.
    seconds: float = 0  # The time that predicting all the labels took.


def true_ranks(answers: Predictions, classes: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.int64]:
    """Return the rank of each probe's true class, counted from 1, or 0 for a stranger.

    The predicted class has rank 1, and any other tie counts against the true class.
    """
    assert answers.scores is not None
    is_true = classes == truth[:, None]
    score = np.where(is_true, answers.scores, -np.inf).max(axis=1, keepdims=True)
    rank = np.maximum((answers.scores >= score).sum(axis=1), 2)
    rank = np.where(answers.label == truth, 1, rank)
    return np.where(is_true.any(axis=1), rank, 0)
