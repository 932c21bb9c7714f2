"""Sparse representation: L1 codes for many probes at once."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import Fusion, fuse
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.param_validation import Count, Positive, Shape

# ADMM's own settings change how soon the minimum is reached, not where it is.
_STEP_PER_SPARSITY = 30
_RELAXATION = 1.8
_STEPS_A_CHECK = 20


class SparseDictionary:
    """Atoms of unit length, one a row, prepared for minimising ``½‖y - Dx‖² + α‖x‖₁`` by ADMM.

    >>> SparseDictionary(np.eye(2), 0.25).encode(np.array([[1, 0.2]]), 1e-9, 1000).round(4).tolist()
    [[0.75, 0.0]]
    """

    def __init__(self, atoms: np.ndarray, sparsity: float) -> None:
        self._atoms, self._sparsity = atoms, sparsity
        self._gram = atoms @ atoms.T
        self._rho = _STEP_PER_SPARSITY * sparsity
        self._inverse = np.linalg.inv(self._gram + self._rho * np.eye(len(atoms)))

    def encode(self, probes: np.ndarray, tol: float, max_steps: int) -> np.ndarray:
        """Iterate on each probe until its duality gap is under `tol` times its objective."""
        products, squares = probes @ self._atoms.T, np.vecdot(probes, probes)
        threshold = self._sparsity / self._rho
        offsets = _RELAXATION * products @ self._inverse
        operator = _RELAXATION * self._rho * self._inverse
        codes, rows = np.zeros_like(products), np.arange(len(probes))
        state = np.zeros_like(products)  # the code plus the scaled dual variable
        for start in range(0, max_steps, _STEPS_A_CHECK):
            for _ in range(min(_STEPS_A_CHECK, max_steps - start)):
                dual = state.clip(-threshold, threshold)
                code = state - dual
                state += (code - dual) @ operator + offsets - _RELAXATION * code
            codes[rows] = state - state.clip(-threshold, threshold)
            going = ~self._solved(codes[rows], products[rows], squares[rows], tol)
            rows, state, offsets = rows[going], state[going], offsets[going]
            if len(rows) == 0:
                return codes
        message = (
            f"Some sparse codes did not converge in {max_steps} steps: raise max_steps, tol or sparsity."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return codes

    def _solved(self, codes: np.ndarray, products: np.ndarray, squares: np.ndarray, tol: float) -> np.ndarray:
        """Compare the objective with its lower bound from the residual, scaled to be dual feasible."""
        correlations = products - codes @ self._gram
        along_probe = squares - np.vecdot(codes, products)
        residual_squares = along_probe - np.vecdot(codes, correlations)
        objective = residual_squares / 2 + self._sparsity * np.abs(codes).sum(axis=1)
        scale = self._sparsity / np.maximum(np.abs(correlations).max(axis=1), self._sparsity)
        return objective - (scale * along_probe - scale**2 * residual_squares / 2) <= tol * objective


class SRCClassifier(ImageClassifier):
    """Sparse representation classification (SRC; Wright et al. 2009).

    With images scaled to unit length, the code minimises ``½‖y - Dx‖² + α‖x‖₁``, and the answer is the
    person ``c`` with the least ``‖y - D_c x_c‖``.

    Parameters
    ----------
    image_shape, grid, fusion
        As in `PatchCNRClassifier`. The default grid is the whole image.
    sparsity : float
        α. A higher value leaves fewer gallery images in a code.
    tol : float
        A code is finished when its objective is proven within this share of the minimum.
    max_steps : int
        The most solver steps. Reaching it gives a warning.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (3, 64))
    >>> SRCClassifier().fit(faces, ["ann", "bob", "cy"]).predict([0.3 * faces[0] + 0.7 * faces[2]]).tolist()
    ['cy']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        grid: Shape = (1, 1),
        sparsity: Positive = 0.001,
        fusion: Fusion = "vote",
        tol: Positive = 0.001,
        max_steps: Count = 5000,
    ) -> None:
        self.image_shape = image_shape
        self.grid = grid
        self.sparsity = sparsity
        self.fusion = fusion
        self.tol = tol
        self.max_steps = max_steps

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        patches = self._patches(gallery, self.grid, "unit")
        self.coders_ = [
            (SparseDictionary(atoms, self.sparsity), ClassResiduals(atoms, people)) for atoms in patches
        ]

    def _score(self, probes: np.ndarray) -> np.ndarray:
        patches = zip(self._patches(probes, self.grid, "unit"), self.coders_, strict=True)
        lengths = [
            residuals(patch, dictionary.encode(patch, self.tol, self.max_steps), "plain")
            for patch, (dictionary, residuals) in patches
        ]
        return fuse(np.stack(lengths), self.fusion)
