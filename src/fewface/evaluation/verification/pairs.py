"""The pairs on which verification is measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.stats.cluster_robust import Dyads
from fewface.evaluation.stats.cross_validation import folds_by_person


@dataclass(frozen=True)
class Trials:
    """Each array has a row for a pair: the enrolled photo's value, then the probe's."""

    photos: NDArray[np.int64]
    people: NDArray[np.int64]
    faceless: NDArray[np.bool_]
    folds: NDArray[np.int64]
    tags: dict[str, NDArray[np.bool_]] = field(default_factory=dict)  # which photos have each
    both_tagged: bool = True  # whether a tag's pairs are those with it on both photos, or on either
    people_known: bool = True  # or else every pair is taken to be of new people

    def only(self, among: NDArray[Any]) -> "Trials":
        """Some of the pairs, without their tags."""
        own = self.photos[among], self.people[among], self.faceless[among], self.folds[among]
        return Trials(*own, people_known=self.people_known)

    @cached_property
    def subsets(self) -> dict[str, NDArray[np.bool_]]:
        """All pairs, and those of each tag that has any."""
        own = {tag: photos.sum(axis=1) > self.both_tagged for tag, photos in self.tags.items()}
        return {"all": np.ones(len(self.photos), bool)} | {
            tag: among for tag, among in own.items() if among.any()
        }

    @cached_property
    def genuine(self) -> NDArray[np.bool_]:
        return np.asarray(self.people[:, 0] == self.people[:, 1])

    @cached_property
    def dyads(self) -> Dyads:
        return Dyads(self.people)

    @cached_property
    def folds_listed(self) -> bool:
        """Whether the pairs themselves are in folds, as LFW's are, rather than their people."""
        return bool((self.folds[:, 0] == self.folds[:, 1]).all()) and len(np.unique(self.folds)) > 1

    def rounds(self) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """The pairs of each fold or two folds, and those on which to choose for them: of neither fold."""
        low, high = self.folds.min(axis=1), self.folds.max(axis=1)
        for a, b in zip(*np.divmod(np.unique(low * (n := high.max() + 1) + high), n), strict=True):
            yield (low == a) & (high == b), (low != a) & (low != b) & (high != a) & (high != b)

    def supports(self, rate: float) -> bool:
        """Whether one false accept at this rate is to be expected among the different pairs of people."""
        return self.dyads.n_impostors * rate >= 1 - 1e-9


def folds_of(people: NDArray[np.int64], listed: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """Each pair's `listed` fold twice or, where that is -1, the folds that its two people are dealt into."""
    if listed.min() >= 0:
        return np.column_stack([listed, listed])
    return folds_by_person(people.ravel(), seed).reshape(-1, 2)
