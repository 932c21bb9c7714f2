"""Working on the gallery person by person, without a loop over people."""

import numpy as np


def group_by_count(people: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Group the people who have equally many rows, so that each group is one stack of matrices.

    A group is its people, and the rows of each.

    >>> [(who.tolist(), rows.tolist()) for who, rows in group_by_count(np.array([0, 1, 2, 0]))]
    [([1, 2], [[1], [2]]), ([0], [[0, 3]])]
    """
    order, counts = np.argsort(people, kind="stable"), np.bincount(people)
    starts = np.cumsum(counts) - counts
    groups = [(np.flatnonzero(counts == count), count) for count in np.unique(counts)]
    return [(who, order[starts[who, None] + np.arange(count)]) for who, count in groups]


def best_by_person(scores: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Reduce scores against gallery rows to each person's highest.

    >>> best_by_person(np.array([[1, 5, 3]]), np.array([0, 1, 0])).tolist()
    [[3.0, 5.0]]
    """
    return best_in_groups(scores, group_by_count(people))


def best_in_groups(scores: np.ndarray, groups: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """`best_by_person`, for people who have been grouped already."""
    best = np.empty((len(scores), sum(len(who) for who, _ in groups)))
    for who, rows in groups:
        best[:, who] = scores[:, rows].max(axis=2)
    return best
