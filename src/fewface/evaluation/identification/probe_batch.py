"""Putting the probes of one repeat to a fitted method, and timing it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.pooling import pooled
from fewface.recognition.estimators.answers import Answers, true_ranks
from fewface.recognition.estimators.fitted import Fitted

BLOCK = 2048  # photos in memory at once
TIMED_PROBES = 256  # of a setting whose answers come from a shared trace
SHORT_SECONDS = 0.05  # a shorter timing is the best of three

Rows = Callable[[NDArray[np.int64]], NDArray[np.float32]]
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Questions:
    """Probes, each a row of photos in `pools`. The other fields answer for any photo of the dataset."""

    pools: NDArray[np.int64]
    rows: Rows
    person: NDArray[np.int64]
    found: NDArray[np.bool_]

    def only(self, which: Any) -> "Questions":
        return replace(self, pools=self.pools[which])

    def blocks(self) -> Iterator["Questions"]:
        size = max(1, BLOCK // self.pools.shape[1])
        return (self.only(slice(start, start + size)) for start in range(0, len(self.pools), size))

    def features(self) -> NDArray[np.float32]:
        return self.rows(self.pools.ravel())

    def joined(self, fitted: Fitted, answers: Answers) -> Answers:
        """An answer for each probe, from those for its photos."""
        return pooled(answers, fitted.classes, self.found[self.pools])


def run_probes(fitted: Fitted, probes: Questions) -> Columns:
    """Per-probe results and the seconds spent."""
    fitted.ask(probes.only(slice(2)).features())  # loads compiled code
    parts = []
    for block in probes.blocks():
        answers = _timed(fitted, block)
        parts.append(_columns(fitted, answers, block) | {"seconds": np.array([answers.seconds])})
    return join(parts)


def sweep_probes(fitted: Fitted, settings: list[dict[str, Any]], probes: Questions) -> list[Columns]:
    """Like `run_probes` for many query settings, which one search trace answers. Times are of real runs."""
    parts: list[list[Columns]] = [[] for _ in settings]
    for block in probes.blocks():
        for own, answers in zip(parts, fitted.sweep(block.features(), settings), strict=True):
            own.append(_columns(fitted, answers, block))
    fitted.ask(probes.only(slice(2)).features())
    n = len(probes.pools)
    sample = probes.only(np.linspace(0, n - 1, min(TIMED_PROBES, n)).astype(int))
    results = []
    for own, setting in zip(parts, settings, strict=True):
        threshold = fitted.classifier.set_params(**setting).threshold_
        seconds = _timed(fitted, sample).seconds * n / len(sample.pools)
        results.append(join(own) | {"seconds": np.array([seconds]), "threshold": np.array([threshold])})
    return results


def join(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _timed(fitted: Fitted, probes: Questions) -> Answers:
    answers = fitted.ask(probes.features())
    if answers.seconds > SHORT_SECONDS:
        return answers
    return answers._replace(
        seconds=min(answers.seconds, *(fitted.ask(probes.features()).seconds for _ in range(2)))
    )


def _columns(fitted: Fitted, answers: Answers, probes: Questions) -> Columns:
    answers, truth = probes.joined(fitted, answers), probes.person[probes.pools[:, 0]]
    columns: Columns = {"answer": answers.label.astype(np.int32)}
    if answers.confidence is not None:
        columns["confidence"] = np.nan_to_num(answers.confidence.astype(np.float64))
    if answers.scores is not None:
        columns["rank"] = true_ranks(answers, fitted.classes, truth).astype(np.int32)
    if answers.n_distances is not None:
        columns["n_distances"] = answers.n_distances.astype(np.int32)
    return columns
