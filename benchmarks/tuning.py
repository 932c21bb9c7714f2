"""One rule for every method's operating point: its fastest setting whose answers are good enough."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import Split
from benchmarks.timing import best_time, race, timed
from fewface.search.base import SearchResult

Settings = dict[str, Any]
_FINALISTS = 3


def grid(name: str, values: Sequence[Any], **fixed: Any) -> list[Settings]:
    return [{**fixed, name: value} for value in values]


@dataclass(frozen=True)
class Method:
    """What to try: each build is fitted once, then each ladder of query settings is climbed, cheap first."""

    name: str
    make: Callable[..., Any]
    builds: Sequence[Settings] = ({},)
    ladders: Sequence[Sequence[Settings]] = ([{}],)


@dataclass(frozen=True)
class Point:
    """A fitted method at one setting, and how it did."""

    model: Any
    settings: Settings
    build_seconds: float
    result: SearchResult
    quality: float

    def describe(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.settings.items())


def _ladder_tops(
    method: Method, split: Split, quality: Callable[[SearchResult], float], goal: float
) -> Iterator[Point]:
    split.gallery.setflags(write=False)  # An estimator would copy a writable gallery.
    for build in method.builds:
        seconds, fitted = timed(partial(method.make(**build).fit, split.gallery, split.labels))
        for ladder in method.ladders:
            for rung in ladder:
                model = copy(fitted)
                vars(model).update(rung)
                result = model.search(split.probes)
                if quality(result) >= goal:
                    break
            yield Point(model, build | rung, seconds, result, quality(result))


def tune(method: Method, split: Split, quality: Callable[[SearchResult], float], goal: float) -> Point:
    """The fastest point that reaches `goal`, or the best one if none does."""
    points = list(_ladder_tops(method, split, quality, goal))
    good = [point for point in points if point.quality >= goal] or [max(points, key=lambda p: p.quality)]
    if len(good) == 1:
        return good[0]
    good.sort(key=lambda point: best_time(partial(point.model.search, split.probes), budget=0.03))
    times = race({i: partial(point.model.search, split.probes) for i, point in enumerate(good[:_FINALISTS])})
    return good[min(times, key=times.__getitem__)]


def warm_up(method: Method, split: Split) -> None:
    """Compile, or load what was compiled, so that no build time includes that."""
    method.make(**method.builds[0]).fit(split.gallery[:200], split.labels[:200]).search(split.probes[:2])


def megabytes(model: Any, gallery: np.ndarray) -> float:
    """The memory that a fitted method holds beyond the gallery's features."""

    def size(value: Any) -> int:
        if isinstance(value, tuple):
            return sum(map(size, value))
        own = isinstance(value, np.ndarray) and not np.may_share_memory(value, gallery)
        return value.nbytes if own else 0

    return (size(tuple(vars(model).values())) + getattr(model, "foreign_bytes", int)()) / 1e6
