"""Choosing every search method's setting by one rule: the fastest whose answers are good enough."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import GallerySplit
from benchmarks.timing import best_times, time_call
from fewface.search.base import SearchResult

Settings = dict[str, Any]
# Each good setting is timed once. Of those within this factor of the fastest, this many are timed carefully.
_FINALIST_FACTOR, _N_FINALISTS = 1.3, 3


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
    max_probes: int | None = None  # If set, the method is so slow that it gets only this many probes.


class Build(NamedTuple):
    """A fitted search method, the settings that it was made with, and the seconds that its fit took."""

    model: Any
    settings: Settings
    seconds: float


@dataclass(frozen=True)
class OperatingPoint:
    """A fitted search method at one setting, with its results for all probes."""

    model: Any
    settings: Settings
    build_seconds: float
    search_seconds: float
    result: SearchResult
    quality: float  # The accuracy or the recall, from 0 to 1.

    def describe(self) -> str:
        """Return the settings as the text of a table cell."""
        return ", ".join(f"{name}={value}" for name, value in self.settings.items())


def fit_builds(method: SearchMethod, split: GallerySplit) -> list[Build]:
    """Fit each of a method's builds on the gallery."""
    split.gallery.setflags(write=False)  # An estimator would copy a writable gallery.
    builds = []
    for settings in method.builds:
        seconds, model = time_call(partial(method.make(**settings).fit, split.gallery, split.labels))
        builds.append(Build(model, settings, seconds))
    return builds


def _cheapest_point(
    build: Build,
    ladder: Sequence[Settings],
    probes: np.ndarray,
    quality: Callable[[SearchResult], float],
    goal: float,
) -> OperatingPoint:
    """Bisect a ladder for the first setting that reaches `goal`, and return that, or else the last."""

    @cache
    def point(rung: int) -> OperatingPoint:
        model = copy(build.model)
        vars(model).update(ladder[rung])
        # `ChiSquareIndex` tunes itself when it is first searched at a recall, which counts as building.
        tuning_seconds, _ = time_call(partial(model.search, probes[:1]))
        seconds, result = time_call(partial(model.search, probes))
        return OperatingPoint(
            model,
            build.settings | ladder[rung],
            build.seconds + tuning_seconds,
            seconds,
            result,
            quality(result),
        )

    return point(bisect_left(range(len(ladder) - 1), True, key=lambda rung: point(rung).quality >= goal))


def tune(
    method: SearchMethod,
    split: GallerySplit,
    quality: Callable[[SearchResult], float],
    goal: float,
    builds: Sequence[Build] = (),
) -> OperatingPoint:
    """Return the fastest operating point whose `quality` reaches `goal`, or the best one if none does.

    `builds` are the result of `fit_builds`, if the caller has it already.
    """
    probes = split.probes[: method.max_probes]
    points = [
        _cheapest_point(build, ladder, probes, quality, goal)
        for build in builds or fit_builds(method, split)
        for ladder in method.ladders
    ]
    good = [point for point in points if point.quality >= goal]
    if not good:
        return max(points, key=lambda point: point.quality)
    good.sort(key=lambda point: point.search_seconds)
    finalists = [
        p for p in good[:_N_FINALISTS] if p.search_seconds <= _FINALIST_FACTOR * good[0].search_seconds
    ]
    if len(finalists) == 1:
        return finalists[0]
    times = best_times({i: partial(point.model.search, probes) for i, point in enumerate(finalists)})
    return finalists[min(times, key=times.__getitem__)]


def warm_up(method: SearchMethod, split: GallerySplit) -> None:
    """Run a method on a small gallery, so that no build time includes compiling or loading its kernels."""
    model = method.make(**method.builds[0]).fit(split.gallery[:200], split.labels[:200])
    vars(model).update(method.ladders[0][0])
    model.search(split.probes[:2])


def extra_megabytes(model: Any, gallery: np.ndarray) -> float:
    """Return the memory that a fitted method holds beyond the gallery's features."""

    def sizes(value: Any) -> set[tuple[int, int]]:
        """Return the address and size of each array, so that one that is held twice counts once."""
        if isinstance(value, tuple):
            return set().union(*map(sizes, value))
        if isinstance(value, np.ndarray) and not np.may_share_memory(value, gallery):
            return {(value.ctypes.data, value.nbytes)}
        return set()

    n_bytes = sum(size for _, size in sizes(tuple(vars(model).values())))
    if hasattr(model, "index_bytes"):  # The wrappers in `benchmarks.peers` hold another library's index.
        n_bytes += model.index_bytes()
    return n_bytes / 1e6
