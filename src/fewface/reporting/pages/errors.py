"""Finding every probe or pair that a method gets wrong, and the gallery photos to show beside it.

The results point to people and photos, so they go only into a report's private files.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, GridResults
from fewface.evaluation.splits.roles import Role
from fewface.evaluation.verification.case import PairCase
from fewface.imaging.resize import resize_images
from fewface.reporting.study import StudyDataset

NONE = -1  # Stands for no photo, or no person.

# The kinds of mistake, as the pages and failures.csv give them.
MISIDENTIFIED = "misidentified"
STRANGER_ACCEPTED = "stranger accepted"
REJECTED_CORRECT = "rejected, best match correct"
REJECTED_WRONG = "rejected, best match wrong"
NO_FACE = "no face found"
FALSE_MATCH = "false match"
FALSE_NON_MATCH = "false non-match"

_FACES_PER_BLOCK = 1000  # At most this many full-size faces are in memory at once.


class Mistake(NamedTuple):
    """One failed probe or pair. Each photo is an index into the dataset's listing, or `NONE`."""

    kind: str
    split: int  # Counted from 1.
    probe: int
    match: int  # A gallery photo of the method's best match, or the enrolled photo of a pair.
    mate: int  # A gallery photo of the probe's true person.

    @property
    def photos(self) -> tuple[int, int, int]:
        return self.probe, self.match, self.mate


@dataclass(frozen=True)
class MistakeList:
    """The mistakes of one method on one case, at the settings that cross-validation selected."""

    case: Case | PairCase
    sweep: GridResults
    mistakes: list[Mistake]
    gallery_size: int = 1
    is_closed_set: bool = False  # Whether no probe was rejected although the case has strangers.

    def confusions(self, person: NDArray[np.int64]) -> Counter[tuple[int, int]]:
        """Count how often each (true person, matched person) was confused. `person` is by photo."""
        return Counter(
            (person[mistake.probe], person[mistake.match])
            for mistake in self.mistakes
            if mistake.match != NONE and mistake.kind not in (REJECTED_CORRECT, FALSE_NON_MATCH, NO_FACE)
        )


def identification_mistakes(data: StudyDataset, cases: list[Case]) -> Iterator[MistakeList]:
    """Yield each method's mistakes on each case. One that cannot reject strangers is judged closed-set."""
    person = data.person
    descriptors = _small_faces(data)
    for case in cases:
        probes = case.probes
        gallery_photos = _gallery_photos(case, person)
        mates = _most_similar(descriptors, probes.image, gallery_photos[probes.repeat, probes.person])
        for sweep in case.sweeps.values():
            judged = sweep if sweep.can_meet_fpir else sweep.closed_set
            answers = judged.column("answer")
            assert answers is not None
            answer = judged.at_cross_validated_points(answers)
            accepted = judged.at_cross_validated_points(judged.accepted)
            is_mistake = probes.mated & ~judged.cross_validated_hits
            if judged.target_fpir is not None:
                is_mistake |= probes.stranger & accepted
            failed = np.flatnonzero(is_mistake)
            kinds = np.select(
                [~probes.has_face, probes.stranger, accepted, answer == probes.person],
                [NO_FACE, STRANGER_ACCEPTED, MISIDENTIFIED, REJECTED_CORRECT],
                REJECTED_WRONG,
            )
            matched_person = np.where(probes.has_face & np.isin(answer, person), answer, NONE).astype(int)
            candidates = gallery_photos[probes.repeat[failed], matched_person[failed]]
            matches = _most_similar(descriptors, probes.image[failed], candidates)
            fields = kinds[failed], probes.repeat[failed] + 1, probes.image[failed], matches, mates[failed]
            mistakes = list(map(Mistake, *(field.tolist() for field in fields)))
            is_closed_set = not sweep.can_meet_fpir or case.lacks_strangers
            yield MistakeList(case, sweep, mistakes, case.gallery_size, is_closed_set)


def verification_mistakes(cases: list[PairCase]) -> Iterator[MistakeList]:
    """Yield each method's mistakes on each case, by kind and with the worst of each kind first."""
    for case in cases:
        for sweep in case.sweeps.values():
            scored, genuine = sweep.cross_validated_metrics, sweep.pairs.genuine
            if scored.correct is None:
                continue
            kinds = np.select([np.isnan(scored.scores), genuine], [NO_FACE, FALSE_NON_MATCH], FALSE_MATCH)
            order = np.lexsort((np.where(genuine, scored.scores, -scored.scores), kinds))
            failed = order[~scored.correct[order]]
            pairs = zip(kinds[failed].tolist(), sweep.pairs.photos[failed].tolist(), strict=True)
            mistakes = [Mistake(kind, 1, probe, enrolled, NONE) for kind, (enrolled, probe) in pairs]
            yield MistakeList(case, sweep, mistakes)


def _gallery_photos(case: Case, person: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the gallery's photos as an array of (splits, people + 1, photos), padded with `NONE`.

    The extra last person has no photos, so that `NONE` can be used as a person's index.
    """
    galleries = case.roles == Role.GALLERY
    most_photos = max(np.bincount(person[gallery]).max() for gallery in galleries)
    table = np.full((len(galleries), person.max() + 2, most_photos), NONE)
    for split, gallery in enumerate(galleries):
        photos = np.flatnonzero(gallery)[np.argsort(person[gallery], kind="stable")]
        owners = person[photos]
        table[split, owners, np.arange(len(owners)) - np.searchsorted(owners, owners)] = photos
    return table


def _small_faces(data: StudyDataset) -> NDArray[np.float32]:
    """Return each face as 16x16 pixels in a row, scaled so that the dot product of two is their correlation.

    A dataset of vectors has no faces, so its rows are all zero.
    """
    if data.faces is None:
        return np.zeros((len(data.face_found), 1), np.float32)
    descriptors = np.empty((len(data.face_found), 16 * 16), np.float32)
    for start in range(0, len(descriptors), _FACES_PER_BLOCK):
        block = slice(start, start + _FACES_PER_BLOCK)
        rows = descriptors[block]
        rows[:] = resize_images(data.faces[block], (16, 16)).reshape(rows.shape)
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    return descriptors


def _most_similar(
    descriptors: NDArray[np.float32], probes: NDArray[np.int64], candidates: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return, for each probe, the photo in its row of `candidates` that is most like it, or `NONE`."""
    probe_rows = descriptors[probes]
    similarity = np.array(
        [np.einsum("ij,ij->i", probe_rows, descriptors[column]) for column in candidates.T]
    ).T
    best = np.where(candidates == NONE, -np.inf, similarity).argmax(axis=1)
    return np.asarray(candidates[np.arange(len(probes)), best])
