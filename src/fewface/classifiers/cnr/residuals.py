"""How well each person's share of a code rebuilds a probe."""

from typing import Literal

import numpy as np

from fewface.classifiers.grouping import group_by_count

ClassScore = Literal["plain", "regularized"]

_ROUNDING = 1e-14  # squared lengths under this share of the whole are rounding error


def residual_lengths(probes: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """Give ``√(‖y‖² - explained)`` for each probe and person, positive even for an exact match.

    A probe of which nobody explains anything, such as a black patch, is infinitely far from everyone.
    """
    squares = np.vecdot(probes, probes)[:, None]
    lengths = np.sqrt(np.maximum(squares - explained, _ROUNDING * squares))
    lengths[~explained.any(axis=1)] = np.inf
    return lengths


class ClassResiduals:
    """Computes ``‖y - D_c x_c‖`` for every person ``c`` from inner products, without rebuilding images."""

    def __init__(self, atoms: np.ndarray, people: np.ndarray) -> None:
        self._atoms, self._n_people = atoms.copy(), people.max() + 1
        self._groups = [(who, rows, atoms[rows] @ atoms[rows].mT) for who, rows in group_by_count(people)]

    def __call__(self, probes: np.ndarray, codes: np.ndarray, class_score: ClassScore) -> np.ndarray:
        """Give the residuals ``(n_probes, n_people)``, divided by ``‖x_c‖`` if regularised."""
        products = self._atoms @ probes.T
        explained, sizes = np.empty((2, self._n_people, len(probes)))
        for who, rows, grams in self._groups:
            shares = codes.T[rows]
            explained[who] = np.einsum("cap,cap->cp", shares, 2 * products[rows] - grams @ shares)
            sizes[who] = np.einsum("cap,cap->cp", shares, shares)
        lengths = residual_lengths(probes, explained.T)
        if class_score == "regularized":
            lengths /= np.sqrt(np.maximum(sizes, _ROUNDING * sizes.sum(axis=0))).T
        return lengths
