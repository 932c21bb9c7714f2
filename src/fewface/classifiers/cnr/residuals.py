"""The error with which each person's atoms reconstruct a probe (Eq. 5, and step 8 of Algorithm 1)."""

from typing import Literal

import numpy as np

from fewface.classifiers.grouping import group_by_count

ClassScore = Literal["plain", "regularized"]
"""Whether a residual is ``‖y - D_c x_c‖`` as in Eq. 5, or is divided by ``‖x_c‖``, after Algorithm 1."""

# A squared length below this share of ``‖y‖²`` or ``‖x‖²`` is rounding error, and is raised to that share.
_ROUNDING_FLOOR = 1e-14


def residual_lengths(probes: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """Return ``√(‖y‖² - explained)``, which is kept positive even for an exact match.

    `explained` is how much of ``‖y‖²`` each person's reconstruction removes, ``(n_probes, n_people)``.
    A probe of which nobody explains anything, such as a black patch, gets an infinite residual for everyone.
    """
    squared_norms = np.vecdot(probes, probes)[:, None]
    lengths = np.sqrt(np.maximum(squared_norms - explained, _ROUNDING_FLOOR * squared_norms))
    lengths[~explained.any(axis=1)] = np.inf
    return lengths


class ClassResiduals:
    """Computes ``‖y - D_c x_c‖`` for every person ``c``, given the atoms as rows and the person of each.

    No image is reconstructed, since inner products suffice::

        ‖y - D_c x_c‖² = ‖y‖² - x_cᵀ (2 D_cᵀy - D_cᵀD_c x_c)
    """

    def __init__(self, atoms: np.ndarray, people: np.ndarray) -> None:
        self._atoms = atoms.copy()
        self._n_people = people.max() + 1
        self._groups = group_by_count(people)
        self._grams = [atoms[group.rows] @ atoms[group.rows].mT for group in self._groups]  # D_cᵀD_c

    def __call__(self, probes: np.ndarray, codes: np.ndarray, class_score: ClassScore) -> np.ndarray:
        """Return the residuals ``(n_probes, n_people)`` of probes with the codes ``(n_probes, n_atoms)``."""
        products = self._atoms @ probes.T  # Dᵀy
        explained, squared_code_norms = np.empty((2, self._n_people, len(probes)))
        for (people, rows), grams in zip(self._groups, self._grams, strict=True):
            x_c = codes.T[rows]  # Its axes are the person c, their atom a, and the probe p.
            explained[people] = np.einsum("cap,cap->cp", x_c, 2 * products[rows] - grams @ x_c)
            squared_code_norms[people] = np.einsum("cap,cap->cp", x_c, x_c)
        lengths = residual_lengths(probes, explained.T)
        if class_score == "regularized":
            floor = _ROUNDING_FLOOR * squared_code_norms.sum(axis=0)
            lengths /= np.sqrt(np.maximum(squared_code_norms, floor)).T
        return lengths
