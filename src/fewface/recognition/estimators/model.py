"""An unfitted method: any transformers, followed by a classifier."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fewface.classifiers.scoring import Labelled
from fewface.errors import InputError
from fewface.features.base import Layout
from fewface.recognition.estimators.abilities import Abilities
from fewface.recognition.estimators.fitted import Fitted

_CALLED = {"image": "images", "patches": "patches", "histogram": "histograms", "vector": "feature vectors"}


class Step(NamedTuple):
    """An estimator, and the parameters that the user has set, which a layout leaves alone."""

    estimator: Any
    fixed: Collection[str] = ()

    def unpacked(self) -> Iterator["Step"]:
        """Yield the steps of a scikit-learn pipeline, or else this step."""
        if type(self.estimator) is not Pipeline:
            yield self
            return
        for name, part in self.estimator.steps:
            if part not in (None, "passthrough"):
                fixed = [key.partition("__")[2] for key in self.fixed if key.startswith(f"{name}__")]
                yield from Step(part, fixed).unpacked()

    def for_rows(self, layout: Layout) -> Any:
        """Return a clone that is told the layout of its features. Refuse a layout that it would misread."""
        estimator = clone(self.estimator)
        params = estimator.get_params()
        parts = {"": estimator} | {f"{name}__": value for name, value in params.items()}
        transformed = tuple(
            f"{prefix}{name}__"
            for prefix, part in parts.items()
            if isinstance(part, Pipeline)
            for name, _ in part.steps[1:]
        )
        names = {key: key.rpartition("__")[2] for key in params if not key.startswith(transformed)}
        accepts = Abilities.of(estimator).accepts
        if accepts is None and (shapes := [params[key] for key in names if names[key] == "image_shape"]):
            accepts = ("image",) if any(shape is None for shape in shapes) else ("image", "vector")
        if accepts is not None and layout.rows not in accepts:
            advice = " If these are flattened images, give their `image_shape` in `params`."
            takes = " or ".join(_CALLED.get(rows, rows) for rows in accepts)
            raise InputError(
                f"{type(estimator).__name__} takes {takes}, and would get {_CALLED[layout.rows]}. "
                "Give it another input, such as `pixels` for images."
                + advice
                * (layout.rows == "vector" and "image" in accepts)
            )
        known = {name: value for name, value in layout._asdict().items() if name != "rows" and value}
        told = {key: known[name] for key, name in names.items() if name in known and key not in self.fixed}
        return estimator.set_params(**told) if told else estimator


@dataclass(frozen=True)
class Model:
    """A method that is not yet fitted, for rows of one layout."""

    steps: list[Step]
    layout: Layout

    @property
    def classifier(self) -> Any:
        return self.steps[-1].estimator

    @property
    def needs(self) -> dict[str, dict[str, Any]]:
        """Return the arguments of ``fit`` that can be precomputed. After a transformer, none can."""
        return Abilities.of(self.classifier).needs if len(self.steps) == 1 else {}

    @property
    def query_params(self) -> tuple[str, ...]:
        return Abilities.of(self.classifier).query_params

    @property
    def scores(self) -> bool:
        """Return whether the classifier scores every person."""
        return Abilities.of(self.classifier).scorer is not None

    @property
    def learns_generic(self) -> bool:
        return Abilities.of(self.classifier).learns_generic

    def fit(
        self, rows: NDArray[Any], labels: NDArray[np.int64], generic: Labelled | None = None, **ready: Any
    ) -> Fitted:
        """Fit every step. `ready` holds what `needs` names. Steps get the layout until the columns change."""
        layout, transformers = self.layout, []
        learns = generic is not None and self.learns_generic
        for step in self.steps[:-1]:
            transformers.append(transformer := step.for_rows(layout))
            width = np.shape(rows)[1:]
            rows = Pipeline([("only", transformer)]).fit_transform(rows, labels)
            if np.shape(rows)[1:] != width or _renames_columns(transformer):
                layout = Layout("vector")
            if generic and learns:
                generic = transformer.transform(generic[0]), generic[1]
        classifier, people = self.steps[-1].for_rows(layout), np.unique(labels)
        classifier.fit(rows, labels, **ready, **{"generic": generic} if learns else {})
        return Fitted(transformers, classifier, np.asarray(getattr(classifier, "classes_", people)))


def _renames_columns(transformer: Any) -> bool:
    """Return whether a transformer makes new columns, as PCA does even if it keeps their number."""
    try:
        return any(name != f"x{i}" for i, name in enumerate(transformer.get_feature_names_out()))
    except (AttributeError, TypeError, ValueError):  # it, or a part of it, does not say
        return False
