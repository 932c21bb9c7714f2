"""All that a method may do besides ``fit`` and ``predict``. Nothing else asks an estimator what it has."""

from dataclasses import dataclass
from typing import Any, Self

from fewface.classifiers.scoring import learns_generic, scorer_of
from fewface.features.base import Rows


@dataclass(frozen=True)
class Abilities:
    accepts: tuple[Rows, ...] | None
    """The rows that it can use, if its attribute ``accepts`` names them."""

    scorer: str | None
    """The name of its method that scores every person for each probe."""

    searches: bool
    """Once fitted, ``search`` gives positions in ``labels_``, their distances and a count of distances."""

    query_params: tuple[str, ...]
    """Parameters that need no new fit. ``sweep`` answers for many settings of them at once."""

    needs: dict[str, dict[str, Any]]
    """The arguments of ``fit`` that it can take ready-made, each with the settings that make it."""

    learns_generic: bool
    """``fit`` takes ``generic``: the rows and labels of people outside the gallery."""

    @classmethod
    def of(cls, estimator: Any) -> Self:
        return cls(
            accepts=tuple(estimator.accepts) if hasattr(estimator, "accepts") else None,
            scorer=scorer_of(estimator),
            searches=hasattr(estimator, "search") and hasattr(estimator, "labels_"),
            query_params=tuple(getattr(estimator, "query_params", ())),
            needs=estimator.needs() if hasattr(estimator, "needs") else {},
            learns_generic=learns_generic(estimator),
        )
