"""Running a fitted method on the probes of one repeat, and timing it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.pooling import pool_answers
from fewface.recognition.estimators.fitted import FittedEstimatorChain
from fewface.recognition.estimators.predictions import Predictions, true_ranks

PHOTOS_PER_BLOCK = 2048  # The most photos that a method is given at once, which bounds the memory.
MAX_TIMED_PROBES = 256  # `sweep_probes` times each setting on this many probes, to bound the cost of timing.
SHORT_SECONDS = 0.05  # A timing up to this is noisy, so the best of three is taken.

RowLoader = Callable[[NDArray[np.int64]], NDArray[np.float32]]
"""A function from the indices of some photos to their feature vectors."""

ResultColumns = dict[str, NDArray[Any]]
"""One grid point's results as they are stored: named arrays, most with an entry for each probe."""


@dataclass(frozen=True)
class ProbeBatch:
    """Some probes, with access to their feature vectors."""

    pools: NDArray[np.int64]  # The photos of each probe, as (probes, pool size).
    load_rows: RowLoader
    person: NDArray[np.int64]  # For every photo of the dataset.
    has_face: NDArray[np.bool_]  # For every photo of the dataset.

    def select_probes(self, index: Any) -> "ProbeBatch":
        """Return the probes at a slice or an array of positions."""
        return replace(self, pools=self.pools[index])

    def blocks(self) -> Iterator["ProbeBatch"]:
        """Yield the probes in batches that are small enough to hold in memory."""
        size = max(1, PHOTOS_PER_BLOCK // self.pools.shape[1])
        for start in range(0, len(self.pools), size):
            yield self.select_probes(slice(start, start + size))

    def features(self) -> NDArray[np.float32]:
        """Return a feature vector for every photo of every probe."""
        return self.load_rows(self.pools.ravel())

    def answers_per_probe(self, fitted: FittedEstimatorChain, answers: Predictions) -> Predictions:
        """Return one answer for each probe, from the answers for its photos."""
        return pool_answers(answers, fitted.classes, self.has_face[self.pools])


def run_probes(fitted: FittedEstimatorChain, probes: ProbeBatch) -> ResultColumns:
    """Identify the probes, and return the per-probe results and the seconds spent."""
    _warm_up(fitted, probes)
    parts = []
    for block in probes.blocks():
        answers = _timed_answers(fitted, block)
        parts.append(_result_columns(fitted, answers, block) | {"seconds": np.array([answers.seconds])})
    return concatenate_columns(parts)


def answer_probes(fitted: FittedEstimatorChain, probes: ProbeBatch, needs_scores: bool) -> ResultColumns:
    """Identify each probe once, untimed. Scores that cost extra are given only if `needs_scores`."""
    return concatenate_columns(
        [
            _result_columns(fitted, fitted.predict_with_scores(block.features(), needs_scores), block)
            for block in probes.blocks()
        ]
    )


def sweep_probes(
    fitted: FittedEstimatorChain, settings: list[dict[str, Any]], probes: ProbeBatch
) -> list[ResultColumns]:
    """Return the results of `run_probes` at each of many settings of a search's query parameters.

    One search of each probe gives the answers for all settings. Each setting's time is extrapolated from a
    run of its own on a sample of the probes.
    """
    parts_by_setting: list[list[ResultColumns]] = [[] for _ in settings]
    for block in probes.blocks():
        for parts, answers in zip(parts_by_setting, fitted.sweep(block.features(), settings), strict=True):
            parts.append(_result_columns(fitted, answers, block))
    _warm_up(fitted, probes)
    n_probes = len(probes.pools)
    sample = probes.select_probes(np.linspace(0, n_probes - 1, min(MAX_TIMED_PROBES, n_probes)).astype(int))
    results = []
    for parts, setting in zip(parts_by_setting, settings, strict=True):
        threshold = fitted.classifier.set_params(**setting).threshold_
        seconds = _timed_answers(fitted, sample).seconds * n_probes / len(sample.pools)
        results.append(
            concatenate_columns(parts) | {"seconds": np.array([seconds]), "threshold": np.array([threshold])}
        )
    return results


def concatenate_columns(parts: list[ResultColumns]) -> ResultColumns:
    """Concatenate the results of several blocks or repeats, array by array."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _warm_up(fitted: FittedEstimatorChain, probes: ProbeBatch) -> None:
    """Identify two probes, so that the loading of compiled code is not timed."""
    fitted.predict_with_scores(probes.select_probes(slice(2)).features())


def _timed_answers(fitted: FittedEstimatorChain, probes: ProbeBatch) -> Predictions:
    answers = fitted.predict_with_scores(probes.features())
    if answers.seconds > SHORT_SECONDS:
        return answers
    repeated = [fitted.predict_with_scores(probes.features()).seconds for _ in range(2)]
    return answers._replace(seconds=min(answers.seconds, *repeated))


def _result_columns(fitted: FittedEstimatorChain, answers: Predictions, probes: ProbeBatch) -> ResultColumns:
    """Turn the answers for the photos into the per-probe arrays that are stored."""
    answers = probes.answers_per_probe(fitted, answers)
    columns: ResultColumns = {"answer": answers.label.astype(np.int32)}
    if answers.confidence is not None:
        columns["confidence"] = np.nan_to_num(answers.confidence.astype(np.float64))
    if answers.scores is not None:
        true_person = probes.person[probes.pools[:, 0]]
        columns["rank"] = true_ranks(answers, fitted.classes, true_person).astype(np.int32)
    if answers.n_distances is not None:
        columns["n_distances"] = answers.n_distances.astype(np.int32)
    return columns
