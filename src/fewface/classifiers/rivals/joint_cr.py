"""Local convolution features of all regions, coded together beside dictionaries of variations."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.extended_cnr import ExtendedDictionary
from fewface.classifiers.cnr.patch_fusion import Fusion, fuse
from fewface.classifiers.cnr.residuals import ClassResiduals, ClassScore
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.rivals.pcanet import (
    SILENT,
    FilterCount,
    FilterSide,
    batches,
    learn_filters,
    responses,
)
from fewface.classifiers.scoring import Labelled
from fewface.imaging.patches import grid_cells, normalize_rows
from fewface.param_validation import NonNegative, Positive, Shape

_CELLS = 4  # along the side of a region
_STEP = _CELLS // 2


def region_features(images: np.ndarray, filters: np.ndarray, grid: tuple[int, int]) -> Iterator[np.ndarray]:
    """Give, for each of a grid of half-overlapping regions, a row of unit length for every image.

    A pixel's responses to the filters are scaled to unit length. Their positive and negative parts are
    averaged over cells, of which a region has 4x4.
    """
    grid_cells(images.shape[1:], grid)  # refuses a grid that is finer than the pixels
    down, across = (
        cv2.resize(np.eye(side, dtype=np.float32), (side, _STEP * (count + 1)), interpolation=cv2.INTER_AREA)
        for side, count in zip(images.shape[1:], grid, strict=True)
    )
    pooled = []
    for batch in batches(images):
        maps = responses(batch, filters)
        lengths = np.linalg.norm(maps, axis=1, keepdims=True)
        maps /= np.where(lengths > SILENT, lengths, np.inf)
        pooled.append(down @ np.maximum(np.hstack([maps, -maps]), 0) @ across.T)
    cells = np.concatenate(pooled)
    for top, left in product(*(range(0, _STEP * count, _STEP) for count in grid)):
        region = cells[:, :, top : top + _CELLS, left : left + _CELLS]
        yield normalize_rows(region.reshape(len(images), -1), "unit")


class Region(ExtendedDictionary):
    """One region's gallery atoms and variations, for codes that something else also pulls on.

    With the variations' code eliminated, and `penalty` on ``‖x‖²``, `inverse` inverts the system for ``x``.
    """

    def __init__(
        self, atoms: np.ndarray, variations: np.ndarray, variation_ridge: float, penalty: float
    ) -> None:
        super().__init__(atoms, variations, variation_ridge)
        shrunk = self._shrink(atoms)
        self.inverse = np.linalg.inv(shrunk @ shrunk.T + penalty * np.eye(len(atoms)))
        self.coder = self._shrink(shrunk).T @ self.inverse

    def without_variation(self, probes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Give ``y - Vβ``, for the best ``β`` beside these codes."""
        return probes - self._along_variations(probes - codes @ self._atoms, self._absorbed)


class JointCRClassifier(GenericLearner, ImageClassifier):
    """Joint and collaborative representation (JCR; Yang et al. 2017), on features that need no training set.

    Region ``k`` has gallery features ``Dₖ``, and the changes ``Vₖ`` of generic people from their neutral
    image. The codes of all regions, whose mean is ``x̄``, minimise::

        Σₖ ‖yₖ - Dₖxₖ - Vₖβₖ‖² + λ‖xₖ‖² + γ‖βₖ‖² + τ‖xₖ - x̄‖²

    and the residuals ``‖yₖ - D_kc x_kc - Vₖβₖ‖`` are fused. In place of the authors' trained networks, the
    features are the rectified and pooled responses to principal-component filters.

    Parameters
    ----------
    image_shape, ridge, variation_ridge, class_score, fusion
        As in `ExtendedCNRClassifier`.
    grid : (rows, columns)
        The regions, which overlap by half.
    filter_size, n_filters : int
        The side of a filter in pixels, and their number.
    agreement : float
        τ. With 0, each region is coded alone.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (4, 16 * 16))
    >>> model = JointCRClassifier().fit(faces[:2], ["ann", "bob"], generic=(faces[2:], ["cy", "cy"]))
    >>> model.predict(faces[:2] / 4 + 100).tolist()
    ['ann', 'bob']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        grid: Shape = (7, 7),
        filter_size: FilterSide = 5,
        n_filters: FilterCount = 8,
        ridge: Positive = 0.005,
        variation_ridge: Positive = 0.005,
        agreement: NonNegative = 0.005,
        class_score: ClassScore = "plain",
        fusion: Fusion = "sum",
    ) -> None:
        self.image_shape = image_shape
        self.grid = grid
        self.filter_size = filter_size
        self.n_filters = n_filters
        self.ridge = ridge
        self.variation_ridge = variation_ridge
        self.agreement = agreement
        self.class_score = class_score
        self.fusion = fusion

    def _features(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return region_features(self._images(rows), self.filters_, self._grid(self.grid))

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None = None) -> None:
        rows, labels = generic or (gallery, people)
        neutral, varied = self._pairs(labels)
        self.filters_ = learn_filters(batches(self._images(rows)), self.filter_size, self.n_filters)
        self.regions_, self.residuals_ = [], []
        for atoms, others in zip(self._features(gallery), self._features(rows), strict=True):
            changes = others[varied] - others[neutral]
            self.regions_.append(Region(atoms, changes, self.variation_ridge, self.ridge + self.agreement))
            self.residuals_.append(ClassResiduals(atoms, people))
        # xₖ = aloneₖ + τ·inverseₖ·x̄. The mean of these equations gives x̄.
        pull = self.agreement * sum(region.inverse for region in self.regions_) / len(self.regions_)
        self.consensus_ = self.agreement * np.linalg.inv(np.eye(len(gallery)) - pull)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        features, lengths = list(self._features(probes)), []
        alone = [rows @ region.coder for rows, region in zip(features, self.regions_, strict=True)]
        pull = sum(alone) / len(alone) @ self.consensus_
        for rows, own, region, residuals in zip(features, alone, self.regions_, self.residuals_, strict=True):
            codes = own + pull @ region.inverse
            codes[~rows.any(axis=1)] = 0  # a blank region abstains
            lengths.append(residuals(region.without_variation(rows, codes), codes, self.class_score))
        return fuse(np.stack(lengths), self.fusion)
