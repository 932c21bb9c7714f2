"""Collaborative representation classification (CRC) on overlapping patches of several sizes."""

from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.optimize import nnls

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import fuse_residuals
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Positive, Shape

Scales = Annotated[tuple[Annotated[float, Field(gt=0, le=1, strict=True)], ...], Field(min_length=1)]

# The weight of the patches' votes in a score. It is tiny, so that they only break ties between the scales.
_TIE_BREAK_WEIGHT = 1e-6
# The weight of the equation Σw = 1 in a least-squares problem. It is large, so that it acts as a constraint.
_CONSTRAINT_WEIGHT = 1e3


class MultiScaleCRCClassifier(ImageClassifier):
    """Multi-scale patch collaborative representation (Zhu et al. 2012).

    At each scale, half-overlapping patches of unit length are coded by ``x = (DᵀD + λI)⁻¹Dᵀy`` and vote for
    the person with the least ``‖y - D_c x_c‖ / ‖x_c‖``. The scales' winners then vote with weights ``w``.

    The weights minimize ``‖1 - Mw‖² + ‖w‖²`` with ``w ≥ 0`` and ``Σw = 1``. ``M`` holds +1 or -1 for
    whether a scale correctly identifies a gallery image that is left out of the gallery. Only people with
    several images can be tested in this way. With one image per person, the weights are equal.

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    scales : tuple of float
        Patch sides as shares of the image's sides. The default is 4, 6, ..., 16 pixels of 32.
    ridge : float
        λ.

    Attributes
    ----------
    weights_ : array
        The weight of each scale.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (2, 16 * 16))
    >>> model = MultiScaleCRCClassifier(scales=(0.25, 0.5)).fit(faces, ["ann", "bob"])
    >>> model.predict(faces / 2).tolist(), model.weights_.round(2).tolist()
    (['ann', 'bob'], [0.5, 0.5])
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        scales: Scales = (0.125, 0.1875, 0.25, 0.3125, 0.375, 0.4375, 0.5),
        ridge: Positive = 0.001,
    ) -> None:
        self.image_shape = image_shape
        self.scales = scales
        self.ridge = ridge

    def _patches_at_scale(self, rows: np.ndarray, scale: float) -> list[np.ndarray]:
        """Return, for each patch position of a scale, every image's patch as a row of unit length."""
        images = self._as_images(rows)
        cells = product(*(_half_overlapping_slices(side, scale) for side in images.shape[1:]))
        return [normalize_rows(images[:, *cell].reshape(len(rows), -1), "unit") for cell in cells]

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        testable = np.flatnonzero(np.bincount(people)[people] > 1)
        self.coders_ = []
        margins = []
        for scale in self.scales:
            coders = []
            patch_residuals = []
            for atoms in self._patches_at_scale(gallery, scale):
                dictionary = Dictionary(atoms)
                class_residuals = ClassResiduals(atoms, people)
                coders.append((dictionary, class_residuals))
                codes = leave_one_out_codes(dictionary.encode(atoms[testable], self.ridge, 0), testable)
                patch_residuals.append(class_residuals(atoms[testable], codes, "regularized"))
            self.coders_.append(coders)
            winners = fuse_residuals(np.stack(patch_residuals), "vote").argmax(axis=1)
            margins.append(np.where(winners == people[testable], 1.0, -1.0))
        self.weights_ = scale_weights(np.column_stack(margins))

    def _score(self, probes: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(probes), len(self.classes_)))
        for scale, coders, weight in zip(self.scales, self.coders_, self.weights_, strict=True):
            if weight == 0:
                continue
            patches = self._patches_at_scale(probes, scale)
            patch_residuals = [
                class_residuals(patch, dictionary.encode(patch, self.ridge, 0), "regularized")
                for patch, (dictionary, class_residuals) in zip(patches, coders, strict=True)
            ]
            votes = fuse_residuals(np.stack(patch_residuals), "vote")
            wins = (votes == votes.max(axis=1, keepdims=True)) & (votes > 0)
            scores += weight * (wins + _TIE_BREAK_WEIGHT * votes)
        return scores


def _half_overlapping_slices(side: int, scale: float) -> list[slice]:
    """Return evenly spaced slices of ``scale * side`` pixels that cover a side and overlap by about half."""
    size = max(1, round(scale * side))
    count = 1 + round((side - size) / max(1, size / 2))
    return [slice(start, start + size) for start in np.linspace(0, side - size, count).round().astype(int)]


def leave_one_out_codes(codes: np.ndarray, atom_indices: np.ndarray) -> np.ndarray:
    """Return the ridge codes that some atoms would have if each were left out of the dictionary.

    Row ``i`` of `codes` is the code of the atom ``atom_indices[i]`` over the whole dictionary.
    """
    self_coefficients = np.arange(len(atom_indices)), atom_indices
    left_out_codes = codes / (1 - codes[self_coefficients])[:, None]
    left_out_codes[self_coefficients] = 0
    return left_out_codes


def scale_weights(margins: np.ndarray) -> np.ndarray:
    """Return the weights ``w`` that minimize ``‖1 - Mw‖² + ‖w‖²``, are not negative and sum to 1.

    `margins` is ``M``, of shape ``(n_images, n_scales)``.

    >>> scale_weights(np.array([[1, 1, -1]] * 100)).round(2).tolist()
    [0.5, 0.5, 0.0]
    """
    n_images, n_scales = margins.shape
    equations = np.vstack([margins, np.eye(n_scales), np.full(n_scales, _CONSTRAINT_WEIGHT)])
    weights, _ = nnls(equations, np.r_[np.ones(n_images), np.zeros(n_scales), _CONSTRAINT_WEIGHT])
    return weights / weights.sum()
