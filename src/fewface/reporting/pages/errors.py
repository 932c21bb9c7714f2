"""Every probe or pair that a method gets wrong, and the photos to hold beside it. All of it is private."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Grid
from fewface.evaluation.splits.roles import Role
from fewface.evaluation.verification.case import PairCase
from fewface.imaging.resize import resize_images
from fewface.reporting.study import Data

NONE = -1
WRONG, STRANGER = "named wrongly", "stranger named"
REFUSED_WRONG, REFUSED_RIGHT = "turned away, best match wrong", "turned away, best match right"
NO_FACE = "no face found"
FALSE_MATCH, FALSE_NON_MATCH = "false match", "false non-match"
_BLOCK = 1000  # faces in memory at once


class Mistake(NamedTuple):
    """Photos are positions in the dataset's listing, or `NONE`."""

    what: str
    split: int  # from 1
    probe: int
    match: int  # of the person who was the method's best answer
    own: int  # of the probe's own person


@dataclass(frozen=True)
class Mistakes:
    """Those of one method on one case, at the settings that give its headline."""

    case: Case | PairCase
    sweep: Grid
    all: list[Mistake]
    gallery_size: int = 1
    closed: bool = False  # every probe gets a name, though there are strangers

    def confusions(self, person: NDArray[np.int64]) -> Counter[tuple[int, int]]:
        """How often one person's best match was another."""
        wrong = (
            m for m in self.all if m.match != NONE and m.what not in (REFUSED_RIGHT, FALSE_NON_MATCH, NO_FACE)
        )
        return Counter((person[m.probe], person[m.match]) for m in wrong)


def mistakes_in(data: Data, cases: list[Case]) -> Iterator[Mistakes]:
    """A method that cannot turn strangers away is judged closed-set."""
    person, looks = data.person, _looks(data)
    for case in cases:
        probes, enrolled = case.probes, _enrolled(case, person)
        own = _nearest(looks, probes.image, enrolled[probes.repeat, probes.person])
        for sweep in case.sweeps.values():
            judged = sweep if sweep.keeps_rate else sweep.closed
            answers = judged.column("answer")
            assert answers is not None
            answer, named = judged.held_out(answers), judged.held_out(judged.named)
            let_in = probes.stranger & named & (judged.rate is not None)
            failed = np.flatnonzero((probes.known & ~judged.headline) | let_in)
            kinds = [~probes.found, probes.stranger, named, answer == probes.person]
            what = np.select(kinds, [NO_FACE, STRANGER, WRONG, REFUSED_RIGHT], REFUSED_WRONG)
            who = np.where(probes.found & np.isin(answer, person), answer, NONE).astype(int)
            match = _nearest(looks, probes.image[failed], enrolled[probes.repeat[failed], who[failed]])
            fields = what[failed], probes.repeat[failed] + 1, probes.image[failed], match, own[failed]
            found = list(map(Mistake, *(field.tolist() for field in fields)))
            yield Mistakes(
                case, sweep, found, case.gallery_size, not sweep.keeps_rate or case.lacks_strangers
            )


def pair_mistakes_in(cases: list[PairCase]) -> Iterator[Mistakes]:
    """Each kind with its worst first. A pair's enrolled photo stands as the probe's match."""
    for case in cases:
        for sweep in case.sweeps.values():
            scored, genuine = sweep.headline, sweep.trials.genuine
            if scored.correct is not None:
                what = np.select([np.isnan(scored.scores), genuine], [NO_FACE, FALSE_NON_MATCH], FALSE_MATCH)
                order = np.lexsort((np.where(genuine, scored.scores, -scored.scores), what))
                failed = order[~scored.correct[order]]
                pairs = zip(what[failed].tolist(), sweep.trials.photos[failed].tolist(), strict=True)
                yield Mistakes(case, sweep, [Mistake(kind, 1, b, a, NONE) for kind, (a, b) in pairs])


def _enrolled(case: Case, person: NDArray[np.int64]) -> NDArray[np.int64]:
    """The gallery photos by split and person, padded with `NONE`. The last person is nobody."""
    galleries = case.roles == Role.GALLERY
    most = max(np.bincount(person[gallery]).max() for gallery in galleries)
    table = np.full((len(galleries), person.max() + 2, most), NONE)
    for split, gallery in enumerate(galleries):
        photos = np.flatnonzero(gallery)[np.argsort(person[gallery], kind="stable")]
        who = person[photos]
        table[split, who, np.arange(len(who)) - np.searchsorted(who, who)] = photos
    return table


def _looks(data: Data) -> NDArray[np.float32]:
    """Rows whose products are the correlations of small faces. Vectors all look alike."""
    if data.faces is None:
        return np.zeros((len(data.found), 1), np.float32)
    looks = np.empty((len(data.found), 16 * 16), np.float32)
    for first in range(0, len(looks), _BLOCK):
        rows = looks[block := slice(first, first + _BLOCK)]
        rows[:] = resize_images(data.faces[block], (16, 16)).reshape(rows.shape)
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    return looks


def _nearest(
    looks: NDArray[np.float32], probes: NDArray[np.int64], among: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each probe, the photo in its row of `among` that looks most like it."""
    own = looks[probes]
    likeness = np.array([np.einsum("ij,ij->i", own, looks[column]) for column in among.T]).T
    return np.asarray(
        among[np.arange(len(probes)), np.where(among == NONE, -np.inf, likeness).argmax(axis=1)]
    )
