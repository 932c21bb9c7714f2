"""The optional abilities of an estimator. No other module inspects an estimator's attributes."""

from dataclasses import dataclass
from typing import Any, Self

from fewface.classifiers.scoring import accepts_generic_people, score_method_name
from fewface.features.base import FeatureKind


@dataclass(frozen=True)
class Abilities:
    """What an estimator can do besides ``fit`` and ``predict``."""

    accepts: tuple[FeatureKind, ...] | None
    """The kinds of feature vector that it can use, if its attribute ``accepts`` names them."""

    scorer: str | None
    """The name of its method that scores every person for each probe."""

    searches: bool
    """Whether its ``search`` returns indices into ``labels_``, distances and counts of distances."""

    query_params: tuple[str, ...]
    """The parameters that can change without a new fit. ``sweep`` tries many settings of them at once."""

    needs: dict[str, dict[str, Any]]
    """The arguments of ``fit`` that can be precomputed, each with the settings that compute it."""

    learns_generic: bool
    """Whether ``fit`` takes ``generic``: the feature vectors and labels of people outside the gallery."""

    @classmethod
    def of(cls, estimator: Any) -> Self:
        return cls(
            accepts=tuple(estimator.accepts) if hasattr(estimator, "accepts") else None,
            scorer=score_method_name(estimator),
            searches=hasattr(estimator, "search") and hasattr(estimator, "labels_"),
            query_params=tuple(getattr(estimator, "query_params", ())),
            needs=estimator.needs() if hasattr(estimator, "needs") else {},
            learns_generic=accepts_generic_people(estimator),
        )
