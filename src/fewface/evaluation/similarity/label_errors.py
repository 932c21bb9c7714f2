"""Finding label errors: a photo under the wrong name, and one person under two names.

A reference matcher scores each photo against a shortlist of the others. The limits below are judgements.
docs/label-errors.md gives the hits and false alarms that they lead to.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Note
from fewface.evaluation.similarity.reference_matcher import ReferenceMatcher
from fewface.text import format_count, join_truncated

MAX_PHOTOS = 20_000  # Larger sets are not checked, since the work grows with the square of their size.
_BLOCK = 512  # The photos whose shortlists are made at once, which bounds the memory.
_SHORTLIST_OTHERS = 12  # The most photos of other people on a photo's shortlist.
_SHORTLIST_SAME = 6  # The most photos with the same label on it.
_CHANCE_MATCH_SHARE = 0.05  # The share of photos that may match some other photo of the set by chance.
_MIN_SET_SIZE = 20  # A smaller set gets the match threshold of a set of this size.
_OUTSTANDING_FACTOR = 50  # A match that chance gives this many times less often is evidence on its own.
_MISMATCH_FAR = 0.003  # A photo does not match its label if it scores under the threshold for this FAR.
# The leads that a match with another person needs, in units of the matcher's `impostor_spread`.
_LEAD_OVER_THIRD_PERSON = 0.25
_LEAD_OVER_LABEL = 0.4


class LabelErrors(NamedTuple):
    """The suspected label errors of a set. Photos and people are given by their indices."""

    misplaced: dict[int, int]  # From a photo under the wrong name to the person whom it seems to show.
    duplicate_people: list[tuple[int, int]]  # Pairs of labels that seem to be one person.

    def notes(self, photos: Sequence[str], people: Sequence[str]) -> Iterator[Note]:
        """Yield the notes for the user, given the names of the photos and of the people."""
        if len(photos) > MAX_PHOTOS:
            yield Note(f"Labels were not checked, since the set has more than {MAX_PHOTOS:,} photos.")
        if self.misplaced:
            subject = format_count(len(self.misplaced), "photo matches", "photos match")
            pronoun = "their" if len(self.misplaced) > 1 else "its"
            yield Note(
                f"{subject} another person far better than {pronoun} own.",
                join_truncated(
                    [f"{photos[i]} looks like {people[who]}" for i, who in self.misplaced.items()], 100
                ),
            )
        if self.duplicate_people:
            yield Note(
                f"{format_count(len(self.duplicate_people), 'person seems', 'people seem')} "
                "to be there under two names.",
                join_truncated([f"{people[a]} = {people[b]}" for a, b in self.duplicate_people], 100),
            )


class _Shortlist(NamedTuple):
    """The photos that are most like one photo, best first, and their scores against it."""

    photos: NDArray[np.int64]
    scores: NDArray[np.floating]


class _OtherPersonMatch(NamedTuple):
    """A photo's clear match with a person other than its label."""

    person: int
    score: float  # Its best score against that person's photos.
    label_score: float  # Its best score against other photos with its label, or NaN if there are none.


def find_label_errors(
    matcher: ReferenceMatcher, samples: NDArray[Any], person: NDArray[np.int64], start: int = 0
) -> LabelErrors:
    """Return the label errors found by comparing the photos from index `start` on with all photos.

    `person` has each sample's label. A set of more than `MAX_PHOTOS` is not checked.
    """
    if len(person) > MAX_PHOTOS or len(np.unique(person)) < 2:
        return LabelErrors({}, [])
    shortlists = dict(_score_shortlists(matcher, samples, person, start))
    match_far = _CHANCE_MATCH_SHARE / max(len(person), _MIN_SET_SIZE)
    match_threshold = matcher.impostor_distribution.score_at_far(match_far)
    outstanding_threshold = matcher.impostor_distribution.score_at_far(match_far / _OUTSTANDING_FACTOR)
    mismatch_threshold = matcher.impostor_distribution.score_at_far(_MISMATCH_FAR)
    spread = matcher.impostor_spread

    def other_person_match(photo: int, ignored: Sequence[int] = ()) -> _OtherPersonMatch | None:
        """Return the other person whom a photo seems to show, leaving out the `ignored` photos.

        Under the same lighting many people match, so a match counts only if it leads every third person.
        """
        photos, scores = shortlists[photo]
        same_label = person[photos] == person[photo]
        others = ~same_label & ~np.isin(photos, ignored)
        other_people, other_scores = person[photos[others]], scores[others]
        if not len(other_people) or other_scores[0] <= match_threshold:
            return None
        runner_up = other_scores[other_people != other_people[0]].max(initial=-np.inf)
        if other_scores[0] - runner_up <= _LEAD_OVER_THIRD_PERSON * spread:
            return None
        label_score = scores[same_label][0] if same_label.any() else np.nan
        return _OtherPersonMatch(int(other_people[0]), other_scores[0], label_score)

    misplaced = {}
    for photo in shortlists:
        match = other_person_match(photo)
        if match and match.label_score < min(mismatch_threshold, match.score - _LEAD_OVER_LABEL * spread):
            misplaced[photo] = match.person

    remaining = [photo for photo in shortlists if photo not in misplaced]
    votes: Counter[tuple[int, int]] = Counter()
    for photo in remaining:
        match = other_person_match(photo, ignored=list(misplaced))
        # Two people may look alike, so a match must be outstanding, or beat that with the photo's label.
        if match and (match.score > outstanding_threshold or match.score > match.label_score):
            votes[int(person[photo]), match.person] += 1

    moves = Counter((int(person[photo]), other) for photo, other in misplaced.items())
    duplicates = _duplicate_people(votes, moves, Counter(person[remaining].tolist()))
    misplaced = {
        photo: other
        for photo, other in misplaced.items()
        if tuple(sorted((person[photo], other))) not in duplicates
    }
    return LabelErrors(misplaced, sorted(duplicates))


def _duplicate_people(
    votes: Counter[tuple[int, int]], moves: Counter[tuple[int, int]], n_remaining: Counter[int]
) -> set[tuple[int, int]]:
    """Return the pairs of labels that seem to be one person, with the lower label first.

    For a label and another person, `moves` counts the label's misplaced photos that show that person, and
    `votes` its other photos that match them. `n_remaining` counts each label's photos that are not misplaced.
    """
    duplicates = set()
    for (label, other), n_votes in votes.items():
        # A third of the label's photos must agree, and at least two unless it has only one.
        if n_votes >= min(n_remaining[label], max(2, n_remaining[label] / 3)):
            duplicates.add((min(label, other), max(label, other)))
    for (label, other), n_moves in moves.items():
        # If most of a label's photos show one other person, they were not misplaced by accident.
        if n_moves > max(1, n_remaining[label]):
            duplicates.add((min(label, other), max(label, other)))
    return duplicates


def _score_shortlists(
    matcher: ReferenceMatcher, samples: NDArray[Any], person: NDArray[np.int64], start: int
) -> Iterator[tuple[int, _Shortlist]]:
    """Yield each photo from `start` on with its shortlist, which is chosen by global descriptors."""
    descriptors = matcher.global_descriptors(samples)
    # The label and at most two other people can have photos passed over before the shortlist is full.
    n_ranked = min(len(person), _SHORTLIST_OTHERS + 3 * np.bincount(person).max())
    for first in range(start, len(person), _BLOCK):
        for photo, rough_scores in enumerate(descriptors[first : first + _BLOCK] @ descriptors.T, first):
            is_high = rough_scores >= np.partition(rough_scores, -n_ranked)[-n_ranked]
            order = np.flatnonzero(is_high | (person == person[photo]))
            order = order[np.argsort(-rough_scores[order], kind="stable")]
            order = order[order != photo]
            same_label = person[order] == person[photo]
            photos = np.r_[order[same_label][:_SHORTLIST_SAME], _shortlist_others(order[~same_label], person)]
            (scores,) = matcher.score_matrix(samples[photo : photo + 1], samples[photos])
            best_first = np.argsort(-scores, kind="stable")
            yield photo, _Shortlist(photos[best_first], scores[best_first])


def _shortlist_others(photos: NDArray[np.int64], person: NDArray[np.int64]) -> list[int]:
    """Return the first `_SHORTLIST_OTHERS` photos, giving no person more than a third of those places."""
    chosen: list[int] = []
    n_seen: dict[int, int] = defaultdict(int)
    for photo in photos:
        n_seen[person[photo]] += 1
        if 3 * n_seen[person[photo]] <= _SHORTLIST_OTHERS:
            chosen.append(photo)
        if len(chosen) == _SHORTLIST_OTHERS:
            break
    return chosen
