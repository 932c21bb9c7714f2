"""Ridge codes with a penalty that differs for each probe, solved for many probes at once.

The code of probe ``y`` over the columns of ``D`` is ``x = (DᵀD + W)⁻¹ Dᵀy``, with ``W`` diagonal. Given the
thin decomposition ``D = U S Vᵀ``, the same code is::

    x = W⁻¹ V t,  where  (S⁻² + Vᵀ W⁻¹ V) t = S⁻¹ Uᵀ y.

That system has one unknown for each dimension that the atoms span, however many atoms there are. Scaled by
its diagonal, its condition depends on the spread of ``W`` and not on that of ``D``. So conjugate gradients
solve it in float32, at two matrix products a step for all probes together.
"""

import numpy as np

_TOLERANCE = 1e-4  # a code is kept if its relative error is bounded by this, and else solved directly
_MAX_STEPS = 100
_FAINT = 1e-6  # a direction with S² under this share of the ridge is too weak to need iterating
_LEAST_PENALTY = 1e-12  # as a share of the probe's largest; it keeps W invertible when the ridge is 0


class Dictionary:
    """Atoms, one a row, decomposed once so that any probes can be coded over them.

    >>> Dictionary(np.eye(2)).encode(np.array([[1.0, 0.0]]), ridge=1, locality=0).tolist()
    [[0.5, 0.0]]
    """

    def __init__(self, atoms: np.ndarray) -> None:
        v, s, ut = np.linalg.svd(atoms, full_matrices=False)
        rank = np.count_nonzero(s > s[0] * max(atoms.shape) * np.finfo(np.float64).eps)
        self._v, self._s, self._ut = v[:, :rank].copy(), s[:rank], ut[:rank].copy()
        self._squares = np.vecdot(atoms, atoms)

    def encode(
        self, probes: np.ndarray, ridge: float, locality: float, distances: np.ndarray | None = None
    ) -> np.ndarray:
        """Code float64 rows with ``W = ridge + locality * distances``, by default ``‖y - aᵢ‖²``."""
        v, s = self._v, self._s
        coordinates = probes @ self._ut.T
        if locality == 0 or len(s) == 0:
            return (coordinates * (s / (s**2 + ridge))) @ v.T

        if distances is None:
            distances = np.vecdot(probes, probes)[:, None] + self._squares - (2 * s * coordinates) @ v.T
        penalties = ridge + locality * distances
        largest = penalties.max(axis=1, keepdims=True)
        least = np.maximum(ridge, _LEAST_PENALTY * np.where(largest > 0, largest, s[0] ** 2))
        inverse = 1 / np.maximum(penalties, least, out=penalties)

        # Virtual samples repeat or mix other atoms, which leaves many directions that hold only rounding.
        # There S⁻² outweighs the rest of the system, and t = S Uᵀy.
        strong = np.count_nonzero(s**2 > _FAINT * ridge)
        codes = (coordinates[:, strong:] * s[strong:]) @ v[:, strong:].T
        codes *= inverse
        targets = coordinates[:, :strong] / s[:strong] - codes @ v[:, :strong]
        with np.errstate(all="ignore"):  # whatever overflows float32 fails the bound, and is solved below
            iterated, accurate = _iterate(v[:, :strong], s[:strong] ** -2, inverse, targets)
        codes += iterated
        for probe in np.flatnonzero(~accurate):
            scaled = v * inverse[probe, :, None]
            codes[probe] = scaled @ np.linalg.solve(np.diag(s**-2) + v.T @ scaled, coordinates[probe] / s)
        return codes


def _iterate(
    v: np.ndarray, diagonal: np.ndarray, inverse: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve ``(diagonal + Vᵀ W⁻¹ V) t = target`` for each row. Give the codes, and which are accurate."""
    v, diagonal, inverse, targets = (array.astype(np.float32) for array in (v, diagonal, inverse, targets))
    vt = v.T.copy()
    # A residual r bounds the error of its code: ‖δx‖² ≤ Σ r² · max W⁻¹ / (S⁻² + min W⁻¹).
    bound = inverse.max(axis=1, keepdims=True) / (diagonal + inverse.min(axis=1, keepdims=True))
    bound /= _TOLERANCE**2

    solutions = np.zeros_like(targets)
    rows = np.arange(len(targets))
    weights, limit, preconditioner = inverse, bound, 1 / (diagonal + inverse @ v**2)
    t, projected, residual = np.zeros_like(targets), np.zeros_like(targets), targets.copy()
    direction = residual * preconditioner
    energy = np.vecdot(residual, direction)
    for _ in range(_MAX_STEPS):
        # `projected` is Vᵀx, which is no longer than x. The 2 leaves room for drift in the residual.
        going = 2 * np.vecdot(residual * limit, residual) > np.vecdot(projected, projected)
        if not going.all():
            solutions[rows[~going]] = t[~going]
            rows, weights, limit, preconditioner, t, projected, residual, direction, energy = (
                array[going]
                for array in (rows, weights, limit, preconditioner, t, projected, residual, direction, energy)
            )
            if len(rows) == 0:
                break
        change = direction @ vt
        change *= weights
        change = change @ v
        product = change + diagonal * direction
        step = (energy / np.vecdot(direction, product))[:, None]
        t += step * direction
        projected += step * change
        residual -= step * product
        scaled = residual * preconditioner
        previous, energy = energy, np.vecdot(residual, scaled)
        direction *= (energy / previous)[:, None]
        direction += scaled
    solutions[rows] = t

    codes = (solutions @ vt) * inverse
    residual = targets - diagonal * solutions - codes @ v
    error = np.vecdot(residual * bound, residual)
    return codes, np.isfinite(error) & (error <= np.vecdot(codes, codes))
