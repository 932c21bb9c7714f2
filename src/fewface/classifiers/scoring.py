"""Asking any classifier what it can do, and for a score of every person."""

import inspect
from typing import Any

import numpy as np

from fewface.errors import InputError

Labelled = tuple[np.ndarray, np.ndarray]
"""Rows, and the person of each."""

SCORERS = ("class_scores", "decision_function", "predict_proba")


def scorer_of(estimator: Any) -> str | None:
    """Its first method of `SCORERS` that has a column for each person."""
    scorers = [name for name in SCORERS if hasattr(estimator, name)]
    if getattr(estimator, "decision_function_shape", None) == "ovo":  # a column for each pair of people
        scorers.remove("decision_function")
    return next(iter(scorers), None)


def learns_generic(estimator: Any) -> bool:
    """Whether its ``fit`` takes the rows and labels of people outside the gallery."""
    return hasattr(estimator, "fit") and "generic" in inspect.signature(estimator.fit).parameters


def bare(estimator: Any) -> Any:
    """What scores for a fitted estimator: its ``scorer_``, which needs no scikit-learn, or else itself.

    A subclass of the user's may score otherwise, so only fewface's own classes count.
    """
    is_ours = type(estimator).__module__.startswith("fewface.")
    return getattr(estimator, "scorer_", estimator) if is_ours else estimator


def scores_of(classifier: Any, rows: Any, shape: tuple[int, int]) -> np.ndarray:
    """A fitted classifier's scores, which must have this `shape`: probes by people."""
    name = str(scorer_of(classifier))
    scores = np.asarray(getattr(classifier, name)(rows), np.float64)
    if name == "decision_function" and scores.shape == shape[:1] and shape[1] == 2:  # scikit-learn's form
        scores = np.column_stack([-scores, scores])
    if scores.shape != shape:
        raise InputError(f"{name} gave shape {scores.shape}, not {shape}: a score for each probe and person.")
    if np.isnan(scores).any():
        raise InputError(f"{name} gave scores that are NaN.")
    return scores
