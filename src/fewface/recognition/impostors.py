"""Collecting impostor scores for a gallery: from the cohort, and from its own held-out people."""

import math

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.robust.features import gradient_histograms, to_frame
from fewface.recognition.cohort import N_ORDINARY, N_PEOPLE, CropStyle, cohort_faces
from fewface.recognition.recognizer import FittedRecognizer, Samples, split_parts
from fewface.recognition.threshold import ImpostorScores

_N_FOLDS = 10  # The least number of folds. With fewer people than this, each is a fold.
_SCORES_ABOVE = 16  # A large gallery holds out only enough people to put this many above the threshold.
_MAX_PROBES, _MAX_PER_PERSON = 500, 5  # Held-out people give several photos each only up to these limits.
# A cohort person counts as enrolled if their score exceeds the 90th percentile of the cohort's by this many
# times that percentile's distance from the median. It was chosen so that dlib recognizes ORL's people.
_STANDS_OUT = 1.2


def crop_style_of(samples: Samples) -> CropStyle:
    """Return the style in which the cohort's mean face is most like that of some uncropped samples."""
    crops = [part for part in split_parts(samples) if part.ndim == 3]
    if not crops:
        return "head"

    def mean_face(faces: np.ndarray) -> np.ndarray:
        return gradient_histograms(np.stack([to_frame(face) for face in faces])).mean(axis=0)

    styles: list[CropStyle] = ["aligned", "head", "tight"]
    cohort_means = [mean_face(cohort_faces("grey", style, N_PEOPLE)) for style in styles]
    return styles[np.corrcoef(mean_face(crops[0]), cohort_means)[0, 1:].argmax()]


def _all_scores(fitted: FittedRecognizer, probes: Samples) -> NDArray[np.float64]:
    """Return raw scores by probe and person. A search scores only its answer, and the rest are -inf."""
    person, score, all_scores = fitted.raw_score(probes)
    if all_scores is None:
        all_scores = np.full((len(probes), len(fitted.people)), -np.inf)
        all_scores[np.arange(len(probes)), person] = score
    return all_scores


def score_cohort(fitted: FittedRecognizer, cohort: Samples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cohort's scores by face and person, and two masks, since ORL's people may be enrolled.

    The first mask marks the scores of each enrolled person's closest cohort person. The second marks the
    enrolled people who match that cohort person so well that the two are probably the same.
    """
    scores = _all_scores(fitted, cohort)
    ordinary = scores[:N_ORDINARY].clip(scores[np.isfinite(scores)].min())
    by_identity = ordinary.reshape(-1, N_PEOPLE, scores.shape[1]).mean(axis=0)
    median, high = np.quantile(by_identity, [0.5, 0.9], axis=0)
    is_enrolled = by_identity.max(axis=0) > high + _STANDS_OUT * (high - median)
    is_closest = np.arange(len(cohort))[:, None] % N_PEOPLE == by_identity.argmax(axis=0)
    return scores, is_closest, is_enrolled


def score_held_out_people(
    fitted: FittedRecognizer, identity: NDArray[np.int64], cohort: Samples, rate: float
) -> tuple[ImpostorScores, np.ndarray]:
    """Hold out the enrolled people in folds, and return their photos' scores and those photos' rows.

    Cohort faces take the places of those who are held out, because many methods' scores depend on the
    gallery's size.
    """
    n_people, person = identity.max() + 1, identity[fitted.labels]
    n_needed = _SCORES_ABOVE / rate
    if n_people < _MAX_PROBES:  # A small gallery holds out everyone.
        n_needed = max(n_needed, _MAX_PROBES)
    n_folds = min(n_people, max(_N_FOLDS, int(n_people / n_needed)))
    place = place_within_person(person)
    is_probe = place < np.clip(_MAX_PROBES // n_people, 1, _MAX_PER_PERSON)
    substitutes = (person + N_PEOPLE * place) % N_ORDINARY
    names, folds = [fitted.people[label] for label in fitted.labels], []
    for fold in range(min(n_folds, math.ceil(n_folds * n_needed / n_people))):
        held_out = person % n_folds == fold
        samples = fitted.samples.copy()
        samples[held_out] = cohort[substitutes[held_out]]
        rows = np.flatnonzero(held_out & is_probe)
        scores = _all_scores(fitted.recognizer.fit(samples, names), fitted.samples[rows])
        scores[:, identity % n_folds == fold] = -np.inf
        scored = np.isfinite(scores.max(axis=1))
        folds.append((rows[scored], scores[scored].max(axis=1), scores[scored].argmax(axis=1)))
    rows, best, matched = map(np.concatenate, zip(*folds, strict=True))
    return ImpostorScores(best, fitted.labels[rows], matched), rows


def place_within_person(person: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return, for each photo, how many photos of the same person come before it.

    >>> place_within_person(np.array([7, 3, 7, 7, 3])).tolist()
    [0, 0, 1, 2, 1]
    """
    order, place = np.argsort(person, kind="stable"), np.empty_like(person)
    place[order] = np.arange(len(person)) - np.searchsorted(person[order], person[order])
    return place
