"""An unfitted method: any transformers, followed by a classifier."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fewface.classifiers.scoring import LabelledRows
from fewface.errors import InputError
from fewface.features.base import FeatureLayout
from fewface.recognition.estimators.abilities import Abilities
from fewface.recognition.estimators.fitted import FittedEstimatorChain

# What error messages call each kind of feature vector.
_KIND_NAMES = {
    "image": "images",
    "patches": "patches",
    "histogram": "histograms",
    "vector": "feature vectors",
}


class Step(NamedTuple):
    """An estimator, with the names of the parameters that the user has set. No layout overrides those."""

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

    def clone_for_layout(self, layout: FeatureLayout) -> Any:
        """Return a clone whose parameters, such as ``image_shape``, describe the layout of its features.

        Raise `InputError` if the estimator would misread that layout.
        """
        estimator = clone(self.estimator)
        params = estimator.get_params()
        # The later steps of a nested pipeline get transformed features, which the layout does not describe.
        parts = {"": estimator} | {f"{name}__": value for name, value in params.items()}
        transformed = tuple(
            f"{prefix}{name}__"
            for prefix, part in parts.items()
            if isinstance(part, Pipeline)
            for name, _ in part.steps[1:]
        )
        names = {key: key.rpartition("__")[2] for key in params if not key.startswith(transformed)}
        _require_layout(estimator, layout, [params[key] for key in names if names[key] == "image_shape"])
        known = {name: value for name, value in layout._asdict().items() if name != "rows" and value}
        changes = {key: known[name] for key, name in names.items() if name in known and key not in self.fixed}
        return estimator.set_params(**changes) if changes else estimator


@dataclass(frozen=True)
class EstimatorChain:
    """A method's unfitted steps, of which the last is the classifier, and the layout of their input."""

    steps: list[Step]
    layout: FeatureLayout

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
    def has_scores(self) -> bool:
        """Return whether the classifier scores every person."""
        return Abilities.of(self.classifier).scorer is not None

    @property
    def learns_generic(self) -> bool:
        return Abilities.of(self.classifier).learns_generic

    def fit(
        self,
        rows: NDArray[Any],
        labels: NDArray[np.int64],
        generic: LabelledRows | None = None,
        **precomputed: Any,
    ) -> FittedEstimatorChain:
        """Fit every step. `precomputed` holds the arguments that `needs` names.

        Steps are given the layout up to the first transformer that changes the columns.
        """
        layout, transformers = self.layout, []
        uses_generic = generic is not None and self.learns_generic
        for step in self.steps[:-1]:
            transformer = step.clone_for_layout(layout)
            transformers.append(transformer)
            width = np.shape(rows)[1:]
            rows = Pipeline([("only", transformer)]).fit_transform(rows, labels)
            if np.shape(rows)[1:] != width or _renames_columns(transformer):
                layout = FeatureLayout("vector")
            if generic and uses_generic:
                generic = transformer.transform(generic[0]), generic[1]
        classifier = self.steps[-1].clone_for_layout(layout)
        people = np.unique(labels)
        generic_argument = {"generic": generic} if uses_generic else {}
        classifier.fit(rows, labels, **precomputed, **generic_argument)
        return FittedEstimatorChain(
            transformers, classifier, np.asarray(getattr(classifier, "classes_", people))
        )


def _require_layout(estimator: Any, layout: FeatureLayout, image_shapes: list[Any]) -> None:
    """Raise `InputError` unless the estimator can use this kind of feature vector.

    `image_shapes` are the values of its ``image_shape`` parameters. An estimator that has one takes images,
    and also plain vectors if the shape is set.
    """
    accepts = Abilities.of(estimator).accepts
    if accepts is None and image_shapes:
        accepts = ("image",) if any(shape is None for shape in image_shapes) else ("image", "vector")
    if accepts is None or layout.rows in accepts:
        return
    takes = " or ".join(_KIND_NAMES.get(kind, kind) for kind in accepts)
    message = (
        f"{type(estimator).__name__} takes {takes}, and would get {_KIND_NAMES[layout.rows]}. "
        "Give it another input, such as `pixels` for images."
    )
    if layout.rows == "vector" and "image" in accepts:
        message += " If these are flattened images, give their `image_shape` in `params`."
    raise InputError(message)


def _renames_columns(transformer: Any) -> bool:
    """Return whether a transformer makes new columns, as PCA does even if it keeps their number."""
    try:
        return any(name != f"x{i}" for i, name in enumerate(transformer.get_feature_names_out()))
    except (AttributeError, TypeError, ValueError):  # It, or a part of it, does not name its columns.
        return False
