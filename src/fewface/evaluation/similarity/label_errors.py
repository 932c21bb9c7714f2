"""Labels that the faces contradict: a photo under the wrong name, and one person under two."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Note
from fewface.evaluation.similarity.reference_matcher import Likeness
from fewface.text import counted, some

MAX_PHOTOS = 20_000
_NEAREST, _OWN, _BLOCK = 12, 6, 512  # photos of others and of its own person that a photo is compared with
_CHANCE = 0.05  # the share of photos that may pass the level of a match with anyone, by chance
_LEAD, _FAR = 0.25, 0.4  # in a likeness's scale: over any third person, and over a photo's own
_RARER = 50  # times rarer by chance is a match that needs nothing else to back it
_UNLIKE = 0.003  # a photo is unlike its own person's if this share of strangers' pairs are more alike


class Mixups(NamedTuple):
    """Each `misplaced` photo with the person whom it seems to show, and people who are there `twice`."""

    misplaced: dict[int, int]
    twice: list[tuple[int, int]]

    def notes(self, photos: Sequence[str], people: Sequence[str]) -> Iterator[Note]:
        if len(photos) > MAX_PHOTOS:
            yield Note(f"Labels are checked in sets of up to {MAX_PHOTOS:,} photos, and these were not.")
        if self.misplaced:
            which = counted(len(self.misplaced), "photo matches", "photos match")
            their = "their" if len(self.misplaced) > 1 else "its"
            yield Note(
                f"{which} another person far better than {their} own.",
                some([f"{photos[i]} looks like {people[who]}" for i, who in self.misplaced.items()], 100),
            )
        if self.twice:
            yield Note(
                f"{counted(len(self.twice), 'person seems', 'people seem')} to be there under two names.",
                some([f"{people[a]} = {people[b]}" for a, b in self.twice], 100),
            )


class _Matches(NamedTuple):
    """Some photos of the set that are most like one, best first, and their scores."""

    photos: NDArray[np.int64]
    scores: NDArray[np.floating]


class _Double(NamedTuple):
    """Another person, a photo's best score with them, and that with its own person's or NaN."""

    person: int
    score: float
    own: float


def mixups_in(likeness: Likeness, samples: NDArray[Any], person: NDArray[np.int64], start: int = 0) -> Mixups:
    """Check the photos from `start` on against all. A set of more than `MAX_PHOTOS` is not checked."""
    if len(person) > MAX_PHOTOS or len(np.unique(person)) < 2:
        return Mixups({}, [])
    matches = dict(_matches(likeness, samples, person, start))
    known, scale, chance = likeness.known, likeness.scale, _CHANCE / max(len(person), 20)

    def double_of(photo: int, ignored: Sequence[int] = ()) -> _Double | None:
        """The other person whom a photo seems to show. In like light many match, and then none counts."""
        photos, scores = matches[photo]
        own = person[photos] == person[photo]
        others = ~own & ~np.isin(photos, ignored)
        who, theirs = person[photos[others]], scores[others]
        if not len(who) or theirs[0] <= known.level(chance):
            return None
        if theirs[0] - theirs[who != who[0]].max(initial=-np.inf) <= _LEAD * scale:
            return None
        return _Double(int(who[0]), theirs[0], scores[own][0] if own.any() else np.nan)

    misplaced = {
        photo: double.person
        for photo in matches
        if (double := double_of(photo))
        and double.own < min(known.level(_UNLIKE), double.score - _FAR * scale)
    }
    rest = [photo for photo in matches if photo not in misplaced]
    sizes = Counter(person[rest].tolist())
    # Two people may look alike, so a match must be outstanding, or as good as that with the photo's own.
    votes = Counter(
        (int(person[photo]), double.person)
        for photo in rest
        if (double := double_of(photo, list(misplaced)))
        and (double.score > known.level(chance / _RARER) or double.score > double.own)
    )
    twice = {
        (min(pair), max(pair))
        for pair, n in votes.items()
        if n >= min(sizes[pair[0]], max(2, sizes[pair[0]] / 3))
    }
    # Most of a folder is not misplaced by mishap.
    strays = Counter((int(person[photo]), who) for photo, who in misplaced.items())
    twice |= {(min(pair), max(pair)) for pair, n in strays.items() if n > max(1, sizes[pair[0]])}
    misplaced = {i: who for i, who in misplaced.items() if tuple(sorted((person[i], who))) not in twice}
    return Mixups(misplaced, sorted(twice))


def _matches(
    likeness: Likeness, samples: NDArray[Any], person: NDArray[np.int64], start: int
) -> Iterator[tuple[int, _Matches]]:
    outlines = likeness.outlines(samples)
    for first in range(start, len(person), _BLOCK):
        for photo, rough in enumerate(outlines[first : first + _BLOCK] @ outlines.T, first):
            order = np.argsort(-rough, kind="stable")
            order = order[order != photo]
            own = person[order] == person[photo]
            photos = np.r_[order[own][:_OWN], _varied(order[~own], person)]
            (scores,) = likeness.between(samples[photo : photo + 1], samples[photos])
            best = np.argsort(-scores, kind="stable")
            yield photo, _Matches(photos[best], scores[best])


def _varied(photos: NDArray[np.int64], person: NDArray[np.int64]) -> list[int]:
    """The first few, of which no person has more than a third."""
    chosen: list[int] = []
    taken: dict[int, int] = defaultdict(int)
    for photo in photos:
        taken[person[photo]] += 1
        chosen += [photo] * (3 * taken[person[photo]] <= _NEAREST)
        if len(chosen) == _NEAREST:
            break
    return chosen
