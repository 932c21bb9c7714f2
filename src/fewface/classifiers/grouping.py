"""Per-person operations on a gallery's rows, vectorized so that they need no Python loop over people."""

from typing import NamedTuple

import numpy as np


class PersonGroup(NamedTuple):
    """People who all have the same number of gallery rows, so that their rows stack into one array."""

    people: np.ndarray  # Their indices, ``(n_people,)``.
    rows: np.ndarray  # The indices of each one's gallery rows, ``(n_people, rows_per_person)``.


def group_by_count(people: np.ndarray) -> list[PersonGroup]:
    """Group the people by their number of rows, given the person index of each gallery row.

    >>> [(group.people.tolist(), group.rows.tolist()) for group in group_by_count(np.array([0, 1, 2, 0]))]
    [([1, 2], [[1], [2]]), ([0], [[0, 3]])]
    """
    rows_by_person = np.argsort(people, kind="stable")
    counts = np.bincount(people)
    starts = np.cumsum(counts) - counts
    groups = []
    for count in np.unique(counts):
        members = np.flatnonzero(counts == count)
        groups.append(PersonGroup(members, rows_by_person[starts[members, None] + np.arange(count)]))
    return groups


def best_by_person(scores: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Reduce scores ``(n_probes, n_rows)`` to the highest of each person, ``(n_probes, n_people)``.

    >>> best_by_person(np.array([[1, 5, 3]]), np.array([0, 1, 0])).tolist()
    [[3.0, 5.0]]
    """
    return best_in_groups(scores, group_by_count(people))


def best_in_groups(scores: np.ndarray, groups: list[PersonGroup]) -> np.ndarray:
    """Return the same as `best_by_person`, for a caller that keeps the result of `group_by_count`."""
    best = np.empty((len(scores), sum(len(group.people) for group in groups)))
    for group in groups:
        best[:, group.people] = scores[:, group.rows].max(axis=2)
    return best
