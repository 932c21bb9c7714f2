"""Collaborative representation on overlapping patches of several sizes."""

from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.optimize import nnls

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import fuse
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Positive, Shape

Scales = Annotated[tuple[Annotated[float, Field(gt=0, le=1, strict=True)], ...], Field(min_length=1)]

_TIE_BREAK = 1e-6
_SUM_TO_ONE = 1e3  # the weight of that constraint among the least-squares equations


class MultiScaleCRCClassifier(ImageClassifier):
    """Multi-scale patch collaborative representation (Zhu et al. 2012).

    At each scale, half-overlapping patches of unit length are coded by ``x = (DᵀD + λI)⁻¹Dᵀy`` and vote for
    the person with the least ``‖y - D_c x_c‖ / ‖x_c‖``. The scales' winners then vote with weights ``w``.

    The weights minimise ``‖1 - Mw‖² + ‖w‖²`` with ``w ≥ 0`` and ``Σw = 1``. ``M`` holds +1 or -1 for
    whether a scale recognises a gallery image that is left out of the gallery. Only people with several
    images can be tested so: with one image a person, the weights are equal.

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

    def _windows(self, rows: np.ndarray, scale: float) -> list[np.ndarray]:
        """Give, for each window of a scale, the patch of every image at unit length."""
        images = self._images(rows)
        cells = product(*(_half_overlapping(side, scale) for side in images.shape[1:]))
        return [normalize_rows(images[:, *cell].reshape(len(rows), -1), "unit") for cell in cells]

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        testable = np.flatnonzero(np.bincount(people)[people] > 1)
        self.coders_, margins = [], []
        for scale in self.scales:
            coders, lengths = [], []
            for atoms in self._windows(gallery, scale):
                dictionary, residuals = Dictionary(atoms), ClassResiduals(atoms, people)
                coders.append((dictionary, residuals))
                codes = leave_out(dictionary.encode(atoms[testable], self.ridge, 0), testable)
                lengths.append(residuals(atoms[testable], codes, "regularized"))
            self.coders_.append(coders)
            winners = fuse(np.stack(lengths), "vote").argmax(axis=1)
            margins.append(np.where(winners == people[testable], 1.0, -1.0))
        self.weights_ = scale_weights(np.column_stack(margins))

    def _score(self, probes: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(probes), len(self.classes_)))
        for scale, coders, weight in zip(self.scales, self.coders_, self.weights_, strict=True):
            if weight == 0:
                continue
            lengths = [
                residuals(patch, dictionary.encode(patch, self.ridge, 0), "regularized")
                for patch, (dictionary, residuals) in zip(self._windows(probes, scale), coders, strict=True)
            ]
            votes = fuse(np.stack(lengths), "vote")
            wins = (votes == votes.max(axis=1, keepdims=True)) & (votes > 0)
            scores += weight * (wins + _TIE_BREAK * votes)
        return scores


def _half_overlapping(side: int, scale: float) -> list[slice]:
    """Cover a side with evenly spaced spans of ``scale * side`` pixels, overlapping by about half."""
    size = max(1, round(scale * side))
    count = 1 + round((side - size) / max(1, size / 2))
    return [slice(start, start + size) for start in np.linspace(0, side - size, count).round().astype(int)]


def leave_out(codes: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Turn the ridge codes of the numbered atoms into the codes that each has over the other atoms alone."""
    own = np.arange(len(atoms)), atoms
    others = codes / (1 - codes[own])[:, None]
    others[own] = 0
    return others


def scale_weights(margins: np.ndarray) -> np.ndarray:
    """Minimise ``‖1 - Mw‖² + ‖w‖²`` over weights that are not negative and sum to 1.

    >>> scale_weights(np.array([[1, 1, -1]] * 100)).round(2).tolist()
    [0.5, 0.5, 0.0]
    """
    n_images, n_scales = margins.shape
    equations = np.vstack([margins, np.eye(n_scales), np.full(n_scales, _SUM_TO_ONE)])
    weights, _ = nnls(equations, np.r_[np.ones(n_images), np.zeros(n_scales), _SUM_TO_ONE])
    return weights / weights.sum()
