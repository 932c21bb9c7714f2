"""Setting a gallery's threshold: each enrolled person plays the stranger to the others."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.open_set import require_strangers, threshold_for
from fewface.gallery.gallery import Gallery
from fewface.gallery.identifier import Identifier

DEFAULT_RATE = 0.05
MAX_FOLDS = 10


def numbered(labels: list[str]) -> NDArray[np.int64]:
    """Each label's position among the sorted people."""
    positions = {person: i for i, person in enumerate(sorted(set(labels)))}
    return np.array([positions[label] for label in labels])


def confidence(identifier: Identifier, fitted: Any, samples: NDArray[Any]) -> NDArray[np.float64]:
    scores = identifier.answer(fitted, samples).confidence
    if scores is None:
        raise InputError(
            f"{identifier.name} gives no scores, so it cannot tell strangers. "
            "It needs class_scores, decision_function or predict_proba."
        )
    return scores.astype(np.float64)


def check_score(identifier: Identifier, fitted: Any, samples: NDArray[Any]) -> float:
    return float(confidence(identifier, fitted, samples.mean(axis=0, keepdims=True).astype(samples.dtype))[0])


def calibrate(
    identifier: Identifier, labels: list[str], samples: NDArray[Any], rate: float | None
) -> Gallery:
    """A gallery, with the best score that each of its photos gets when its own person is left out."""
    person = numbered(labels)
    if rate is not None:
        require_strangers(len(labels), rate)
    if person.max() == 0:  # nobody is left to play the stranger
        return Gallery(identifier, labels, samples, rate, np.empty(0), 0)
    fold = person % MAX_FOLDS
    scores = np.empty(len(labels))
    try:
        for held in np.unique(fold):
            others = fold != held
            fitted = identifier.fit(samples[others], person[others])
            scores[~others] = confidence(identifier, fitted, samples[~others])
        check = check_score(identifier, identifier.fit(samples, person), samples)
    except InputError:
        raise
    except Exception as error:  # a method may raise anything
        raise InputError(
            f"{identifier.name} failed on these people: {type(error).__name__}: {error}"
        ) from error
    return Gallery(identifier, labels, samples, rate, scores, check)


def rate_of(gallery: Gallery) -> float:
    """The rate asked for, else the default, else the lowest that so few photos support."""
    return max(gallery.rate or DEFAULT_RATE, 1 / (len(gallery.stranger_scores) + 1))


def threshold_of(gallery: Gallery) -> float:
    if not len(gallery.stranger_scores):
        raise InputError("A threshold needs two people in the gallery. Enroll another, or use --closed-set.")
    return threshold_for(gallery.stranger_scores, rate_of(gallery))
