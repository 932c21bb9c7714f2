"""Scoring pairs with a method that needs a gallery.

A pair's first photo is enrolled with a cohort: one photo each of other people, of whom none is in the pair.
The score is the one that the second photo gets for it. Every gallery is equally large, and its photos are
each other's cohort, so one fit serves many pairs.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.identification.probe_batch import BLOCK, Rows
from fewface.recognition.estimators.fitted import Fitted

DEFAULT_COHORT = 100
NOT_SCORED = -1


class Cohorts(NamedTuple):
    galleries: NDArray[np.int64]  # a row of photos each
    gallery_of: NDArray[np.int64]  # for each pair, or `NOT_SCORED` if a photo has no face


def cohort_size(asked: int | None, n_people: int) -> int:
    """By default a gallery holds at most half of the people, which leaves it many impostors."""
    if asked and asked > n_people - 2:
        raise InputError(
            f"a cohort of {asked:,} needs {asked + 2:,} people, and the pairs have {n_people:,}."
        )
    return asked or max(0, min(DEFAULT_COHORT, max(n_people // 2 - 1, 1), n_people - 2))


def cohorts_for(
    pairs: NDArray[np.int64],
    person: NDArray[np.int64],
    found: NDArray[np.bool_],
    asked: int | None,
    seed: int,
) -> Cohorts:
    """Few galleries that together serve every pair of two photos in which faces were `found`."""
    rng = np.random.default_rng([seed, len(pairs)])
    photos = rng.permutation(np.unique(pairs[found[pairs]]))
    people, first = np.unique(person[photos], return_index=True)
    filler = dict(zip(people.tolist(), photos[first].tolist(), strict=True))
    size = 1 + cohort_size(asked, len(people))
    waiting: dict[int, dict[int, list[int]]] = defaultdict(dict)  # pairs, by first person and first photo
    for pair in rng.permutation(np.flatnonzero(found[pairs].all(axis=1))).tolist():
        waiting[int(person[pairs[pair, 0]])].setdefault(int(pairs[pair, 0]), []).append(pair)
    probed = person[pairs[:, 1]].tolist()
    galleries: list[list[int]] = []
    gallery_of = np.full(len(pairs), NOT_SCORED)
    while waiting:
        enrolled: dict[int, int] = {}
        barred: set[int] = set()  # the people of the second photos, as far as enough others remain
        for who in sorted(waiting, key=lambda who: -len(waiting[who])):
            if len(enrolled) == size:
                break
            if who in barred:
                continue
            enrolled[who], own = waiting[who].popitem()
            left = []
            for pair in own:
                other = probed[pair]
                if other not in enrolled and len(barred) < len(people) - size:
                    barred.add(other)
                if other == who or other in barred:
                    gallery_of[pair] = len(galleries)
                else:
                    left.append(pair)
            if left:
                waiting[who] = {enrolled[who]: left} | waiting[who]
            elif not waiting[who]:
                del waiting[who]
        free = rng.permutation(np.setdiff1d(people, [*enrolled, *barred]))[: size - len(enrolled)]
        galleries.append(sorted([*enrolled.values(), *(filler[who] for who in free.tolist())]))
    return Cohorts(np.array(galleries, np.int64).reshape(-1, size), gallery_of)


def score_pairs(
    fitted: Fitted, rows: Rows, probes: NDArray[np.int64], claimed: NDArray[np.int64]
) -> tuple[NDArray[np.float32], float]:
    """The score of each photo of `probes` for its `claimed` person, and the seconds that it took."""
    photos, which = np.unique(probes, return_inverse=True)
    order = np.argsort(fitted.classes)
    column = order[np.searchsorted(fitted.classes, claimed, sorter=order)]
    scores, seconds = np.empty(len(probes)), 0.0
    for start in range(0, len(photos), BLOCK):
        answers = fitted.ask(rows(photos[start : start + BLOCK]))
        assert answers.scores is not None
        now = (start <= which) & (which < start + BLOCK)
        scores[now], seconds = answers.scores[which[now] - start, column[now]], seconds + answers.seconds
    largest = np.finfo(np.float32).max
    return scores.clip(-largest, largest).astype(np.float32), seconds
