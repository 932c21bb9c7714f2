"""Scoring pairs with a method that needs a gallery.

A pair's first photo is enrolled in a background gallery, with one photo each of people who are not in the
pair. The pair's score is the one that the second photo gets for the first photo's person. All galleries have
one size, and each photo in one is background for the others, so that one fit serves many pairs.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.identification.probe_batch import PHOTOS_PER_BLOCK, RowLoader
from fewface.recognition.estimators.fitted import FittedEstimatorChain

DEFAULT_BACKGROUND_PEOPLE = 100  # The default of a protocol's `cohort`, where the pairs have enough people.
NOT_SCORED = -1

_WaitingPairs = dict[int, dict[int, list[int]]]
"""The pairs that have no gallery yet, by the person of their first photo and then by that photo."""


class BackgroundGalleries(NamedTuple):
    """The galleries in which some pairs are scored."""

    galleries: NDArray[np.int64]  # Their photos, as (galleries, people in each).
    gallery_of: NDArray[np.int64]  # Each pair's gallery, or `NOT_SCORED` if one of its photos has no face.


def count_background_people(requested: int | None, n_people: int) -> int:
    """Return how many people are enrolled beside a pair's first photo. Raise if too many are `requested`.

    By default a gallery holds at most half of the people, so that it can serve many impostor pairs.
    """
    if not requested:
        return max(0, min(DEFAULT_BACKGROUND_PEOPLE, max(n_people // 2 - 1, 1), n_people - 2))
    if requested > n_people - 2:
        raise InputError(
            f"a cohort of {requested:,} needs {requested + 2:,} people, and the pairs have {n_people:,}. "
            "Lower 'cohort', or leave it out."
        )
    return requested


def build_background_galleries(
    pairs: NDArray[np.int64],
    person: NDArray[np.int64],
    has_face: NDArray[np.bool_],
    n_background: int | None,
    seed: int,
) -> BackgroundGalleries:
    """Return a small set of galleries that together serve every pair whose two photos have a face.

    `pairs` holds photos as (pairs, 2). `person` and `has_face` have an entry for each photo of the dataset.
    """
    rng = np.random.default_rng([seed, len(pairs)])
    photos = rng.permutation(np.unique(pairs[has_face[pairs]]))
    people, first = np.unique(person[photos], return_index=True)
    filler_photo = dict(zip(people.tolist(), photos[first].tolist(), strict=True))
    size = 1 + count_background_people(n_background, len(people))
    waiting: _WaitingPairs = defaultdict(dict)
    for pair in rng.permutation(np.flatnonzero(has_face[pairs].all(axis=1))).tolist():
        first_photo = int(pairs[pair, 0])
        waiting[int(person[first_photo])].setdefault(first_photo, []).append(pair)
    probe_person = person[pairs[:, 1]].tolist()
    galleries: list[list[int]] = []
    gallery_of = np.full(len(pairs), NOT_SCORED)
    while waiting:
        enrolled, excluded, served = _take_gallery(waiting, probe_person, size, len(people))
        gallery_of[served] = len(galleries)
        fillers = rng.permutation(np.setdiff1d(people, [*enrolled, *excluded]))[: size - len(enrolled)]
        galleries.append(sorted([*enrolled.values(), *(filler_photo[who] for who in fillers.tolist())]))
    return BackgroundGalleries(np.array(galleries, np.int64).reshape(-1, size), gallery_of)


def _take_gallery(
    waiting: _WaitingPairs, probe_person: list[int], size: int, n_people: int
) -> tuple[dict[int, int], set[int], list[int]]:
    """Greedily choose up to `size` first photos for one gallery, and remove its pairs from `waiting`.

    Return the enrolled photo of each person, the people who must stay out of the gallery, and the pairs that
    it serves. An impostor pair needs its probe's person to stay out, which is granted while enough people
    remain to fill the gallery.
    """
    enrolled: dict[int, int] = {}
    excluded: set[int] = set()
    served = []
    for who in sorted(waiting, key=lambda who: -len(waiting[who])):
        if len(enrolled) == size:
            break
        if who in excluded:
            continue
        photo, photo_pairs = waiting[who].popitem()
        enrolled[who] = photo
        postponed = []
        for pair in photo_pairs:
            other = probe_person[pair]
            if other not in enrolled and len(excluded) < n_people - size:
                excluded.add(other)
            if other == who or other in excluded:
                served.append(pair)
            else:
                postponed.append(pair)
        if postponed:
            waiting[who] = {photo: postponed} | waiting[who]  # At the front, it is the last to be popped.
        elif not waiting[who]:
            del waiting[who]
    return enrolled, excluded, served


def score_pairs(
    fitted: FittedEstimatorChain, load_rows: RowLoader, probes: NDArray[np.int64], claimed: NDArray[np.int64]
) -> tuple[NDArray[np.float32], float]:
    """Return the score of each photo of `probes` for its `claimed` person, and the seconds that it took."""
    photos, row = np.unique(probes, return_inverse=True)
    order = np.argsort(fitted.classes)
    column = order[np.searchsorted(fitted.classes, claimed, sorter=order)]
    scores = np.empty(len(probes))
    seconds = 0.0
    for start in range(0, len(photos), PHOTOS_PER_BLOCK):
        answers = fitted.predict_with_scores(load_rows(photos[start : start + PHOTOS_PER_BLOCK]))
        assert answers.scores is not None
        in_block = (start <= row) & (row < start + PHOTOS_PER_BLOCK)
        scores[in_block] = answers.scores[row[in_block] - start, column[in_block]]
        seconds += answers.seconds
    largest = np.finfo(np.float32).max
    return scores.clip(-largest, largest).astype(np.float32), seconds
