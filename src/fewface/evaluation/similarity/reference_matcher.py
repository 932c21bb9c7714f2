"""Reference matchers, which score the similarity of two faces without a gallery."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.robust.features import gradient_maps, to_frame
from fewface.classifiers.robust.patch_matching import PatchMatcher, quantize_maps, shift_agreement
from fewface.evaluation.similarity.impostor_distribution import ImpostorDistribution, load_distribution
from fewface.features.base import Extractor, View
from fewface.features.network import FaceModelInput
from fewface.imaging.patches import unit_rows
from fewface.imaging.threads import thread_count
from fewface.kernels.pool import shared_thread_pool
from fewface.recognition.cohort import N_PEOPLE, cohort_faces
from fewface.recognition.recognizer import Recognizer

# This stands in for a face model's digest in the patch matcher's impostor distribution.
PATCH_MATCHER_ID = "patches"
# How far a patch may move each way, in pixels of the coarse map. known/patches.json is measured with it.
_MAX_SHIFT = 6
_BLOCK = 16  # The faces whose gradient maps one thread computes at once.
# The false-accept rates at which the impostor scores of a model are measured on the cohort.
_COHORT_FARS = (0.5, 0.1, 0.03, 0.01, 0.003)


class ReferenceMatcher:
    """The reference matcher for embeddings, whose score is their cosine."""

    # The scores that this matcher gives to pairs of different people.
    impostor_distribution: ImpostorDistribution

    def __init__(self, impostor_distribution: ImpostorDistribution) -> None:
        self.impostor_distribution = impostor_distribution

    @classmethod
    def for_model(cls, weights: str, view: View, extract: Extractor) -> "ReferenceMatcher":
        """Return the matcher for the face model whose files have the digest `weights`.

        If no impostor distribution ships for it, one is measured on two ordinary photos of each person of
        the cohort.
        """
        if distribution := load_distribution(weights):
            return cls(distribution)
        faces = cohort_faces(view, n_faces=2 * N_PEOPLE)
        first, second = np.split(unit_rows(extract(faces)), 2)
        cosines = (first @ second.T)[~np.eye(len(first), dtype=bool)]
        quantiles = np.quantile(cosines, 1 - np.array(_COHORT_FARS)).tolist()
        return cls(ImpostorDistribution(weights, "ORL's people", _COHORT_FARS, quantiles))

    def global_descriptors(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        """Return a unit vector for each sample. Their dot products show quickly which are worth comparing."""
        return unit_rows(samples)

    def score_matrix(self, probes: NDArray[Any], references: NDArray[Any]) -> NDArray[np.floating]:
        """Return the score of every probe against every reference, as (probes, references)."""
        return unit_rows(probes) @ unit_rows(references).T

    def score_pair(self, samples: NDArray[Any]) -> float:
        """Return the score of two samples, averaged over both directions so that it is symmetric."""
        scores = self.score_matrix(samples, samples)
        return float(scores[[0, 1], [1, 0]].mean())

    @property
    def impostor_spread(self) -> float:
        """Return the distance from the median impostor score to the one that 1 pair in 1,000 exceeds."""
        return self.impostor_distribution.score_at_far(0.001) - self.impostor_distribution.score_at_far(0.5)


class PatchReferenceMatcher(ReferenceMatcher):
    """The reference matcher for grey crops, which matches and weights patches as robust CNR does."""

    def __init__(self) -> None:
        distribution = load_distribution(PATCH_MATCHER_ID)
        assert distribution
        super().__init__(distribution)

    def global_descriptors(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        def describe_block(first: int) -> NDArray[np.float32]:
            coarse = _gradient_maps(samples[first : first + _BLOCK])[0]
            return unit_rows(coarse[:, ::2, ::2].reshape(len(coarse), -1))

        blocks = shared_thread_pool(thread_count()).map(describe_block, range(0, len(samples), _BLOCK))
        return np.concatenate(list(blocks))

    def score_matrix(self, probes: NDArray[Any], references: NDArray[Any]) -> NDArray[np.floating]:
        matcher = PatchMatcher.from_maps(_gradient_maps(references), _MAX_SHIFT)
        n = len(references)
        scores = []
        for probe in quantize_maps(_gradient_maps(probes)[0]):
            matches, shifts = matcher.search(probe, np.arange(n))
            # The columns after the first n are for the references' mirror images, which are not used.
            scores.append((shift_agreement(shifts[..., :n]) * matches[:, :n].clip(0) ** 2).mean(axis=0))
        return np.array(scores)


@lru_cache(maxsize=4)
def reference_matcher_for(recognizer: Recognizer) -> ReferenceMatcher:
    """Return the reference matcher that suits the samples of a recognizer, whose input must have one part."""
    if not recognizer.input.is_expensive:
        return PatchReferenceMatcher()
    (view,) = recognizer.views

    def embed_cohort(faces: np.ndarray) -> np.ndarray:
        if isinstance(recognizer.input, FaceModelInput):  # Its embeddings of the whole cohort are cached.
            return recognizer.cohort()[: len(faces)]
        return recognizer.samples({view: faces})

    return ReferenceMatcher.for_model(recognizer.weights, view, embed_cohort)


def _gradient_maps(faces: NDArray[np.uint8]) -> tuple[np.ndarray, np.ndarray]:
    """Return robust CNR's coarse and fine gradient maps of some grey crops."""
    return gradient_maps(np.stack([to_frame(face) for face in faces]), light_invariant=True)
