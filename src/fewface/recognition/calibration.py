"""Calibrating a fitted recognizer: setting its threshold and its score normalization."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.robust.features import harsh_light_vectors, shading_pattern, to_frame
from fewface.datasets.listing.names import loose_name_key
from fewface.errors import InputError
from fewface.features.network import FaceModelInput
from fewface.recognition.cohort import N_ORDINARY
from fewface.recognition.impostors import (
    crop_style_of,
    place_within_person,
    score_cohort,
    score_held_out_people,
)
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

# The constants were tuned together with those of `threshold`, on the data that `docs/thresholds.md` names.
# Two estimates count by n / (n + constant) in a gallery of n people, and so by half at these sizes: how far
# real impostors outscore the cohort, and the impostors' normalized scores in place of their raw ones.
_PEOPLE_FOR_DOMAIN_GAP, _PEOPLE_FOR_NORMALIZED = 5, 150
_N_TYPICAL = 15  # The number of enrolled people from whom the gallery's typical sample is judged.
_MIN_COHORT_SCORES = 16  # With fewer, the gallery's own impostor scores serve as the prior too.
_MAX_CHECKED = 5  # The number of a person's photos that are checked to match in spite of an offset.
_NON_FACE_RATE = 0.02  # The share of non-faces that may be accepted where no detector rejects them first.
# A threshold stays below the score of a copy by this share of the way down to the median impostor's.
_CEILING_MARGIN = 0.05
# The widening is the ratio of real impostors' standard deviation to the cohort's. It starts from one of these
# values. That for a fusion is low, because its other members already spread the cohort's scores.
_WIDENING_FOR_EMBEDDINGS, _WIDENING_FOR_FUSION, _WIDENING_FOR_PIXELS = 1.3, 1.08, 1.35
# For a method that sees pixels, it grows by these amounts for each unit of the gallery's degradation and side
# light. The first fades in galleries of more than `_FEW_PEOPLE`, whose own scores show the effect.
_WIDENING_PER_DEGRADATION, _WIDENING_PER_SIDE_LIGHT, _FEW_PEOPLE = 16, 1.2, 4


class _NoThreshold(Exception):
    """No threshold keeps the stated rate. The message says what the user can do about it."""


def calibrate(
    fitted: FittedRecognizer, rate: float, uncropped: bool, strangers: Samples | None = None
) -> FittedRecognizer:
    """Return the recognizer with a threshold for a false-positive identification rate of at most `rate`.

    If no threshold keeps that rate, the result has none, and its calibration says why. `uncropped` says that
    probes may arrive without a detected face. Samples of real `strangers` can only raise the threshold.
    """
    try:
        calibration = _calibration_of(fitted, rate, uncropped)
    except _NoThreshold as problem:
        return replace(fitted, calibration=Calibration(None, None, fitted.check_score(), str(problem)))
    fitted = replace(fitted, calibration=calibration)
    if strangers is None or not len(strangers):
        return fitted
    quantile = float(np.quantile(fitted.score(strangers).score, 1 - rate, method="higher"))
    return replace(fitted, calibration=calibration._replace(threshold=max(fitted.threshold, quantile)))


def _calibration_of(fitted: FittedRecognizer, rate: float, uncropped: bool) -> Calibration:
    """Set the threshold and the normalization from the cohort and from the gallery's held-out people."""
    # Names that differ only in case or spacing may be one person, who is no impostor to themselves.
    identity = np.unique([loose_name_key(name) for name in fitted.people], return_inverse=True)[1]
    n_people = identity.max() + 1
    _require_enough_people(n_people, rate)

    first_rows = np.unique(fitted.labels, return_index=True)[1]
    typical = fitted.samples[first_rows[:: math.ceil(n_people / _N_TYPICAL)]]
    cohort = fitted.recognizer.cohort(crop_style_of(typical) if uncropped else "aligned")
    cohort_scores, is_closest, is_enrolled = score_cohort(fitted, cohort)
    impostors, rows = score_held_out_people(fitted, identity, cohort, rate)
    prior = cohort_scores.max(axis=1, where=~(is_closest & is_enrolled), initial=-np.inf)[:N_ORDINARY]
    prior = prior[np.isfinite(prior)] if np.isfinite(prior).sum() >= _MIN_COHORT_SCORES else impostors.scores
    self_scores = fitted.raw_score(typical).score
    cohort_median, self_score = float(np.median(prior)), float(np.median(self_scores))
    if self_score <= cohort_median:
        raise UnsuitableMethod(
            f"{fitted.recognizer.name} could identify nobody: it gives strangers as high a score as an "
            "enrolled photo. Choose a method whose scores tell how close a match is."
        )

    normalizer = ScoreNormalizer.of(
        cohort_median, len(fitted.people), split_parts(cohort), split_parts(typical)
    )
    calibration = Calibration(None, normalizer, fitted.check_score())
    fitted = replace(fitted, calibration=calibration)
    # Raw scores exceed normalized ones, which is a margin of safety that a large gallery can give up.
    normalized = fitted.normalized(Matches(impostors.matched, impostors.scores, None), fitted.samples[rows])
    trust = n_people / (n_people + _PEOPLE_FOR_NORMALIZED)
    blended = impostors._replace(scores=trust * normalized + (1 - trust) * impostors.scores)
    widening = _widening(fitted, typical, normalizer.usual_degradation)
    threshold = threshold_for(rate, blended, prior, self_score, widening)
    if uncropped:
        threshold = max(threshold, _non_face_threshold(fitted))
    # An extrapolated tail must not run past the score of a copy, unless real impostors get that far too.
    ceiling = float(self_scores.min() - _CEILING_MARGIN * (self_scores.min() - cohort_median))
    if threshold > ceiling and np.mean(np.r_[prior, impostors.scores] > ceiling) > rate:
        raise _NoThreshold(
            f"with {fitted.recognizer.name}, not even an enrolled photo stands out from strangers. "
            "Choose another --method or a higher --false-positive-rate"
        )
    threshold = min(threshold, ceiling)
    highest = _highest_impostor_scores(cohort_scores, is_closest, impostors, cohort_median, n_people)
    normalizer.offsets = _person_offsets(fitted, highest, threshold)
    return calibration._replace(threshold=threshold)


def _require_enough_people(n_people: int, rate: float) -> None:
    if n_people < 2:
        raise _NoThreshold("it needs two people. Enroll another")
    if rate < lowest_rate(n_people):
        raise _NoThreshold(
            f"{n_people:,} people are too few to support that rate. Enroll more, or ask for a "
            f"--false-positive-rate of {math.ceil(lowest_rate(n_people) * 1e6) / 1e6:g} or more"
        )


def _highest_impostor_scores(
    cohort_scores: np.ndarray,
    is_closest: np.ndarray,
    impostors: ImpostorScores,
    cohort_median: float,
    n_people: int,
) -> NDArray[np.float64]:
    """Return the highest score that the cohort or a held-out person gets against each enrolled person.

    Each enrolled person's closest cohort person, whom `is_closest` marks, is left out, since the two may be
    the same person. Each cohort face's top score is first raised by the gap between the held-out people's
    median and the cohort's, because real impostors will outscore the cohort in degraded conditions too.
    """
    gap = (
        (np.median(np.r_[impostors.scores, cohort_median]) - cohort_median)
        * n_people
        / (n_people + _PEOPLE_FOR_DOMAIN_GAP)
    )
    is_match = cohort_scores == cohort_scores.max(axis=1, keepdims=True)
    raised = np.where(is_match, cohort_scores + max(gap, 0), cohort_scores)
    highest = raised.max(axis=0, where=~is_closest, initial=-np.inf)
    np.maximum.at(highest, impostors.matched, impostors.scores)
    return highest


def _widening(fitted: FittedRecognizer, typical: Samples, usual_degradation: float) -> float:
    """Return how much more than the cohort's scores those of real impostors are expected to vary."""
    if isinstance(fitted.recognizer.parts[0].input, FaceModelInput):
        return _WIDENING_FOR_FUSION if fitted.recognizer.recipe.joins else _WIDENING_FOR_EMBEDDINGS
    lights = [
        shading_pattern(to_frame(crop)) for part in split_parts(typical) if part.ndim == 3 for crop in part
    ]
    one_sided = [harsh_light_vectors((light - light[:, ::-1]).ravel() / 2) for light in lights]
    harshness = float(np.mean([light @ light for light in one_sided] or 0))
    degradation = usual_degradation * min(1, _FEW_PEOPLE / len(fitted.people))
    return (
        _WIDENING_FOR_PIXELS + _WIDENING_PER_DEGRADATION * degradation + _WIDENING_PER_SIDE_LIGHT * harshness
    )


def _non_face_threshold(fitted: FittedRecognizer) -> float:
    """Return the threshold that rejects nearly all synthetic non-faces, or -inf if too few get a score."""
    scores = []
    for sample in fitted.recognizer.non_face_samples:
        with suppress(InputError):  # An image on which the method fails is not accepted either.
            scores.append(fitted.score(sample).score[0])
    if len(scores) <= 5:
        return -math.inf
    return upper_quantile(np.array(scores), np.ones(len(scores)), _NON_FACE_RATE)


def _person_offsets(fitted: FittedRecognizer, highest: NDArray[np.float64], threshold: float) -> np.ndarray:
    """Return how far each person's `highest` impostor score exceeds the threshold.

    The offsets stay small enough for the person's enrolled photos to be accepted.
    """
    offsets = (highest - threshold).clip(0)
    checked = (offsets[fitted.labels] > 0) & (place_within_person(fitted.labels) < _MAX_CHECKED)
    if checked.any():
        room = (fitted.raw_score(fitted.samples[checked]).score - threshold).clip(0)
        np.minimum.at(offsets, fitted.labels[checked], (1 - 2 * _CEILING_MARGIN) * room)
    return offsets
