"""Joint and collaborative representation (JCR), which codes all regions of a face together."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.extended_cnr import ExtendedDictionary
from fewface.classifiers.cnr.patch_fusion import PatchFusion, fuse_residuals
from fewface.classifiers.cnr.residuals import ClassResiduals, ClassScore
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.rivals.pcanet import (
    RESPONSE_TOLERANCE,
    FilterCount,
    FilterSide,
    filter_responses,
    learn_filters,
    scaled_batches,
)
from fewface.classifiers.scoring import LabelledRows
from fewface.imaging.patches import grid_cells, normalize_rows
from fewface.param_validation import NonNegative, Positive, Shape

_REGION_SIDE = 4  # The side of a region, in pooling cells.
_REGION_STRIDE = _REGION_SIDE // 2  # Neighbouring regions overlap by half.


def _pooling_matrix(n_pixels: int, n_cells: int) -> np.ndarray:
    """Return the matrix ``(n_cells, n_pixels)`` that averages a line of pixels over equal cells."""
    return cv2.resize(np.eye(n_pixels, dtype=np.float32), (n_pixels, n_cells), interpolation=cv2.INTER_AREA)


def region_features(images: np.ndarray, filters: np.ndarray, grid: tuple[int, int]) -> Iterator[np.ndarray]:
    """Yield, for each region in a grid of half-overlapping ones, a row of unit length for every image.

    A pixel's responses to the filters are scaled to unit length. Their positive and negative parts are
    averaged over cells, of which a region has 4x4.
    """
    grid_cells(images.shape[1:], grid)  # This raises an error if the grid is finer than the pixels.
    pool_rows = _pooling_matrix(images.shape[1], _REGION_STRIDE * (grid[0] + 1))
    pool_columns = _pooling_matrix(images.shape[2], _REGION_STRIDE * (grid[1] + 1))
    pooled = []
    for batch in scaled_batches(images):
        maps = filter_responses(batch, filters)
        lengths = np.linalg.norm(maps, axis=1, keepdims=True)
        maps /= np.where(lengths > RESPONSE_TOLERANCE, lengths, np.inf)
        pooled.append(pool_rows @ np.maximum(np.hstack([maps, -maps]), 0) @ pool_columns.T)
    cells = np.concatenate(pooled)
    tops, lefts = (range(0, _REGION_STRIDE * count, _REGION_STRIDE) for count in grid)
    for top, left in product(tops, lefts):
        region = cells[:, :, top : top + _REGION_SIDE, left : left + _REGION_SIDE]
        yield normalize_rows(region.reshape(len(images), -1), "unit")


class RegionCoder(ExtendedDictionary):
    """One region's gallery atoms ``D`` and variations ``V``, prepared for coding jointly with the others.

    Eliminating the variations' code ``β`` leaves a linear system for ``x``, with `penalty` on ``‖x‖²``.
    `inverse` is the inverse of its matrix. ``probes @ coder`` gives the codes without the pull towards the
    mean code of all regions.
    """

    def __init__(
        self, atoms: np.ndarray, variations: np.ndarray, variation_ridge: float, penalty: float
    ) -> None:
        super().__init__(atoms, variations, variation_ridge)
        shrunk = self._shrink(atoms)
        self.inverse = np.linalg.inv(shrunk @ shrunk.T + penalty * np.eye(len(atoms)))
        self.coder = self._shrink(shrunk).T @ self.inverse

    def without_variation(self, probes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the probes without their variation, ``y - Vβ``, for the ``β`` that best suits `codes`."""
        return probes - self._along_variations(probes - codes @ self._atoms, self._absorbed)


class JointCRClassifier(GenericLearner, ImageClassifier):
    """Joint and collaborative representation (JCR; Yang et al. 2017), on features that need no training set.

    Region ``k`` has gallery features ``Dₖ``, and the differences ``Vₖ`` of generic people from their neutral
    image. The codes of all regions, whose mean is ``x̄``, minimize::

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
        fusion: PatchFusion = "sum",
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
        return region_features(self._as_images(rows), self.filters_, self._effective_grid(self.grid))

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        training_rows, training_labels = generic or (gallery, people)
        neutral, varied = self._variation_pairs(training_labels)
        training_batches = scaled_batches(self._as_images(training_rows))
        self.filters_ = learn_filters(training_batches, self.filter_size, self.n_filters)
        self.regions_ = []
        self.residuals_ = []
        penalty = self.ridge + self.agreement
        for atoms, training in zip(self._features(gallery), self._features(training_rows), strict=True):
            variations = training[varied] - training[neutral]
            self.regions_.append(RegionCoder(atoms, variations, self.variation_ridge, penalty))
            self.residuals_.append(ClassResiduals(atoms, people))
        # Each region's code is xₖ = separateₖ + τ·inverseₖ·x̄. The mean of these equations is solved for x̄,
        # so that `consensus_` maps the mean of the separate codes to τ·x̄.
        coupling = self.agreement * sum(region.inverse for region in self.regions_) / len(self.regions_)
        self.consensus_ = self.agreement * np.linalg.inv(np.eye(len(gallery)) - coupling)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        features = list(self._features(probes))
        separate_codes = [rows @ region.coder for rows, region in zip(features, self.regions_, strict=True)]
        pull = sum(separate_codes) / len(separate_codes) @ self.consensus_
        region_residuals = []
        for rows, separate, region, class_residuals in zip(
            features, separate_codes, self.regions_, self.residuals_, strict=True
        ):
            codes = separate + pull @ region.inverse
            codes[~rows.any(axis=1)] = 0  # A blank region takes no part in the fusion.
            corrected = region.without_variation(rows, codes)
            region_residuals.append(class_residuals(corrected, codes, self.class_score))
        return fuse_residuals(np.stack(region_residuals), self.fusion)
