"""Robust CNR once it is fitted. Asking it needs no scikit-learn, which is slow to import."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from fewface.classifiers.grouping import best_in_groups, group_by_count
from fewface.classifiers.robust.features import (
    gradient_maps,
    harsh_light,
    histograms,
    shading,
    to_frame,
    views_of,
)
from fewface.classifiers.robust.global_descriptors import OutlineSearch, outlines
from fewface.classifiers.robust.kernels import solve
from fewface.classifiers.robust.patch_matching import PatchMatcher, levels, shift_agreement
from fewface.kernels.jit import in_threads

if TYPE_CHECKING:
    from fewface.classifiers.robust.learned_metric import LearnedMetric

    Learned = tuple[LearnedMetric, np.ndarray]  # with the mean embedding of each image's views

_PROMISE = 10  # a learned likeness that is higher by 0.1 makes an image e times as promising
_TINY = 1e-9
_BLOCK = 8  # probes whose maps are made together
_WORK = 4_000_000  # for a probe, in feature comparisons


class Settings(NamedTuple):
    """The shape of the images, their `faint_limit`, and the estimator's parameters that bear on probes."""

    height: int
    width: int
    faint: float
    ridge: float
    locality: float
    light_invariant: bool
    scales: str
    mirror: bool
    shortlist: int
    coding: bool
    reliability: bool
    shared_light: float
    generic_weight: float
    candidates: int


@dataclass(frozen=True, eq=False)
class RobustScorer:
    """What is known of each gallery image, whose person is a position in the scores' columns."""

    settings: Settings
    people: np.ndarray
    matcher: PatchMatcher
    shadings: np.ndarray
    usual_shading: np.ndarray
    search: OutlineSearch | None  # if there are more images than candidates
    learned: "Learned | None"

    @classmethod
    def of(
        cls,
        settings: Settings,
        people: np.ndarray,
        matcher: PatchMatcher,
        shadings: np.ndarray,
        learned: "Learned | None",
    ) -> Self:
        """From what is known of each image alone."""
        usual = np.median(np.concatenate(views_of(shadings, settings.mirror)), axis=0)
        search = OutlineSearch.of(outlines(matcher.coarse)) if len(people) > settings.candidates else None
        return cls(settings, people, matcher, shadings, usual, search, learned)

    def __post_init__(self) -> None:
        n = len(self.people)
        if not self.matcher.holds(n) or (self.search and len(self.search.rows) != n):
            raise ValueError("The maps are not those of the gallery.")

    def class_scores(self, rows: np.ndarray) -> np.ndarray:
        """A column for each person. Threads share out the probes."""
        height, width, faint, *_ = self.settings
        images = rows.reshape(-1, height, width).astype(np.float64, copy=False)
        scores = np.empty((len(images), self.people.max() + 1))

        def task(part: slice) -> None:
            for first in range(part.start, part.stop, _BLOCK):
                block = slice(first, min(first + _BLOCK, part.stop))
                frames = np.stack([to_frame(image, faint) for image in images[block]])
                scores[block] = list(map(self._scores, *self._described(frames)))

        in_threads(task, len(images), _WORK)
        return scores

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return group_by_count(self.people)

    @cached_property
    def _lights(self) -> np.ndarray:
        return harsh_light((self.shadings - self.usual_shading).reshape(len(self.shadings), -1))

    def _described(self, frames: np.ndarray) -> tuple[np.ndarray, ...]:
        """The arguments of `_scores`, for several probes at once."""
        own = self.settings
        coarse, fine = map(levels, gradient_maps(frames, own.light_invariant))
        shadings = np.stack(views_of(shading(frames) - self.usual_shading, own.mirror), axis=1)
        return frames, coarse, fine, harsh_light(shadings.reshape(*shadings.shape[:2], 1, -1))

    def _scores(
        self, frame: np.ndarray, coarse: np.ndarray, fine: np.ndarray, light: np.ndarray
    ) -> np.ndarray:
        own, likeness = self.settings, self._likeness(frame[None])
        near, rest = self._candidates(coarse, likeness)
        # The cosine that shared light alone gives with each candidate, and then with its mirror image.
        from_light = own.shared_light * np.maximum(np.vecdot(light, self._lights[near]), 0).ravel()
        matches, shifts = (found[..., : len(from_light)] for found in self.matcher.search(coarse, near))
        weights = shift_agreement(shifts) if own.reliability else np.ones_like(matches)
        matches = matches - from_light * (1 - matches)

        # A view is promising by how far its reliable patches stand out from those of the other views.
        leads = np.maximum(matches - matches.mean(axis=1, keepdims=True), 0)
        by_view = (weights * leads**2).sum(axis=0).reshape(-1, len(near))
        promise = by_view.max(axis=0) * np.exp(_PROMISE * likeness[near])
        places = np.argsort(-promise, kind="stable")[: own.shortlist]
        images, mirrored = near[places], by_view.argmax(axis=0)[places]
        views = places + len(near) * mirrored

        maps = {"both": [coarse, fine], "coarse": [coarse], "fine": [fine]}[own.scales]
        compared = [self.matcher.compare(probe, images, mirrored, shifts[..., views]) for probe in maps]
        cosines, grams = ((parts[0] + parts[-1]) / 2 for parts in zip(*compared, strict=True))
        cosines -= from_light[views] * (1 - cosines)
        codes = self._encode(cosines, grams) if own.coding else cosines

        # Without the baseline, a person would gain from merely having more images on the shortlist. It
        # counts one more atom with a code of 0, so that a gallery of one image still gives a score.
        baseline = codes.sum(axis=1, keepdims=True) / (len(views) + 1)
        listed, owners = np.unique(self.people[images], return_inverse=True)
        evidence = (weights[:, views] * (codes - baseline)) @ np.eye(len(listed))[owners]
        of_all = np.empty_like(likeness)
        of_all[near], of_all[rest] = promise, promise.min() * (1 - np.arange(1, len(rest) + 1) / len(of_all))
        best_promise, best_likeness = best_in_groups(np.stack([of_all, likeness]), self._groups)
        top = np.maximum(evidence, 0).mean(axis=0) + own.generic_weight * best_likeness[listed]

        # The others go on from the last of the shortlist, by their promise and over a like range.
        lacking = np.maximum(1 - best_promise / (promise[places[-1]] + _TINY), 0)
        scores = top.min() - (np.median(top) - top.min() + _TINY) * lacking - _TINY
        scores[listed] = top
        return scores

    def _candidates(self, coarse: np.ndarray, likeness: np.ndarray) -> list[np.ndarray]:
        """The images in which patches are looked for, and the rest with the most alike first."""
        if self.search is None:
            return [np.arange(len(likeness)), np.arange(0)]
        closeness = self.search.cosines(outlines(coarse[None])[0]) + likeness
        return np.split(np.argsort(-closeness, kind="stable"), [self.settings.candidates])

    def _likeness(self, frame: np.ndarray) -> np.ndarray:
        """The learned likeness to each gallery image, or else zeros."""
        if self.learned is None:
            return np.zeros(len(self.people))
        metric, embeddings = self.learned
        return metric.trust * np.vecdot(embeddings, metric.embed(histograms(frame)))

    def _encode(self, cosines: np.ndarray, grams: np.ndarray) -> np.ndarray:
        """Give each patch's CNR code from ``Dᵀy`` and ``DᵀD``. At unit length, ``‖y - a‖² = 2 - 2 a·y``."""
        systems, codes = (own.astype(np.float64, "C") for own in (grams.transpose(1, 2, 0), cosines.T))
        diagonal = systems.reshape(-1, len(cosines))[:: len(codes) + 1]
        diagonal += self.settings.ridge + self.settings.locality * np.maximum(2 - 2 * codes, 0)
        solve(systems, codes, np.empty(len(cosines)))
        return codes.T
