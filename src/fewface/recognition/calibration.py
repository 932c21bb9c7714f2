"""Calibrating a fitted recognizer: setting its threshold and its score normalization."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.robust_features import harsh_light, shading, to_frame
from fewface.datasets.names import plain_name
from fewface.errors import InputError
from fewface.features.network import Network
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
from fewface.recognition.threshold import lowest_rate, threshold_for, upper_quantile

_HALF_GAP = 5  # With this many people, half of their scores' measured lead over the cohort's is believed.
_HALF_TRUST = 150  # With this many people, their normalized and their raw scores count equally.
_N_TYPICAL = 15  # The number of enrolled people from whom the gallery's typical sample is judged.
_MAX_CHECKED = 5  # The number of a person's photos that are checked to match in spite of an offset.
_NON_FACE_RATE = 0.02  # The share of non-faces that may be accepted where no detector rejects them first.
# A threshold stays below the score of a copy by this share of the way down to the median impostor's.
_CEILING_MARGIN = 0.05
# How much more real impostors' scores vary than the cohort's. A fusion's other members widen the cohort's
# scores already. For a method that sees the pixels, the factor grows with the gallery's usual degradation and
# side light. These were tuned together with `threshold`.
_FOR_EMBEDDINGS, _FOR_FUSED_EMBEDDINGS = 1.3, 1.08
_FOR_PIXELS, _PER_DEGRADATION, _PER_SIDE_LIGHT = 1.35, 16, 1.2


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
    cohort = fitted.recognizer.cohort(crop_style_of(typical) if uncropped else "aligned")
    cohort_scores, is_best, is_enrolled = score_cohort(fitted, cohort)
    impostors, rows = score_held_out_people(fitted, identity, cohort, rate)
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
    is_match = cohort_scores == cohort_scores.max(axis=1, keepdims=True)  # The gap is between best matches.
    highest = (cohort_scores + is_match * max(domain_gap, 0)).max(axis=0, where=~is_best, initial=-np.inf)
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
        return _FOR_FUSED_EMBEDDINGS if fitted.recognizer.recipe.joins else _FOR_EMBEDDINGS
    lights = [shading(to_frame(crop)) for part in split_parts(typical) if part.ndim == 3 for crop in part]
    one_sided = [harsh_light((light - light[:, ::-1]).ravel() / 2) for light in lights]
    harshness = float(np.mean([light @ light for light in one_sided] or 0))
    return _FOR_PIXELS + _PER_DEGRADATION * usual_degradation + _PER_SIDE_LIGHT * harshness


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
    checked = (offsets[fitted.labels] > 0) & (place_within_person(fitted.labels) < _MAX_CHECKED)
    if checked.any():
        room = (fitted.raw_score(fitted.samples[checked]).score - threshold).clip(0)
        np.minimum.at(offsets, fitted.labels[checked], (1 - 2 * _CEILING_MARGIN) * room)
    return offsets
