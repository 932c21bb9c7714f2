"""Setting a gallery's threshold."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.fitted import Fitted
from fewface.gallery.bounds import (
    ENOUGH_PEOPLE,
    REACH,
    beyond,
    capped,
    lowest_rate,
    tolerance_bound,
)
from fewface.gallery.enrolled import Calibration, Enrolled
from fewface.gallery.framing import WHOLE
from fewface.gallery.identifier import Identifier, Scored, fields, joined
from fewface.gallery.impostors import Impostors, impostors
from fewface.gallery.light import harsh_lights, relit
from fewface.gallery.reference import MAX_PEOPLE, lowest_borrowed_rate, reference_for
from fewface.gallery.scenery import scenery

_OWN_PHOTOS = 10
_OWN = "its own people"


class _TooFew(InputError):
    """The evidence does not reach the rate."""


def calibrated(gallery: Enrolled, fitted: Fitted, strangers: NDArray[Any] | None = None) -> Enrolled:
    """The gallery with its threshold. Samples of real `strangers` can only raise it."""
    scorer = None if gallery.identifier.foreign_code else fitted.bare  # an edit there may call for a new fit
    return replace(gallery, calibration=_calibration(gallery, fitted, strangers)._replace(scorer=scorer))


def _calibration(gallery: Enrolled, fitted: Fitted, strangers: NDArray[Any] | None) -> Calibration:
    identifier, check = gallery.identifier, check_score(gallery, fitted)
    counts = np.bincount(gallery.individuals)
    if len(counts) < 2:
        return Calibration(None, check, "it needs two people. Enroll another")
    own = _own_evidence(gallery, fitted)
    top = identifier.answer(fitted, gallery.samples[:: 1 + len(gallery.labels) // _OWN_PHOTOS]).score.max()
    others = own.scores if own and len(counts) > 2 else np.array([check])
    if check >= top and np.mean(others >= top) > gallery.rate:
        why = (
            f"{identifier.name} gives strangers as high a score as an enrolled photo. "
            "Choose a method whose scores tell how close a match is"
        )
        return Calibration(None, check, why, blind=True)
    try:
        threshold, basis = _against_people(identifier, fitted, own, counts, gallery.rate, top)
    except _TooFew as error:
        return Calibration(None, check, str(error))
    if strangers is not None and len(strangers):
        scores = identifier.answer(fitted, strangers).score
        threshold = max(threshold, np.quantile(scores, 1 - gallery.rate, method="higher"))
    if len(counts) < ENOUGH_PEOPLE:
        threshold = max(threshold, _against_light(gallery, fitted, top))
    if gallery.framing.crop != "detect":
        threshold = max(threshold, _against_scenery(identifier, fitted, top))
    if threshold >= top:
        why = (
            f"with {identifier.name}, not even an enrolled photo stands out from strangers and scenery. "
            "Choose another --method or a higher --false-positive-rate, or enroll more people"
        )
        return Calibration(None, check, why)
    return Calibration(float(threshold), check, basis)


def check_score(gallery: Enrolled, fitted: Fitted) -> float:
    blend = joined([own.mean(axis=0, keepdims=True).astype(own.dtype) for own in fields(gallery.samples)])
    return float(gallery.identifier.answer(fitted, blend).score[0])


def is_current(gallery: Enrolled, fitted: Fitted) -> bool:
    """Whether the threshold is set, and the method still scores as it did then."""
    return gallery.calibration is not None and math.isclose(
        check_score(gallery, fitted), gallery.calibration.check_score, rel_tol=1e-4, abs_tol=1e-7
    )


def accepted(gallery: Enrolled, scored: Scored) -> NDArray[np.bool_]:
    return scored.score > (math.inf if gallery.threshold is None else gallery.threshold)


def _own_evidence(gallery: Enrolled, fitted: Fitted) -> Impostors | None:
    try:
        return impostors(
            gallery.identifier, gallery.samples, gallery.numbers, gallery.individuals, gallery.rate, fitted
        )
    except InputError:  # an SVC cannot learn the one who is left of two, say
        if gallery.individuals.max() < MAX_PEOPLE:  # the cohort can mimic a gallery of this size
            return None
        raise


def _against_people(
    identifier: Identifier, fitted: Fitted, own: Impostors | None, counts: np.ndarray, rate: float, top: float
) -> tuple[float, str]:
    """The threshold, and what it rests on. `top` is the best score of an enrolled photo."""
    reach = lowest_rate(own) / REACH if own else 1
    if own and len(counts) >= ENOUGH_PEOPLE and rate >= reach:
        return tolerance_bound(own, rate, top), _OWN
    if rate < (lowest := lowest_borrowed_rate(identifier)):
        lowest = min(lowest, reach if len(counts) >= ENOUGH_PEOPLE else 1)
        raise _TooFew(
            f"{len(counts):,} people are too few to vouch for that. Enroll more, "
            f"or ask for a --false-positive-rate of {math.ceil(lowest * 1e5) / 1e5:g} or more"
        )
    try:
        reference = reference_for(identifier, fitted, counts, rate, top)
    except InputError as error:  # the method may need more photos than the cohort has
        if own is None:
            raise
        if len(counts) >= MAX_PEOPLE and rate >= reach:
            return tolerance_bound(own, rate, top), _OWN
        problem = f"it has few people, and on those who stand in for more, {str(error).rstrip('.')}"
        raise _TooFew(f"{problem}. Mend that, or enroll more people") from error
    if own is None:
        return reference.threshold, reference.basis
    return reference.moved_to(own, top), f"{_OWN} and {reference.basis}"


def _against_light(gallery: Enrolled, fitted: Fitted, top: float) -> float:
    """So few people seldom share a light, and so cannot show how well a stranger in it will match."""
    identifier = gallery.identifier
    grey = [i for i, part in enumerate(identifier.parts) if part.keeps == "grey"]
    if not (grey and (lights := harsh_lights(fields(gallery.samples)[grey[0]]))):
        return -math.inf
    cohort = fields(identifier.of_cohort(0, True)[:MAX_PEOPLE])
    probes = joined([relit(own, lights) if i in grey else own for i, own in enumerate(cohort)])
    scores = identifier.answer(fitted, probes).score
    # Strangers come in harsh light as often as the enrolled do. These are only a guide, so it aims lower.
    tail = gallery.rate / 3 * len(gallery.labels) / len(lights)
    if tail * len(scores) < 1:
        return beyond(scores, -math.log(tail * len(scores)), top)
    return capped(np.quantile(scores, 1 - min(tail, 1)), scores.min(), top)


def _against_scenery(identifier: Identifier, fitted: Fitted, top: float) -> float:
    """No detector stands before a gallery of prepared crops, so the threshold must do its work."""
    scores = []
    for sample in _scenery_samples(identifier):
        with suppress(InputError):  # what a method fails on gets no name either
            scores.append(identifier.answer(fitted, sample).score[0])
    return beyond(np.array(scores), 0.5, top) if len(scores) > 1 else -math.inf


@lru_cache(maxsize=4)
def _scenery_samples(identifier: Identifier) -> list[NDArray[Any]]:
    samples = []
    for rgb in scenery():
        with suppress(InputError):
            samples.append(identifier.samples_from(WHOLE.faces_of(rgb, identifier.views)[1]))
    return samples
