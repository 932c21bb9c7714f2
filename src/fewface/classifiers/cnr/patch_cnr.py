"""The whole of the CNR paper's Algorithm 1, from grey images to scores."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.classifier import CNRClassifier
from fewface.classifiers.cnr.patch_fusion import PatchFusion
from fewface.classifiers.cnr.residuals import ClassScore
from fewface.imaging.patches import Normalization
from fewface.imaging.virtual import Patching
from fewface.param_validation import CountOrZero, Flag, Fraction, NonNegative, Shape


class PatchCNRClassifier(ImageClassifier):
    """CNR on the patches of a gallery that is extended with virtual samples (Iqbal et al. 2018).

    Each gallery image ``a`` gains two symmetric faces (Eq. 11), and blends ``w·a + (1 - w)·b`` (Eq. 12) with
    the nearest images ``b`` of other people. All images are cut into patches, which `CNRClassifier` codes
    and combines.

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    grid : (rows, columns)
        The patches. (1, 1) is the whole image.
    normalize : {"unit", "zscore"}
        Each patch gets unit length, or mean 0 and variance 1.
    symmetric : bool
        Whether to add the symmetric faces.
    blends : int
        Blends to add for each gallery image.
    blend_weight : float
        w, the share of ``a`` in a blend. The paper calls it λ, as it does the ridge.
    ridge, locality, class_score, fusion
        As in `CNRClassifier`.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (3, 12 * 10))
    >>> PatchCNRClassifier(image_shape=(12, 10)).fit(faces, ["ann", "bob", "cy"]).predict(faces / 2).tolist()
    ['ann', 'bob', 'cy']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        grid: Shape = (2, 2),
        normalize: Normalization = "unit",
        symmetric: Flag = True,
        blends: CountOrZero = 3,
        blend_weight: Fraction = 0.9,
        ridge: NonNegative = 0.001,
        locality: NonNegative = 0.1,
        class_score: ClassScore = "plain",
        fusion: PatchFusion = "inverse-sum",
    ) -> None:
        self.image_shape = image_shape
        self.grid = grid
        self.normalize = normalize
        self.symmetric = symmetric
        self.blends = blends
        self.blend_weight = blend_weight
        self.ridge = ridge
        self.locality = locality
        self.class_score = class_score
        self.fusion = fusion

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Return the codes, one row per probe: for each patch, a coefficient per real and virtual sample."""
        return self._apply_in_blocks(lambda probes: self.cnr_.encode(self._patch_rows(probes)), X)

    def _patch_rows(self, probes: np.ndarray) -> np.ndarray:
        """Return a row for each probe that holds its normalized patches side by side."""
        return self.patching_.rows(self._as_images(probes))

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        grid = self._effective_grid(self.grid)
        self.patching_ = Patching(grid, self.normalize, self.symmetric, self.blends, self.blend_weight)
        atoms, atom_people = self.patching_.gallery(self._as_images(gallery), people)  # Steps 2 to 6.
        cnr = CNRClassifier(self.ridge, self.locality, self.class_score, math.prod(grid), self.fusion)
        self.cnr_ = cnr.fit(atoms, atom_people)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.cnr_.class_scores(self._patch_rows(probes))
