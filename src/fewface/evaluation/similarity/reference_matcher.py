"""How alike two faces are, on a scale that needs no gallery."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.robust.features import gradient_maps, to_frame
from fewface.classifiers.robust.patch_matching import PatchMatcher, levels, shift_agreement
from fewface.evaluation.similarity.impostor_distribution import KnownScores, known_for
from fewface.features.base import Extractor, View
from fewface.imaging.patches import unit_rows
from fewface.imaging.threads import thread_count
from fewface.kernels.pool import pool_of
from fewface.recognition.cohort import N_PEOPLE, cohort_faces
from fewface.recognition.recognizer import Recognizer

PATCHES = "patches"  # in place of a model's digest, in the table of known scores
_REACH, _BLOCK = 6, 16
_COHORT_TAILS = (0.5, 0.1, 0.03, 0.01, 0.003)


class Likeness:
    """The cosine of two embeddings. `known` says what different people score."""

    def __init__(self, known: KnownScores) -> None:
        self.known = known

    @classmethod
    def of_model(cls, weights: str, view: View, extract: Extractor) -> "Likeness":
        """A model without known scores is run on two ordinary photos of each person of the cohort."""
        if known := known_for(weights):
            return cls(known)
        faces = cohort_faces(view, n_faces=2 * N_PEOPLE)
        first, second = np.split(unit_rows(extract(faces)), 2)
        cosines = (first @ second.T)[~np.eye(len(first), dtype=bool)]
        quantiles = np.quantile(cosines, 1 - np.array(_COHORT_TAILS)).tolist()
        return cls(KnownScores(weights, "ORL's people", _COHORT_TAILS, quantiles))

    def outlines(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        """Rows of unit length, whose products tell quickly which samples are worth comparing."""
        return unit_rows(samples)

    def between(self, these: NDArray[Any], those: NDArray[Any]) -> NDArray[np.floating]:
        """A row for each of `these`."""
        return unit_rows(these) @ unit_rows(those).T

    def of_pair(self, samples: NDArray[Any]) -> float:
        """The same whichever of the two comes first."""
        return float(self.between(samples, samples)[[0, 1], [1, 0]].mean())

    @property
    def scale(self) -> float:
        """From the usual score of two people to that of one pair in a thousand."""
        return self.known.level(0.001) - self.known.level(0.5)


class PatchLikeness(Likeness):
    """For grey crops: how well their patches match, as robust CNR finds and weighs them."""

    def __init__(self) -> None:
        known = known_for(PATCHES)
        assert known
        super().__init__(known)

    def outlines(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        def of_block(first: int) -> NDArray[np.float32]:
            coarse = _maps(samples[first : first + _BLOCK])[0]
            return unit_rows(coarse[:, ::2, ::2].reshape(len(coarse), -1))

        return np.concatenate(list(pool_of(thread_count()).map(of_block, range(0, len(samples), _BLOCK))))

    def between(self, these: NDArray[Any], those: NDArray[Any]) -> NDArray[np.floating]:
        matcher = PatchMatcher.of(_maps(those), _REACH)
        found = (matcher.search(probe, np.arange(len(those))) for probe in levels(_maps(these)[0]))
        plain = ((own[:, : len(those)], shifts[..., : len(those)]) for own, shifts in found)
        return np.array([(shift_agreement(shifts) * own.clip(0) ** 2).mean(axis=0) for own, shifts in plain])


@lru_cache(maxsize=4)
def likeness_of(part: Recognizer) -> Likeness:
    """Return the comparison that suits the samples of one part of an input."""
    if not part.input.costly:
        return PatchLikeness()
    (view,) = part.views
    return Likeness.of_model(part.weights, view, lambda faces: part.samples({view: faces}))


def _maps(faces: NDArray[np.uint8]) -> tuple[np.ndarray, np.ndarray]:
    return gradient_maps(np.stack([to_frame(face) for face in faces]), light_invariant=True)
