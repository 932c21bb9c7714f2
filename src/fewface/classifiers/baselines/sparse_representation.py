"""Sparse representation classification (SRC), with a solver for the L1 codes of many probes at once."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import PatchFusion, fuse_residuals
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.param_validation import Count, Positive, Shape

# These settings of the ADMM solver change how soon the minimum is reached, but not where it is.
_RHO_PER_SPARSITY = 30  # The penalty parameter ρ is this multiple of α.
_RELAXATION = 1.8  # The over-relaxation factor, which must be below 2.
_STEPS_PER_CHECK = 20  # The number of steps between two tests for convergence.


class SparseDictionary:
    """A dictionary that finds sparse codes by minimizing ``½‖y - Dx‖² + α‖x‖₁``.

    `atoms` holds the columns of ``D`` as rows of unit length, and `sparsity` is α. The solver is the
    alternating direction method of multipliers (ADMM).

    >>> SparseDictionary(np.eye(2), 0.25).encode(np.array([[1, 0.2]]), 1e-9, 1000).round(4).tolist()
    [[0.75, 0.0]]
    """

    def __init__(self, atoms: np.ndarray, sparsity: float) -> None:
        self._atoms = atoms
        self._sparsity = sparsity
        self._gram = atoms @ atoms.T
        self._rho = _RHO_PER_SPARSITY * sparsity
        self._inverse = np.linalg.inv(self._gram + self._rho * np.eye(len(atoms)))

    def encode(self, probes: np.ndarray, tol: float, max_steps: int) -> np.ndarray:
        """Return the sparse codes ``(n_probes, n_atoms)``, and warn if `max_steps` is too few.

        Each probe is iterated until its duality gap is at most `tol` times its objective.
        """
        products = probes @ self._atoms.T
        squared_norms = np.vecdot(probes, probes)
        threshold = self._sparsity / self._rho
        offsets = _RELAXATION * products @ self._inverse
        operator = _RELAXATION * self._rho * self._inverse
        codes = np.zeros_like(products)
        active = np.arange(len(probes))  # The probes that have not converged yet.
        state = np.zeros_like(products)  # Each active probe's code plus its scaled dual variable.
        for start in range(0, max_steps, _STEPS_PER_CHECK):
            for _ in range(min(_STEPS_PER_CHECK, max_steps - start)):
                dual = state.clip(-threshold, threshold)
                code = state - dual
                state += (code - dual) @ operator + offsets - _RELAXATION * code
            codes[active] = state - state.clip(-threshold, threshold)
            unconverged = ~self._has_converged(codes[active], products[active], squared_norms[active], tol)
            active, state, offsets = active[unconverged], state[unconverged], offsets[unconverged]
            if len(active) == 0:
                return codes
        message = (
            f"Some sparse codes did not converge in {max_steps} steps: raise max_steps, tol or sparsity."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return codes

    def _has_converged(
        self, codes: np.ndarray, products: np.ndarray, squared_norms: np.ndarray, tol: float
    ) -> np.ndarray:
        """Return whether each code's duality gap is at most `tol` times its objective.

        The lower bound on the objective comes from the residual, scaled to be dual feasible.
        """
        correlations = products - codes @ self._gram
        along_probe = squared_norms - np.vecdot(codes, products)
        residual_squares = along_probe - np.vecdot(codes, correlations)
        objective = residual_squares / 2 + self._sparsity * np.abs(codes).sum(axis=1)
        scale = self._sparsity / np.maximum(np.abs(correlations).max(axis=1), self._sparsity)
        return objective - (scale * along_probe - scale**2 * residual_squares / 2) <= tol * objective


class SRCClassifier(ImageClassifier):
    """Sparse representation classification (SRC; Wright et al. 2009).

    With images scaled to unit length, the code minimizes ``½‖y - Dx‖² + α‖x‖₁``, and the prediction is the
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
        The maximum number of solver steps. Reaching it gives a warning.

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
        fusion: PatchFusion = "vote",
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
        patches = self._normalized_patches(gallery, self.grid, "unit")
        self.coders_ = [
            (SparseDictionary(atoms, self.sparsity), ClassResiduals(atoms, people)) for atoms in patches
        ]

    def _score(self, probes: np.ndarray) -> np.ndarray:
        patches = zip(self._normalized_patches(probes, self.grid, "unit"), self.coders_, strict=True)
        patch_residuals = [
            class_residuals(patch, dictionary.encode(patch, self.tol, self.max_steps), "plain")
            for patch, (dictionary, class_residuals) in patches
        ]
        return fuse_residuals(np.stack(patch_residuals), self.fusion)
