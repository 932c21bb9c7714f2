"""Calibrating a fitted recognizer: collecting impostor scores, and setting threshold and normalization."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.robust_features import harsh_light, histograms, shading, to_frame
from fewface.datasets.names import plain_name
from fewface.errors import InputError
from fewface.features.network import Network
from fewface.recognition.cohort import N_ORDINARY, N_PEOPLE, CropStyle, cohort_faces
from fewface.recognition.normalization import ScoreNormalizer
from fewface.recognition.recognizer import (
    Calibration,
    FittedRecognizer,
    Matches,
    Samples,
    UnsuitableMethod,
    split_parts,
)
from fewface.recognition.threshold import ImpostorScores, lowest_rate, threshold_for, upper_quantile

_N_FOLDS = 10
_SCORES_ABOVE = 16  # A large gallery holds out only enough people to put this many above the threshold.
_MAX_PROBES, _MAX_PER_PERSON = 500, 5  # Held-out people give several photos each only up to these limits.
_HALF_GAP = 5  # With this many people, half of their scores' measured lead over the cohort's is believed.
_HALF_TRUST = 150  # With this many people, their normalized and their raw scores count equally.
_N_TYPICAL = 15  # The number of enrolled people from whom the gallery's typical sample is judged.
_NON_FACE_RATE = 0.02  # The share of non-faces that may be accepted where no detector rejects them first.
_CEILING_MARGIN = (
    0.05  # A threshold stays below the score of a copy by this share of the way to an impostor's.
)
# How much more real impostors' scores vary than the cohort's. For a method that sees the pixels, it grows
# with the gallery's usual degradation and side light. These were tuned together with `threshold`.
_FOR_EMBEDDINGS, _FOR_PIXELS, _PER_DEGRADATION, _PER_SIDE_LIGHT = 1.3, 1.35, 16, 1.2


def calibrate(
    fitted: FittedRecognizer, rate: float, uncropped: bool, strangers: Samples | None = None
) -> FittedRecognizer:
    """Return the recognizer with a threshold for a false-positive identification rate of at most `rate`.

    `uncropped` says that probes may reach it without a detected face. Real `strangers` can only raise it.
    """
    # Names that differ only in case or spacing may be one person, who is no impostor to themselves.
    identity = np.unique([plain_name(name) for name in fitted.people], return_inverse=True)[1]
    n_people, unset = identity.max() + 1, Calibration(None, None, fitted.check_score())
    if n_people < 2:
        return replace(fitted, calibration=unset._replace(problem="it needs two people. Enroll another"))
    if rate < lowest_rate(n_people):
        problem = (
            f"{n_people:,} people are too few to support that rate. Enroll more, or ask for a "
            f"--false-positive-rate of {math.ceil(lowest_rate(n_people) * 1e6) / 1e6:g} or more"
        )
        return replace(fitted, calibration=unset._replace(problem=problem))

    typical = fitted.samples[np.unique(fitted.labels, return_index=True)[1][:: -(-n_people // _N_TYPICAL)]]
    cohort = fitted.recognizer.cohort(_crop_style(typical) if uncropped else "aligned")
    cohort_scores, is_best, is_enrolled = _cohort_scores(fitted, cohort)
    impostors, rows = _held_out_scores(fitted, identity, cohort, rate)
    prior = cohort_scores.max(axis=1, where=~(is_best & is_enrolled), initial=-np.inf)[:N_ORDINARY]
    prior = prior[np.isfinite(prior)] if np.isfinite(prior).sum() > _N_TYPICAL else impostors.scores
    self_scores = fitted.raw_score(typical).score
    level, self_score = float(np.median(prior)), float(np.median(self_scores))
    if self_score <= level:
        raise UnsuitableMethod(
            f"{fitted.recognizer.name} could identify nobody: it gives strangers as high a score as an "
            "enrolled photo. Choose a method whose scores tell how close a match is."
        )

    normalizer = ScoreNormalizer.of(
        level, np.zeros(len(fitted.people)), split_parts(cohort), split_parts(typical)
    )
    fitted = replace(fitted, calibration=unset._replace(normalizer=normalizer))
    # Raw scores exceed normalized ones, which is a margin of safety that a large gallery can give up.
    normalized = fitted.normalized(Matches(impostors.matched, impostors.scores, None), fitted.samples[rows])
    trust = n_people / (n_people + _HALF_TRUST)
    evidence = impostors._replace(scores=trust * normalized + (1 - trust) * impostors.scores)
    widening = _widening(fitted, typical, normalizer.usual_degradation)
    threshold = threshold_for(rate, evidence, prior, self_score, widening)
    if uncropped:
        threshold = max(threshold, _non_face_threshold(fitted))
    # An extrapolated tail must not run past the score of a copy, unless real impostors get that far too.
    ceiling = self_scores.min() - _CEILING_MARGIN * (self_scores.min() - level)
    if threshold > ceiling and np.mean(np.r_[prior, impostors.scores] > ceiling) > rate:
        problem = (
            f"with {fitted.recognizer.name}, not even an enrolled photo stands out from strangers. "
            "Choose another --method or a higher --false-positive-rate"
        )
        return replace(fitted, calibration=unset._replace(problem=problem))
    threshold = min(threshold, float(ceiling))
    # Real impostors outscore the cohort in ordinary conditions, and so they will in degraded ones too.
    domain_gap = (np.median(np.r_[impostors.scores, level]) - level) * n_people / (n_people + _HALF_GAP)
    highest = cohort_scores.max(axis=0, where=~is_best, initial=-np.inf) + max(domain_gap, 0)
    np.maximum.at(highest, impostors.matched, impostors.scores)
    normalizer = replace(normalizer, offsets=_person_offsets(fitted, highest, threshold))
    fitted = replace(fitted, calibration=unset._replace(normalizer=normalizer))
    if strangers is not None and len(strangers):
        threshold = max(
            threshold, float(np.quantile(fitted.score(strangers).score, 1 - rate, method="higher"))
        )
    return replace(fitted, calibration=unset._replace(threshold=threshold, normalizer=normalizer))


def _widening(fitted: FittedRecognizer, typical: Samples, usual_degradation: float) -> float:
    """Return how much more than the cohort's scores those of real impostors are expected to vary."""
    if isinstance(fitted.recognizer.parts[0].input, Network):
        return _FOR_EMBEDDINGS
    lights = [shading(to_frame(crop)) for part in split_parts(typical) if part.ndim == 3 for crop in part]
    one_sided = [harsh_light((light - light[:, ::-1]).ravel() / 2) for light in lights]
    harshness = float(np.mean([light @ light for light in one_sided] or 0))
    return _FOR_PIXELS + _PER_DEGRADATION * usual_degradation + _PER_SIDE_LIGHT * harshness


def _crop_style(samples: Samples) -> CropStyle:
    """Return the style in which the cohort's mean face is most like that of some uncropped samples."""
    crops = [part for part in split_parts(samples) if part.ndim == 3]
    if not crops:
        return "head"

    def mean_face(faces: np.ndarray) -> np.ndarray:
        return histograms(np.stack([to_frame(face) for face in faces])).mean(axis=0)

    styles: list[CropStyle] = ["aligned", "head", "tight"]
    theirs = [mean_face(cohort_faces("grey", style, N_PEOPLE)) for style in styles]
    return styles[np.corrcoef(mean_face(crops[0]), theirs)[0, 1:].argmax()]


def _all_scores(fitted: FittedRecognizer, probes: Samples) -> NDArray[np.float64]:
    """Return raw scores by probe and person. A search scores only its answer, and the rest are -inf."""
    person, score, all_scores = fitted.raw_score(probes)
    if all_scores is None:
        all_scores = np.full((len(probes), len(fitted.people)), -np.inf)
        all_scores[np.arange(len(probes)), person] = score
    return all_scores


def _cohort_scores(fitted: FittedRecognizer, cohort: Samples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cohort's scores by face and person, and two masks, since ORL's people may be enrolled.

    The first marks the scores of each person's best match in the cohort. The second marks the people whose
    best match stands out so far that it is probably themselves.
    """
    scores = _all_scores(fitted, cohort)
    ordinary = scores[:N_ORDINARY].clip(scores[np.isfinite(scores)].min())
    by_identity = ordinary.reshape(-1, N_PEOPLE, scores.shape[1]).mean(axis=0)
    median, high = np.quantile(by_identity, [0.5, 0.9], axis=0)
    stands_out = by_identity.max(axis=0) > high + 1.2 * (high - median)
    is_best = np.arange(len(cohort))[:, None] % N_PEOPLE == by_identity.argmax(axis=0)
    return scores, is_best, stands_out


def _held_out_scores(
    fitted: FittedRecognizer, identity: NDArray[np.int64], cohort: Samples, rate: float
) -> tuple[ImpostorScores, np.ndarray]:
    """Hold out the enrolled people in folds, and return their photos' scores against the others, and rows.

    Cohort faces take the places of those who are held out, because many methods' scores depend on the
    gallery's size.
    """
    n_people, person = identity.max() + 1, identity[fitted.labels]
    n_needed = max(_SCORES_ABOVE / rate, _MAX_PROBES * (n_people < _MAX_PROBES))
    n_folds = min(n_people, max(_N_FOLDS, int(n_people / n_needed)))
    place = place_within_person(person)
    is_probe = place < np.clip(_MAX_PROBES // n_people, 1, _MAX_PER_PERSON)
    substitutes = (person + N_PEOPLE * place) % N_ORDINARY
    names, folds = [fitted.people[label] for label in fitted.labels], []
    for fold in range(min(n_folds, math.ceil(n_folds * n_needed / n_people))):
        held_out, samples = person % n_folds == fold, fitted.samples.copy()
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


def _non_face_threshold(fitted: FittedRecognizer) -> float:
    scores = []
    for sample in fitted.recognizer.non_face_samples:
        with suppress(InputError):  # An image on which the method fails is not accepted either.
            scores.append(fitted.score(sample).score[0])
    return upper_quantile(np.array(scores), np.ones(len(scores)), _NON_FACE_RATE) if scores[5:] else -math.inf


def _person_offsets(fitted: FittedRecognizer, highest: NDArray[np.float64], threshold: float) -> np.ndarray:
    """Return how far each person's `highest` impostor score exceeds the threshold.

    The offsets stay small enough for the person's enrolled photos to be accepted.
    """
    offsets = (highest - threshold).clip(0)
    checked = (offsets[fitted.labels] > 0) & (place_within_person(fitted.labels) < _MAX_PER_PERSON)
    if checked.any():
        room = (fitted.raw_score(fitted.samples[checked]).score - threshold).clip(0)
        np.minimum.at(offsets, fitted.labels[checked], (1 - 2 * _CEILING_MARGIN) * room)
    return offsets
