"""The fitted scorer of `RobustCNRClassifier`. `fewface.classifiers.scoring` says why it is a separate object.

The steps are numbered as in docs/robust.md. `patch_matching` defines *target* and *shift*.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from fewface.classifiers.grouping import PersonGroup, best_in_groups, group_by_count
from fewface.classifiers.robust.features import (
    gradient_histograms,
    gradient_maps,
    harsh_light_vectors,
    orientations,
    shading_pattern,
    to_frame,
)
from fewface.classifiers.robust.global_descriptors import DescriptorSearch, global_descriptors
from fewface.classifiers.robust.kernels import solve_systems
from fewface.classifiers.robust.patch_matching import PatchMatcher, quantize_maps, shift_agreement
from fewface.kernels.jit import run_in_threads

if TYPE_CHECKING:  # That module imports scikit-learn.
    from fewface.classifiers.robust.learned_metric import LearnedMetric

_SIMILARITY_GAIN = 10  # A whole-face similarity that is higher by 0.1 multiplies an image's relevance by e.
# This many images are screened for each candidate. More would miss fewer, but with 4 a probe already takes
# nearly twice as long as without screening.
_SCREENED_PER_CANDIDATE = 3
_TINY = 1e-9  # It prevents a division by zero, and ties with the shortlist's last person.
_PROBES_PER_BLOCK = 8  # The maps of this many probes are computed together, which is faster.
_WORK_PER_PROBE = 4_000_000  # A rough cost, in the units of `run_in_threads`.


class RobustSettings(NamedTuple):
    """How to read a probe's row, followed by the parameters of `RobustCNRClassifier` that scoring needs."""

    height: int
    width: int
    unit_limit: float  # The argument of `to_frame`.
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


class _Probe(NamedTuple):
    """The features of one probe."""

    frame: np.ndarray
    coarse: np.ndarray  # Its quantized gradient maps.
    fine: np.ndarray
    light: np.ndarray  # The harsh-light vector of each orientation, ``(n_orientations, 1, 256)``.


class _PatchMatches(NamedTuple):
    """The best match of each patch of a probe in each target: the candidates, then any mirror images."""

    scores: np.ndarray  # ``(n_patches, n_targets)``, after the correction for shared light.
    shifts: np.ndarray  # ``(2, n_patches, n_targets)``.
    weights: np.ndarray  # The reliability of each match, from 0 to 1, ``(n_patches, n_targets)``.
    light_cosines: np.ndarray  # The cosine that shared light alone would give with each target.

    def relevance(self) -> np.ndarray:
        """Return how far each target's reliable matches stand out from those of all targets."""
        leads = np.maximum(self.scores - self.scores.mean(axis=1, keepdims=True), 0)
        return (self.weights * leads**2).sum(axis=0)


@dataclass(frozen=True, eq=False)
class RobustScorer:
    """The features of a gallery's images, against which probes are scored."""

    settings: RobustSettings
    people: np.ndarray  # The person index of each image.
    matcher: PatchMatcher
    shadings: np.ndarray  # The shading pattern of each image, ``(n_images, 16, 16)``.
    median_shading: np.ndarray  # The gallery's usual pattern, which is subtracted from each one.
    search: DescriptorSearch | None  # None if the gallery is so small that every image is a candidate.
    # The metric from generic people, if any, and each image's embedding, averaged over its orientations.
    learned: "tuple[LearnedMetric, np.ndarray] | None"

    @classmethod
    def from_features(
        cls,
        settings: RobustSettings,
        people: np.ndarray,
        matcher: PatchMatcher,
        shadings: np.ndarray,
        learned: "tuple[LearnedMetric, np.ndarray] | None",
    ) -> Self:
        """Return the scorer for these features of single images, adding what depends on the whole gallery."""
        median_shading = np.median(np.concatenate(orientations(shadings, settings.mirror)), axis=0)
        search = None
        if len(people) > settings.candidates:
            search = DescriptorSearch.fit(global_descriptors(matcher.coarse))
        return cls(settings, people, matcher, shadings, median_shading, search, learned)

    def __post_init__(self) -> None:
        """Check the shapes, since the arrays may come from a file and the kernels check no bounds.

        The kernels read the matcher's maps, at indices that come from the rows of the search.
        """
        n_images = len(self.people)
        search_fits = self.search is None or self.search.rows.shape[:-1] == (n_images,)
        if not (self.matcher.has_valid_shapes(n_images) and search_fits and len(self.shadings) == n_images):
            raise ValueError(f"The scorer's arrays do not have the shapes for {n_images} gallery images.")

    def class_scores(self, rows: np.ndarray) -> np.ndarray:
        """Return the scores ``(n_probes, n_people)`` of flattened images, which are divided among threads."""
        settings = self.settings
        images = rows.reshape(-1, settings.height, settings.width).astype(np.float64, copy=False)
        scores = np.empty((len(images), self.people.max() + 1))

        def score_part(part: slice) -> None:
            for start in range(part.start, part.stop, _PROBES_PER_BLOCK):
                block = slice(start, min(start + _PROBES_PER_BLOCK, part.stop))
                scores[block] = [self._score_probe(probe) for probe in self._describe(images[block])]

        run_in_threads(score_part, len(images), _WORK_PER_PROBE)
        return scores

    @cached_property
    def _person_groups(self) -> list[PersonGroup]:
        return group_by_count(self.people)

    @cached_property
    def _gallery_lights(self) -> np.ndarray:
        """Return the harsh-light vector of each gallery image, ``(n_images, 256)``."""
        return harsh_light_vectors((self.shadings - self.median_shading).reshape(len(self.shadings), -1))

    def _describe(self, images: np.ndarray) -> list[_Probe]:
        """Return the features of each probe image (step 1)."""
        settings = self.settings
        frames = np.stack([to_frame(image, settings.unit_limit) for image in images])
        coarse, fine = map(quantize_maps, gradient_maps(frames, settings.light_invariant))
        shadings = np.stack(
            orientations(shading_pattern(frames) - self.median_shading, settings.mirror), axis=1
        )
        lights = harsh_light_vectors(shadings.reshape(*shadings.shape[:2], 1, -1))
        return [_Probe(*features) for features in zip(frames, coarse, fine, lights, strict=True)]

    def _score_probe(self, probe: _Probe) -> np.ndarray:
        """Return one probe's score for each person."""
        similarity = self._learned_similarity(probe)
        candidates, others = self._pick_candidates(probe, similarity)
        matches = self._match_patches(probe, candidates)

        # Step 5: shortlist the candidates whose reliable matches stand out most from those of all targets.
        by_orientation = matches.relevance().reshape(-1, len(candidates))
        relevance = by_orientation.max(axis=0) * np.exp(_SIMILARITY_GAIN * similarity[candidates])
        shortlist = np.argsort(-relevance, kind="stable")[: self.settings.shortlist]  # Indexes `candidates`.
        images = candidates[shortlist]
        mirrored = by_orientation.argmax(axis=0)[shortlist]
        targets = shortlist + len(candidates) * mirrored

        codes = self._code_patches(
            probe, images, mirrored, matches.shifts[..., targets], matches.light_cosines[targets]
        )
        shortlisted_people, evidence = _evidence(codes, matches.weights[:, targets], self.people[images])

        # Images that were not candidates rank below all that were, in the order of the candidate search.
        image_relevance = np.empty_like(similarity)
        image_relevance[candidates] = relevance
        image_relevance[others] = relevance.min() * (1 - np.arange(1, len(others) + 1) / len(similarity))
        person_relevance, person_similarity = best_in_groups(
            np.stack([image_relevance, similarity]), self._person_groups
        )
        top_scores = evidence + self.settings.generic_weight * person_similarity[shortlisted_people]

        # Everyone else follows the shortlist's last person in order of relevance, over a range as wide as the
        # lower half of the shortlist's scores.
        shortfall = np.maximum(1 - person_relevance / (relevance[shortlist[-1]] + _TINY), 0)
        scores = top_scores.min() - (np.median(top_scores) - top_scores.min() + _TINY) * shortfall - _TINY
        scores[shortlisted_people] = top_scores
        return scores

    def _learned_similarity(self, probe: _Probe) -> np.ndarray:
        """Return the probe's learned similarity to each gallery image, or zeros without generic people."""
        if self.learned is None:
            return np.zeros(len(self.people))
        metric, embeddings = self.learned
        return metric.trust * np.vecdot(embeddings, metric.embed(gradient_histograms(probe.frame[None])))

    def _pick_candidates(self, probe: _Probe, similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the images that are matched in full, and of the rest, most similar first.

        All images are ranked by their global descriptors. The best are then screened: they are ranked again
        as in step 5, from a sparse search of the probe's patches.
        """
        if self.search is None:
            return np.arange(len(self.people)), np.arange(0)
        search_scores = self.search.cosines(global_descriptors(probe.coarse[None])[0]) + similarity
        ranking = np.argsort(-search_scores, kind="stable")
        screened = ranking[: _SCREENED_PER_CANDIDATE * self.settings.candidates]
        matches = self._match_patches(probe, screened, sparse=True)
        by_orientation = matches.relevance().reshape(-1, len(screened))
        relevance = by_orientation.max(axis=0) * np.exp(_SIMILARITY_GAIN * search_scores[screened])
        ranking[: len(screened)] = screened[np.argsort(-relevance, kind="stable")]
        return ranking[: self.settings.candidates], ranking[self.settings.candidates :]

    def _match_patches(self, probe: _Probe, candidates: np.ndarray, sparse: bool = False) -> _PatchMatches:
        """Find the probe's patches in the candidates, weight them, and discount shared light (steps 2-4)."""
        light_overlap = np.maximum(np.vecdot(probe.light, self._gallery_lights[candidates]), 0).ravel()
        light_cosines = self.settings.shared_light * light_overlap
        scores, shifts = self.matcher.search(probe.coarse, candidates, sparse)
        if not self.settings.mirror:  # The search always includes the mirror images.
            scores, shifts = scores[..., : len(candidates)], shifts[..., : len(candidates)]
        weights = shift_agreement(shifts) if self.settings.reliability else np.ones_like(scores)
        return _PatchMatches(scores - light_cosines * (1 - scores), shifts, weights, light_cosines)

    def _code_patches(
        self,
        probe: _Probe,
        images: np.ndarray,
        mirrored: np.ndarray,
        shifts: np.ndarray,
        light_cosines: np.ndarray,
    ) -> np.ndarray:
        """Return each patch's code over its matches in the shortlist, ``(n_patches, n_images)`` (step 6)."""
        if self.settings.scales == "both":
            coarse_cosines, coarse_grams = self.matcher.compare(probe.coarse, images, mirrored, shifts)
            fine_cosines, fine_grams = self.matcher.compare(probe.fine, images, mirrored, shifts)
            cosines, grams = (coarse_cosines + fine_cosines) / 2, (coarse_grams + fine_grams) / 2
        else:
            probe_map = probe.coarse if self.settings.scales == "coarse" else probe.fine
            cosines, grams = self.matcher.compare(probe_map, images, mirrored, shifts)
        cosines -= light_cosines * (1 - cosines)
        return self._solve_cnr(cosines, grams) if self.settings.coding else cosines

    def _solve_cnr(self, cosines: np.ndarray, grams: np.ndarray) -> np.ndarray:
        """Return each patch's CNR code, given its ``Dᵀy`` in `cosines` and its ``DᵀD`` in `grams`."""
        n_patches, n_atoms = cosines.shape
        # The kernel wants the patches on the last axis, and replaces ``Dᵀy`` with the codes.
        systems = grams.transpose(1, 2, 0).astype(np.float64, "C")
        values = cosines.T.astype(np.float64, "C")
        squared_distances = np.maximum(2 - 2 * values, 0)  # At unit length, ‖y - a‖² = 2 - 2 a·y.
        diagonals = systems.reshape(-1, n_patches)[:: n_atoms + 1]  # This is a view of `systems`.
        diagonals += self.settings.ridge + self.settings.locality * squared_distances
        solve_systems(systems, values, np.empty(n_patches))
        return values.T


def _evidence(codes: np.ndarray, weights: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the people on the shortlist, and the mean evidence of the patches for each (step 7).

    `codes` and `weights` are ``(n_patches, n_images)``, and `people` has the person of each of those images.
    """
    # Without the baseline, a person would gain from merely having more images on the shortlist. It counts one
    # more atom with a code of 0, so that a gallery of one image still gives a score.
    baseline = codes.sum(axis=1, keepdims=True) / (len(people) + 1)
    distinct_people, column_of_image = np.unique(people, return_inverse=True)
    by_person = (weights * (codes - baseline)) @ np.eye(len(distinct_people))[column_of_image]
    return distinct_people, np.maximum(by_person, 0).mean(axis=0)
