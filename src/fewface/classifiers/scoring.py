"""Getting a score for every person from any classifier, or from its fitted scorer.

A *fitted scorer* (`CosineScorer`, `RobustScorer` or `FusionScorer`) is a record of what an estimator has
learned, with the method `class_scores`. The estimator checks its input, fits, and keeps the result in
``scorer_``, to which it leaves all scoring.

Scorers are separate objects so that a gallery can store one, and `fewface identify` need neither import
scikit-learn nor fit. On one core, the import takes 0.6 s and fitting robust CNR takes 0.2 s per 1,000 photos,
whereas the whole command takes 0.8 s for 4,260 photos (docs/performance.md). So a scorer's module, and all
that it imports, must not import scikit-learn.
"""

import inspect
from typing import Any

import numpy as np

from fewface.errors import InputError

LabelledRows = tuple[np.ndarray, np.ndarray]
"""Feature vectors ``(n_samples, n_features)``, and the person of each, ``(n_samples,)``."""

_SCORE_METHODS = ("class_scores", "decision_function", "predict_proba")  # In order of preference.


def score_method_name(estimator: Any) -> str | None:
    """Return the name of the estimator's method that scores each person, or None if it has none."""
    names = [name for name in _SCORE_METHODS if hasattr(estimator, name)]
    if getattr(estimator, "decision_function_shape", None) == "ovo":  # It scores pairs of people.
        names.remove("decision_function")
    return names[0] if names else None


def accepts_generic_people(estimator: Any) -> bool:
    """Return whether the estimator's ``fit`` takes the rows and labels of generic people."""
    return hasattr(estimator, "fit") and "generic" in inspect.signature(estimator.fit).parameters


def fitted_scorer_of(estimator: Any) -> Any:
    """Return a fitted estimator's fitted scorer, or the estimator itself if it has none.

    A user's subclass is always returned itself, because it may override the scoring.
    """
    if type(estimator).__module__.startswith("fewface."):
        return getattr(estimator, "scorer_", estimator)
    return estimator


def checked_class_scores(classifier: Any, rows: Any, shape: tuple[int, int]) -> np.ndarray:
    """Return a fitted classifier's float64 scores, which must have the `shape` ``(n_probes, n_people)``.

    Raise an `InputError` if they have another shape or contain NaN.
    """
    name = str(score_method_name(classifier))
    scores = np.asarray(getattr(classifier, name)(rows), np.float64)
    n_probes, n_people = shape
    if name == "decision_function" and n_people == 2 and scores.shape == (n_probes,):
        # For two classes, scikit-learn gives only the score of the second.
        scores = np.column_stack([-scores, scores])
    if scores.shape != shape:
        raise InputError(f"{name} gave shape {scores.shape}, not {shape}: a score for each probe and person.")
    if np.isnan(scores).any():
        raise InputError(f"{name} gave scores that are NaN.")
    return scores
