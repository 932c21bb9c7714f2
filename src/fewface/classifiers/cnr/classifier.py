"""Collaborative neighbour representation over rows as they are."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from fewface.classifiers.base import ScoringClassifier
from fewface.classifiers.cnr.patch_fusion import Fusion, fuse
from fewface.classifiers.cnr.residuals import ClassResiduals, ClassScore
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.errors import InputError
from fewface.kernels.pool import is_in_pool, pool_of
from fewface.param_validation import Count, NonNegative

T = TypeVar("T")
_SMALL = 2**20  # values, up to which a decomposition is slower on several threads than on one


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _in_blas_threads(function: Callable[[np.ndarray], T], arrays: list[np.ndarray]) -> list[T]:
    """BLAS's threads take an array each, and not a share of each product."""
    n_threads = min((own["num_threads"] for own in _blas().info()), default=1)
    if n_threads < 2 or is_in_pool():
        return list(map(function, arrays))
    with _blas().limit(limits=1):
        return list(pool_of(n_threads).map(function, arrays))


class CNRClassifier(ScoringClassifier):
    """Collaborative neighbour representation (CNR).

    A probe ``y`` is coded over the gallery rows ``aᵢ``, the columns of ``D``, with distant rows held back::

        x = (DᵀD + λI + σ·diag(‖y - aᵢ‖²))⁻¹ Dᵀy

    The answer is the person ``c`` with the least residual ``‖y - D_c x_c‖``. Rows are not normalised, and
    may be signed features. `PatchCNRClassifier` is the whole method, starting from images.

    Parameters
    ----------
    ridge : float
        λ, the penalty on every coefficient. The default suits rows of unit length.
    locality : float
        σ, the penalty on the coefficients of distant rows. 0 gives collaborative representation (CRC).
    class_score : {"plain", "regularized"}
        Whether a person's residual is left as it is, or divided by ``‖x_c‖``.
    n_patches : int
        Each row is cut into this many equal slices, and each slice is coded alone.
    fusion : {"vote", "sum", "inverse-sum", "best"}
        How slices decide together: by most votes, the least sum of residuals, the greatest sum of their
        inverses, or the least single residual.

    Examples
    --------
    >>> cnr = CNRClassifier(ridge=0.01, locality=0.1).fit([[1, 0], [0, 1]], ["ann", "bob"])
    >>> cnr.predict([[0.8, 0.6]]).tolist()
    ['ann']
    >>> cnr.encode([[0.8, 0.6]]).round(2).tolist()
    [[0.76, 0.55]]
    """

    def __init__(
        self,
        ridge: NonNegative = 0.001,
        locality: NonNegative = 0.1,
        class_score: ClassScore = "plain",
        n_patches: Count = 1,
        fusion: Fusion = "inverse-sum",
    ) -> None:
        self.ridge = ridge
        self.locality = locality
        self.class_score = class_score
        self.n_patches = n_patches
        self.fusion = fusion

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Give the codes, a row a probe: a coefficient for each gallery row, for one patch after another."""
        return self._in_blocks(lambda probes: np.hstack(self._codes(probes)), X)

    def _of_blocks(
        self, function: Callable[[np.ndarray], np.ndarray], blocks: list[np.ndarray]
    ) -> list[np.ndarray]:
        """The steps between matrix products would use only one thread."""
        return _in_blas_threads(function, blocks) if blocks[1:] else super()._of_blocks(function, blocks)

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        if gallery.shape[1] % self.n_patches:
            raise InputError(
                f"Rows of {gallery.shape[1]} feature(s) cannot be cut into {self.n_patches} equal patches: "
                "set n_patches to a divisor of their length."
            )
        patches = np.hsplit(gallery, self.n_patches)
        alone = self.n_patches == 1 and gallery.size > _SMALL
        self.dictionaries_ = [Dictionary(gallery)] if alone else _in_blas_threads(Dictionary, patches)
        self.residuals_ = [ClassResiduals(atoms, people) for atoms in patches]

    def _codes(self, probes: np.ndarray) -> list[np.ndarray]:
        patches = zip(self.dictionaries_, np.hsplit(probes, self.n_patches), strict=True)
        return [dictionary.encode(patch, self.ridge, self.locality) for dictionary, patch in patches]

    def _score(self, probes: np.ndarray) -> np.ndarray:
        patches = zip(self.residuals_, np.hsplit(probes, self.n_patches), self._codes(probes), strict=True)
        residuals = [residuals(patch, codes, self.class_score) for residuals, patch, codes in patches]
        return fuse(np.stack(residuals), self.fusion)
