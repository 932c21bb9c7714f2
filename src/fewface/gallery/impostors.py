"""The evidence in a gallery itself: its people play strangers to each other."""

import math
import statistics
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.fitted import Fitted
from fewface.gallery.identifier import Identifier

_MANY = 500  # people; from here on, fewer folds and one photo each save time
_MAX_PHOTOS, _PAIRED = 5, 40
_ABOVE = 16  # scores above the threshold that are evidence enough, however many people there are


class Impostors(NamedTuple):
    """The best score of some photos, each against the share `kept` of the gallery that lacks its person."""

    scores: NDArray[np.float64]
    person: NDArray[np.int64]
    kept: float
    asked: float = 1  # the share of the people who have a score

    @property
    def weights(self) -> NDArray[np.float64]:
        """A person's photos are no independent evidence, so together they count as one."""
        return 1 / np.bincount(self.person)[self.person]

    @property
    def n_people(self) -> int:
        return len(np.unique(self.person))


def places(person: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each photo's place among its person's, in a shuffled order that is always the same."""
    order = np.random.default_rng(0).permutation(len(person))
    order = order[np.argsort(person[order], kind="stable")]
    place = np.empty_like(person)
    place[order] = np.arange(len(person)) - np.searchsorted(person[order], person[order])
    return place


def impostors(
    identifier: Identifier,
    samples: NDArray[Any],
    label: NDArray[np.int64],
    person: NDArray[np.int64],
    rate: float = 0,
    whole: Fitted | None = None,
) -> Impostors:
    """`label` is what the method learns. `person` is the same, but joins labels that may be one person.

    Of many people, only as many are asked as the `rate` calls for. `whole` is the method fitted on all.
    """
    n = person.max() + 1
    share = min(1, _ABOVE / rate / n) if rate and n >= _MANY else 1
    n_folds = min(n, 10) if n < _MANY else max(5, int(1 / share))
    fold, n_held = person % n_folds, math.ceil(round(share * n_folds, 9))
    asked = (fold < n_held) & (places(person) < np.clip(_MANY // n, 1, _MAX_PHOTOS))

    def scored(gallery: NDArray[np.bool_], probes: NDArray[Any]) -> NDArray[np.float64]:
        return identifier.answer(identifier.fit_part(samples, label, gallery, whole), samples[probes]).score

    scores = np.zeros(len(person))
    for held in range(n_held):
        scores[asked & (fold == held)] = scored(fold != held, asked & (fold == held))
    if n > 2 * n_folds:  # with fewer, two folds hold too few people to tell
        # Some scores, such as votes, grow with the number of people. Measure that, and add what is lacking.
        sizes, paired = np.bincount(np.arange(n) % n_folds), np.flatnonzero(asked & (fold < 2))[:_PAIRED]
        growth = (scores[paired] - scored(fold >= 2, paired)) / sizes[1 - fold[paired]]
        scores += max(statistics.median_low(growth), 0) * sizes[fold]
    return Impostors(scores[asked], person[asked], 1 - 1 / n_folds, n_held / n_folds)
