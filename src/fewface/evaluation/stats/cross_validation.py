"""Cross-validation over people: each person's probes get the setting that does best on other people."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

N_FOLDS = 5


def folds_by_person(person: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """Deal the people at random into up to `N_FOLDS` folds, and return the fold of each entry of `person`."""
    people, group = np.unique(person, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(people))[group] % N_FOLDS


def best_point(correct: NDArray[np.bool_], cost: NDArray[np.floating]) -> int:
    """Return the most accurate row of (grid points, probes). A tie goes to the cheapest, then the first."""
    return int(np.lexsort((cost.sum(axis=1), -correct.sum(axis=1)))[0])


def cross_validate_points(
    correct_by_fold: Mapping[int, NDArray[np.bool_]], cost: NDArray[np.floating], fold: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return, for each probe, the grid point that is best on the probes of all the other folds.

    For each fold, `correct_by_fold` marks the (grid points, probes) that are correct at thresholds that were
    set without that fold's strangers.
    """
    points = np.zeros(len(fold), np.int64)
    for held_out, correct in correct_by_fold.items():
        training = fold != held_out
        points[~training] = best_point(correct[:, training], cost[:, training])
    return points
