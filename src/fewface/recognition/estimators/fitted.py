"""Querying a fitted estimator, whichever of the optional abilities it has."""

from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.scoring import checked_class_scores, fitted_scorer_of
from fewface.errors import InputError
from fewface.recognition.estimators.abilities import Abilities
from fewface.recognition.estimators.predictions import Predictions


@dataclass(frozen=True)
class FittedEstimatorChain:
    """A method's fitted transformers and classifier. `classes` label the columns of its scores."""

    transformers: list[Any]
    classifier: Any
    classes: NDArray[Any]

    @cached_property
    def abilities(self) -> Abilities:
        return Abilities.of(self.classifier)

    @property
    def storable_scorer(self) -> Any:
        """Return a scorer that works without scikit-learn, or None if the method has none."""
        scorer = fitted_scorer_of(self.classifier)
        return None if self.transformers or hasattr(scorer, "fit") else scorer

    def predict_with_scores(self, rows: NDArray[Any], second_pass: bool = True) -> Predictions:
        """Identify the probes. The measured time leaves out scores that the labels do not need.

        Without `second_pass`, such scores are not computed.
        """
        scorer = self.abilities.scorer
        start = perf_counter()
        n_probes = len(rows)
        rows = self._transformed(rows)
        seconds = perf_counter() - start
        predicts_from_scores = scorer == "class_scores" and not self.abilities.searches
        # Scoring separately uses the rows a second time, and a method may change its argument.
        scores_separately = scorer and second_pass and not predicts_from_scores
        probes = rows.copy() if scores_separately else rows
        start = perf_counter()
        if self.abilities.searches:
            answers = self._from_search(self.classifier.search(probes))
        elif predicts_from_scores:
            scores = self._scores(probes, n_probes)
            answers = Predictions(self.classes[scores.argmax(axis=1)], scores.max(axis=1), scores)
        else:
            answers = Predictions(np.asarray(self.classifier.predict(probes)))
        answers = answers._replace(seconds=seconds + perf_counter() - start)
        if answers.label.shape != (n_probes,):
            raise InputError(
                f"predict gave shape {answers.label.shape} for {n_probes} probes, not one label each."
            )
        if not np.issubdtype(answers.label.dtype, np.number) or np.any(answers.label % 1):
            raise InputError("predict must give the labels that fit was given.")
        if scores_separately:
            scores = self._scores(rows, n_probes)
            answers = answers._replace(confidence=scores.max(axis=1), scores=scores)
        return answers

    def scores(self, rows: NDArray[Any]) -> NDArray[np.floating]:
        """Return every class's score for each probe, with shape (probes, classes)."""
        return self._scores(self._transformed(rows), len(rows))

    def sweep(self, rows: NDArray[Any], settings: list[dict[str, Any]]) -> list[Predictions]:
        """Return the answers at each setting of the query parameters, from one search of each probe."""
        return list(map(self._from_search, self.classifier.sweep(self._transformed(rows), settings)))

    def _transformed(self, rows: Any) -> Any:
        for transformer in self.transformers:
            rows = transformer.transform(rows)
        return rows

    def _from_search(self, result: Any) -> Predictions:
        if np.isnan(result.distance).any():
            raise InputError("search gave distances that are NaN.")
        return Predictions(self.classifier.labels_[result.index], -result.distance, None, result.n_distances)

    def _scores(self, rows: Any, n_probes: int) -> NDArray[np.floating]:
        return checked_class_scores(self.classifier, rows, (n_probes, len(self.classes)))
