"""Choosing settings on other people than those they are scored on."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

N_FOLDS = 5


def folds_by_person(person: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """Deal the people into up to five folds, and give each probe its person's fold."""
    people, group = np.unique(person, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(people))[group] % N_FOLDS


def best_point(correct: NDArray[np.bool_], cost: NDArray[np.floating]) -> int:
    """The most accurate row of (grid points, probes); of equals the cheapest, then the first."""
    return int(np.lexsort((cost.sum(axis=1), -correct.sum(axis=1)))[0])


def held_out_choice(
    correct: Mapping[int, NDArray[np.bool_]], cost: NDArray[np.floating], fold: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each probe, the grid point that is best on the probes of all the other folds.

    `correct` has the hits as they are judged without each fold, whose strangers then set no threshold.
    """
    choice = np.zeros(len(fold), np.int64)
    for held, hits in correct.items():
        others = fold != held
        choice[~others] = best_point(hits[:, others], cost[:, others])
    return choice
