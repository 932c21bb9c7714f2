"""Querying a fitted estimator, whichever of the optional abilities it has."""

from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.scoring import bare, scores_of
from fewface.errors import InputError
from fewface.recognition.estimators.abilities import Abilities
from fewface.recognition.estimators.answers import Answers


@dataclass(frozen=True)
class Fitted:
    """A fitted method. `classes` are the labels of the columns of its scores."""

    transformers: list[Any]
    classifier: Any
    classes: NDArray[Any]

    @cached_property
    def abilities(self) -> Abilities:
        return Abilities.of(self.classifier)

    @property
    def bare(self) -> Any:
        """Return a scorer that works without scikit-learn, or None if the method has none."""
        scorer = bare(self.classifier)
        return None if self.transformers or hasattr(scorer, "fit") else scorer

    def ask(self, rows: NDArray[Any]) -> Answers:
        """Identify the probes. The measured time leaves out scores that the labels do not need."""
        scorer = self.abilities.scorer
        start = perf_counter()
        n, rows = len(rows), self._transformed(rows)
        seconds = perf_counter() - start
        by_scores = scorer == "class_scores" and not self.abilities.searches
        probes = rows.copy() if scorer and not by_scores else rows  # a method may change its rows
        start = perf_counter()
        if self.abilities.searches:
            answers = self._from_search(self.classifier.search(probes))
        elif by_scores:
            scores = self._scores(probes, n)
            answers = Answers(self.classes[scores.argmax(axis=1)], scores.max(axis=1), scores)
        else:
            answers = Answers(np.asarray(self.classifier.predict(probes)))
        answers = answers._replace(seconds=seconds + perf_counter() - start)
        if answers.label.shape != (n,):
            raise InputError(f"predict gave shape {answers.label.shape} for {n} probes, not one label each.")
        if not np.issubdtype(answers.label.dtype, np.number) or np.any(answers.label % 1):
            raise InputError("predict must give the labels that fit was given.")
        if scorer and not by_scores:
            scores = self._scores(rows, n)
            answers = answers._replace(confidence=scores.max(axis=1), scores=scores)
        return answers

    def scores(self, rows: NDArray[Any]) -> NDArray[np.floating]:
        return self._scores(self._transformed(rows), len(rows))

    def sweep(self, rows: NDArray[Any], settings: list[dict[str, Any]]) -> list[Answers]:
        """Return the answers at each setting of the query parameters, from one search of each probe."""
        return list(map(self._from_search, self.classifier.sweep(self._transformed(rows), settings)))

    def _transformed(self, rows: Any) -> Any:
        for transformer in self.transformers:
            rows = transformer.transform(rows)
        return rows

    def _from_search(self, found: Any) -> Answers:
        if np.isnan(found.distance).any():
            raise InputError("search gave distances that are NaN.")
        return Answers(self.classifier.labels_[found.index], -found.distance, None, found.n_distances)

    def _scores(self, rows: Any, n: int) -> NDArray[np.floating]:
        return scores_of(self.classifier, rows, (n, len(self.classes)))
