"""The pairs on which verification is measured, and their cross-validation folds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.stats.cluster_robust import ClusterRobustVariance
from fewface.evaluation.stats.cross_validation import folds_by_person


@dataclass(frozen=True)
class VerificationPairs:
    """Some pairs of photos. Each array is (pairs, 2), with the enrolled photo's value, then the probe's."""

    photos: NDArray[np.int64]
    people: NDArray[np.int64]
    no_face: NDArray[np.bool_]
    folds: NDArray[np.int64]
    tags: dict[str, NDArray[np.bool_]] = field(default_factory=dict)  # For each tag, the photos that have it.
    both_tagged: bool = True  # Whether a pair needs a tag on both photos to be in its subset, or on either.
    people_known: bool = True  # If False, `people` are made up so that no two pairs share a person.

    def select_pairs(self, among: NDArray[Any]) -> "VerificationPairs":
        """Return some of the pairs, by mask or by position, without their tags."""
        return VerificationPairs(
            self.photos[among],
            self.people[among],
            self.no_face[among],
            self.folds[among],
            people_known=self.people_known,
        )

    @cached_property
    def subsets(self) -> dict[str, NDArray[np.bool_]]:
        """Return masks over the pairs: "all" first, and then one for each tag that has any pair."""
        subsets = {"all": np.ones(len(self.photos), bool)}
        for tag, tagged in self.tags.items():
            among = np.all(tagged, axis=1) if self.both_tagged else np.any(tagged, axis=1)
            if among.any():
                subsets[tag] = among
        return subsets

    @cached_property
    def genuine(self) -> NDArray[np.bool_]:
        """Mark the pairs whose two photos show one person."""
        return np.asarray(self.people[:, 0] == self.people[:, 1])

    @cached_property
    def cluster_robust(self) -> ClusterRobustVariance:
        """Return the calculator of intervals and tests on these pairs."""
        return ClusterRobustVariance(self.people)

    @cached_property
    def folds_listed(self) -> bool:
        """Return whether whole pairs are assigned to folds, as LFW's are, rather than their people."""
        return bool((self.folds[:, 0] == self.folds[:, 1]).all()) and len(np.unique(self.folds)) > 1

    def cross_validation_rounds(self) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """Yield a mask of held-out pairs and a mask of training pairs for each round.

        A pair's two people may be in different folds, so there is a round for each combination of folds that
        occurs. Its training pairs have nobody from either fold.
        """
        low, high = self.folds.min(axis=1), self.folds.max(axis=1)
        n_folds = high.max() + 1
        for combination in np.unique(low * n_folds + high):
            a, b = divmod(combination, n_folds)
            held_out = (low == a) & (high == b)
            training = (low != a) & (low != b) & (high != a) & (high != b)
            yield held_out, training

    def supports(self, far: float) -> bool:
        """Return whether the different pairs of people are enough to expect one false accept at this rate."""
        return self.cluster_robust.n_pairs_of_people * far >= 1 - 1e-9


def assign_pair_folds(
    people: NDArray[np.int64], listed_folds: NDArray[np.int64], seed: int
) -> NDArray[np.int64]:
    """Return the folds of the pairs' photos, as (pairs, 2) like `people`.

    If every pair has a listed fold, both of its photos get that. If any is -1, people are dealt into folds.
    """
    if listed_folds.min() >= 0:
        return np.column_stack([listed_folds, listed_folds])
    return folds_by_person(people.ravel(), seed).reshape(-1, 2)
