"""Computing CNR's code (Eq. 10, and step 7 of Algorithm 1) for many probes at once.

The code of a probe ``y`` is ``x = (DᵀD + W)⁻¹ Dᵀy``, with the penalty ``W = λI + σ·diag(‖y - aᵢ‖²)``.
As ``W`` depends on the probe, the formula would need a new factorization for each. But with the thin singular
value decomposition ``D = U S Vᵀ``, which is computed once, the same code is::

    x = W⁻¹ V t,  where  (S⁻² + Vᵀ W⁻¹ V) t = S⁻¹ Uᵀ y.

That system has one unknown for each dimension that the atoms span, however many atoms there are. Once it is
scaled by its diagonal, its condition number depends on the spread of ``W`` and not on that of ``D``. So
conjugate gradients solve it in float32, with two matrix products per step for all probes together.
"""

import numpy as np

# An iterated code is kept if its relative error is provably below this. Otherwise it is solved directly.
_TOLERANCE = 1e-4
_MAX_STEPS = 100  # A safety limit on the conjugate gradient steps. The direct solve takes over after it.
_WEAK_DIRECTION = 1e-6  # A singular direction whose S² is below this share of λ needs no iteration.
# The least penalty, as a share of the probe's largest. When λ is 0, it keeps W invertible. Otherwise it is
# about float64's precision, so that it overrides only a λ that rounding would lose.
_MIN_PENALTY_WITHOUT_RIDGE, _MIN_PENALTY_WITH_RIDGE = 1e-12, 1e-16


class Dictionary:
    """The dictionary ``D``, given as atoms ``(n_atoms, n_features)`` and decomposed once for all probes.

    >>> Dictionary(np.eye(2)).encode(np.array([[1.0, 0.0]]), ridge=1, locality=0).tolist()
    [[0.5, 0.0]]
    """

    def __init__(self, atoms: np.ndarray) -> None:
        v, s, ut = np.linalg.svd(atoms, full_matrices=False)  # The rows of `atoms` make it Dᵀ = V S Uᵀ.
        rank = np.count_nonzero(s > s[0] * max(atoms.shape) * np.finfo(np.float64).eps)
        self._v, self._s, self._ut = v[:, :rank].copy(), s[:rank], ut[:rank].copy()
        self._squared_norms = np.vecdot(atoms, atoms)

    def encode(
        self, probes: np.ndarray, ridge: float, locality: float, distances: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the codes ``(n_probes, n_atoms)`` of float64 probes, with λ = `ridge` and σ = `locality`.

        `distances`, of the same shape as the codes, replaces the squared distances ``‖y - aᵢ‖²`` in ``W``.
        """
        v, s = self._v, self._s
        coordinates = probes @ self._ut.T  # Uᵀy
        if locality == 0 or len(s) == 0:  # This is CRC (Eq. 7), which has a closed form.
            return (coordinates * (s / (s**2 + ridge))) @ v.T

        if distances is None:
            distances = np.vecdot(probes, probes)[:, None] + self._squared_norms - (2 * s * coordinates) @ v.T
        penalties = ridge + locality * distances  # Each row is the diagonal of one probe's W.
        largest = penalties.max(axis=1, keepdims=True)
        least_share = _MIN_PENALTY_WITH_RIDGE if ridge else _MIN_PENALTY_WITHOUT_RIDGE
        floor = np.maximum(ridge, least_share * np.where(largest > 0, largest, s[0] ** 2))
        w_inverse = 1 / np.maximum(penalties, floor, out=penalties)

        # Virtual samples repeat or mix other atoms, which leaves many weak directions that hold only rounding
        # error. In those, S⁻² outweighs the rest of the system, so t = S Uᵀy.
        n_strong = np.count_nonzero(s**2 > _WEAK_DIRECTION * ridge)
        strong, weak = slice(n_strong), slice(n_strong, None)
        codes = (coordinates[:, weak] * s[weak]) @ v[:, weak].T
        codes *= w_inverse

        targets = coordinates[:, strong] / s[strong] - codes @ v[:, strong]
        with np.errstate(all="ignore"):  # A probe that overflows float32 is reported as inaccurate.
            strong_part, is_accurate = _iterate_codes(v[:, strong], s[strong] ** -2, w_inverse, targets)
        codes += strong_part

        for probe in np.flatnonzero(~is_accurate):  # These are solved directly, in float64.
            scaled_v = v * w_inverse[probe, :, None]
            t = np.linalg.solve(np.diag(s**-2) + v.T @ scaled_v, coordinates[probe] / s)
            codes[probe] = scaled_v @ t
        return codes


def _iterate_codes(
    v: np.ndarray, diagonal: np.ndarray, w_inverse: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve ``(S⁻² + Vᵀ W⁻¹ V) t = target`` in float32, where `diagonal` is ``S⁻²``.

    `w_inverse` and `targets` have one row per probe. Return the codes ``W⁻¹ V t``, and whether each
    is within `_TOLERANCE`.
    """
    v, diagonal, w_inverse, targets = (
        array.astype(np.float32) for array in (v, diagonal, w_inverse, targets)
    )
    vt = v.T.copy()
    # The system's residual r bounds the error of the code: ‖δx‖² ≤ Σ r² · max W⁻¹ / (S⁻² + min W⁻¹).
    # With these weights, a code is accurate enough if Σ weight · r² ≤ ‖x‖².
    error_weights = w_inverse.max(axis=1, keepdims=True) / (diagonal + w_inverse.min(axis=1, keepdims=True))
    error_weights /= _TOLERANCE**2

    t = _conjugate_gradients(v, vt, diagonal, w_inverse, targets, error_weights)
    codes = (t @ vt) * w_inverse
    residual = targets - diagonal * t - codes @ v
    error = np.vecdot(residual * error_weights, residual)
    return codes, np.isfinite(error) & (error <= np.vecdot(codes, codes))


def _conjugate_gradients(
    v: np.ndarray,
    vt: np.ndarray,
    diagonal: np.ndarray,
    w_inverse: np.ndarray,
    targets: np.ndarray,
    error_weights: np.ndarray,
) -> np.ndarray:
    """Return ``t`` for the system of `_iterate_codes`, which is preconditioned by its diagonal.

    All probes take each step together, and each is dropped from the arrays when it has converged.
    """
    solutions = np.zeros_like(targets)
    active = np.arange(len(targets))  # The probes that have not converged.
    preconditioner = 1 / (diagonal + w_inverse @ v**2)
    t = np.zeros_like(targets)
    projected_code = np.zeros_like(targets)  # Vᵀx, whose length is a lower bound on ‖x‖.
    residual = targets.copy()
    direction = residual * preconditioner
    energy = np.vecdot(residual, direction)
    for _ in range(_MAX_STEPS):
        # The factor 2 leaves room for the rounding error that builds up in `residual`.
        error = 2 * np.vecdot(residual * error_weights, residual)
        unfinished = error > np.vecdot(projected_code, projected_code)
        if not unfinished.all():
            solutions[active[~unfinished]] = t[~unfinished]
            active, w_inverse, error_weights, preconditioner = (
                array[unfinished] for array in (active, w_inverse, error_weights, preconditioner)
            )
            t, projected_code, residual, direction, energy = (
                array[unfinished] for array in (t, projected_code, residual, direction, energy)
            )
            if len(active) == 0:
                break
        code_change = direction @ vt
        code_change *= w_inverse
        projected_change = code_change @ v
        product = projected_change + diagonal * direction  # The system's matrix times `direction`.
        step = (energy / np.vecdot(direction, product))[:, None]
        t += step * direction
        projected_code += step * projected_change
        residual -= step * product
        preconditioned = residual * preconditioner
        previous_energy = energy
        energy = np.vecdot(residual, preconditioned)
        direction *= (energy / previous_energy)[:, None]
        direction += preconditioned
    solutions[active] = t
    return solutions
