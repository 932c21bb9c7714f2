"""Choosing every search method's setting by one rule: the fastest whose answers are good enough."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import GallerySplit
from benchmarks.timing import best_time, best_times, time_call
from fewface.search.base import SearchResult

Settings = dict[str, Any]
_N_FINALISTS = 3  # After a quick timing of all good settings, this many are timed carefully.


def settings_grid(name: str, values: Sequence[Any], **fixed: Any) -> list[Settings]:
    """Return one settings dictionary for each value of the parameter `name`, all with the `fixed` ones."""
    return [{**fixed, name: value} for value in values]


@dataclass(frozen=True)
class SearchMethod:
    """A search method and the settings to try.

    `make` is called with each of the `builds`, and its result is fitted once. A ladder is a list of query
    settings, which need no new fit, from the cheapest to the most accurate.
    """

    name: str
    make: Callable[..., Any]
    builds: Sequence[Settings] = ({},)
    ladders: Sequence[Sequence[Settings]] = ([{}],)


@dataclass(frozen=True)
class OperatingPoint:
    """A fitted search method at one setting, with its results for all probes."""

    model: Any
    settings: Settings
    build_seconds: float
    result: SearchResult
    quality: float  # The accuracy or the recall, from 0 to 1.

    def describe(self) -> str:
        """Return the settings as the text of a table cell."""
        return ", ".join(f"{name}={value}" for name, value in self.settings.items())


def _cheapest_points(
    method: SearchMethod, split: GallerySplit, quality: Callable[[SearchResult], float], goal: float
) -> Iterator[OperatingPoint]:
    """Yield, for each build and ladder, the first setting that reaches `goal`, or else the last."""
    split.gallery.setflags(write=False)  # An estimator would copy a writable gallery.
    for build in method.builds:
        seconds, fitted = time_call(partial(method.make(**build).fit, split.gallery, split.labels))
        for ladder in method.ladders:
            for query_settings in ladder:
                model = copy(fitted)
                vars(model).update(query_settings)
                result = model.search(split.probes)
                if quality(result) >= goal:
                    break
            yield OperatingPoint(model, build | query_settings, seconds, result, quality(result))


def tune(
    method: SearchMethod, split: GallerySplit, quality: Callable[[SearchResult], float], goal: float
) -> OperatingPoint:
    """Return the fastest operating point whose `quality` reaches `goal`, or the best one if none does."""
    points = list(_cheapest_points(method, split, quality, goal))
    good = [point for point in points if point.quality >= goal]
    if not good:
        return max(points, key=lambda point: point.quality)
    if len(good) == 1:
        return good[0]
    good.sort(key=lambda point: best_time(partial(point.model.search, split.probes), budget=0.03))
    finalists = good[:_N_FINALISTS]
    times = best_times({i: partial(point.model.search, split.probes) for i, point in enumerate(finalists)})
    return finalists[min(times, key=times.__getitem__)]


def warm_up(method: SearchMethod, split: GallerySplit) -> None:
    """Run a method on a small gallery, so that no build time includes compiling or loading its kernels."""
    method.make(**method.builds[0]).fit(split.gallery[:200], split.labels[:200]).search(split.probes[:2])


def extra_megabytes(model: Any, gallery: np.ndarray) -> float:
    """Return the memory that a fitted method holds beyond the gallery's features."""

    def size(value: Any) -> int:
        if isinstance(value, tuple):
            return sum(map(size, value))
        if isinstance(value, np.ndarray) and not np.may_share_memory(value, gallery):
            return value.nbytes
        return 0

    n_bytes = size(tuple(vars(model).values()))
    if hasattr(model, "index_bytes"):  # The wrappers in `benchmarks.peers` hold another library's index.
        n_bytes += model.index_bytes()
    return n_bytes / 1e6
