"""Putting the probes of one repeat to a fitted method, and timing it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.answers import Answers, true_ranks
from fewface.evaluation.model import Fitted

BLOCK = 2048  # probes in memory at once
TIMED_PROBES = 256  # of a setting whose answers come from a shared trace
SHORT_SECONDS = 0.05  # a shorter timing is the best of three

Rows = Callable[[NDArray[np.int64]], NDArray[np.float32]]
Columns = dict[str, NDArray[Any]]


def run_probes(fitted: Fitted, rows: Rows, images: NDArray[np.int64], truth: NDArray[np.int64]) -> Columns:
    """Per-probe results and the seconds spent. `rows` gives the features of some `images`."""
    fitted.ask(rows(images[:2]))  # loads compiled code
    parts = []
    for block in _blocks(len(images)):
        answers = _timed(fitted, rows, images[block])
        parts.append(_columns(fitted, answers, truth[block]) | {"seconds": np.array([answers.seconds])})
    return join(parts)


def sweep_probes(
    fitted: Fitted,
    settings: list[dict[str, Any]],
    rows: Rows,
    images: NDArray[np.int64],
    truth: NDArray[np.int64],
) -> list[Columns]:
    """Like `run_probes` for many query settings, which one search trace answers. Times are of real runs."""
    parts: list[list[Columns]] = [[] for _ in settings]
    for block in _blocks(len(images)):
        for own, answers in zip(parts, fitted.sweep(rows(images[block]), settings), strict=True):
            own.append(_columns(fitted, answers, truth[block]))
    fitted.ask(rows(images[:2]))
    sample = images[np.linspace(0, len(images) - 1, min(TIMED_PROBES, len(images))).astype(int)]
    results = []
    for own, setting in zip(parts, settings, strict=True):
        threshold = fitted.classifier.set_params(**setting).threshold_
        seconds = _timed(fitted, rows, sample).seconds * len(images) / len(sample)
        results.append(join(own) | {"seconds": np.array([seconds]), "threshold": np.array([threshold])})
    return results


def join(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _blocks(n: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, n, BLOCK)]


def _timed(fitted: Fitted, rows: Rows, images: NDArray[np.int64]) -> Answers:
    answers = fitted.ask(rows(images))
    if answers.seconds > SHORT_SECONDS:
        return answers
    return answers._replace(
        seconds=min(answers.seconds, *(fitted.ask(rows(images)).seconds for _ in range(2)))
    )


def _columns(fitted: Fitted, answers: Answers, truth: NDArray[np.int64]) -> Columns:
    columns: Columns = {"answer": answers.label.astype(np.int32)}
    if answers.confidence is not None:
        columns["confidence"] = np.nan_to_num(answers.confidence.astype(np.float64))
    if answers.scores is not None:
        columns["rank"] = true_ranks(answers, fitted.classes, truth).astype(np.int32)
    if answers.n_distances is not None:
        columns["n_distances"] = answers.n_distances.astype(np.int32)
    return columns
