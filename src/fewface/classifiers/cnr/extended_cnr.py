"""CNR with a second dictionary that holds the ways in which faces vary, learned from generic people."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import PatchFusion, fuse_residuals
from fewface.classifiers.cnr.residuals import ClassResiduals, ClassScore
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.scoring import LabelledRows
from fewface.imaging.patches import Normalization
from fewface.param_validation import NonNegative, Positive, Shape


class ExtendedDictionary:
    """The gallery's dictionary ``D`` together with a dictionary ``V`` of variations, both given as rows.

    A probe is modelled as ``y ≈ Dx + Vβ``. The penalty ``γ‖β‖²``, where γ is `variation_ridge`, is the same
    for every probe, so ``β`` can be eliminated in advance. What remains is plain CNR on vectors that are
    shrunk along the principal directions of ``V``. More variations therefore cost almost no time.
    """

    def __init__(self, atoms: np.ndarray, variations: np.ndarray, variation_ridge: float) -> None:
        _, singular_values, self._directions = np.linalg.svd(variations, full_matrices=False)
        # For each direction, the share of ``y - Dx`` along it that the best ``Vβ`` explains.
        self._absorbed = singular_values**2 / (singular_values**2 + variation_ridge)
        self._atoms = atoms
        self._dictionary = Dictionary(self._shrink(atoms))

    def encode(self, probes: np.ndarray, ridge: float, locality: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the codes ``x`` over the gallery, and the probes without their variation, ``y - Vβ``."""
        distances = euclidean_distances(probes, self._atoms, squared=True)
        codes = self._dictionary.encode(self._shrink(probes), ridge, locality, distances)
        return codes, probes - self._along_variations(probes - codes @ self._atoms, self._absorbed)

    def _shrink(self, rows: np.ndarray) -> np.ndarray:
        """Shrink each row ``r`` so that its squared length becomes the minimum of ``‖r - Vβ‖² + γ‖β‖²``."""
        return rows - self._along_variations(rows, 1 - np.sqrt(1 - self._absorbed))

    def _along_variations(self, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Project the rows onto the variations' directions, and scale each component by its share."""
        return (rows @ self._directions.T * shares) @ self._directions


class ExtendedCNRClassifier(GenericLearner, ImageClassifier):
    """CNR with a variation dictionary (after Deng et al. 2012 and Jadoon et al. 2015).

    The columns of ``V`` are differences between images of one person and their neutral image. On each patch,
    ``x`` and ``β`` minimise::

        ‖y - Dx - Vβ‖² + λ‖x‖² + σ Σ xᵢ²‖y - aᵢ‖² + γ‖β‖²

    and the residual of person ``c`` is ``‖y - D_c x_c - Vβ‖``.

    Parameters
    ----------
    image_shape, grid, normalize, ridge, locality, class_score, fusion
        As in `PatchCNRClassifier`.
    variation_ridge : float
        γ. A lower value lets variation explain more of a probe.

    Examples
    --------
    >>> gallery, glare = [[9, 0, 0, 0], [0, 5, 0, 9]], [[7, 0, 0, 9]]
    >>> ExtendedCNRClassifier().fit(gallery, ["ann", "bob"]).predict(glare).tolist()
    ['bob']
    >>> stranger = ([[0, 0, 9, 0], [0, 0, 9, 4]], ["cy", "cy"])
    >>> ExtendedCNRClassifier().fit(gallery, ["ann", "bob"], generic=stranger).predict(glare).tolist()
    ['ann']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        grid: Shape = (2, 2),
        normalize: Normalization = "unit",
        ridge: NonNegative = 0.001,
        locality: NonNegative = 0.01,
        variation_ridge: Positive = 0.01,
        class_score: ClassScore = "plain",
        fusion: PatchFusion = "inverse-sum",
    ) -> None:
        self.image_shape = image_shape
        self.grid = grid
        self.normalize = normalize
        self.ridge = ridge
        self.locality = locality
        self.variation_ridge = variation_ridge
        self.class_score = class_score
        self.fusion = fusion

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        rows, labels = generic or (gallery, people)
        _, neutral_rows, person = np.unique(labels, return_index=True, return_inverse=True)
        patch_variations = [
            np.delete(patch - patch[neutral_rows[person]], neutral_rows, axis=0)
            for patch in self._normalized_patches(rows, self.grid, self.normalize)
        ]
        patch_atoms = self._normalized_patches(gallery, self.grid, self.normalize)
        self.coders_ = [
            (ExtendedDictionary(atoms, variations, self.variation_ridge), ClassResiduals(atoms, people))
            for atoms, variations in zip(patch_atoms, patch_variations, strict=True)
        ]

    def _score(self, probes: np.ndarray) -> np.ndarray:
        residuals = []
        patches = self._normalized_patches(probes, self.grid, self.normalize)
        for patch, (dictionary, class_residuals) in zip(patches, self.coders_, strict=True):
            codes, without_variation = dictionary.encode(patch, self.ridge, self.locality)
            residuals.append(class_residuals(without_variation, codes, self.class_score))
        return fuse_residuals(np.stack(residuals), self.fusion)
