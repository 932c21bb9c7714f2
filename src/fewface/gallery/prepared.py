"""A fitted method that the gallery's file can hold, so that answering need not fit it again."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import fewface
from fewface.config.schema import Recipe
from fewface.evaluation.fitted import Fitted

if TYPE_CHECKING:
    from fewface.classifiers.robust_scorer import RobustScorer

_PREFIX = "fitted/"


def storable(recipe: Recipe, fitted: Fitted) -> "RobustScorer | None":
    """Robust CNR alone is both slow to fit and made of plain arrays."""
    is_robust = recipe.estimator == "fewface.RobustCNRClassifier" and not fitted.transformers
    return getattr(fitted.classifier, "scorer_", fitted.classifier) if is_robust else None


def as_fitted(scorer: "RobustScorer") -> Fitted:
    return Fitted([], scorer, np.arange(scorer.people.max() + 1))


def to_arrays(scorer: "RobustScorer | None") -> dict[str, Any]:
    arrays = scorer and scorer.arrays()
    return {_PREFIX + name: own for name, own in (arrays | {"code": _code()}).items()} if arrays else {}


def from_arrays(stored: Mapping[str, np.ndarray], people: np.ndarray) -> "RobustScorer | None":
    """None if there is none for these `people`, or if other code has fitted it."""
    with suppress(KeyError, ValueError):
        if stored[_PREFIX + "code"] == _code() and np.array_equal(stored[_PREFIX + "people"], people):
            from fewface.classifiers.robust_scorer import RobustScorer

            names = (name for name in stored if name.startswith(_PREFIX))
            return RobustScorer.from_arrays({name.removeprefix(_PREFIX): stored[name] for name in names})
    return None


@cache
def _code() -> str:
    files = sorted(Path(fewface.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
