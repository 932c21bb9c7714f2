"""CNR on ready-made feature vectors: steps 7 to 10 of the paper's Algorithm 1."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from fewface.classifiers.base import ScoringClassifier
from fewface.classifiers.cnr.patch_fusion import PatchFusion, fuse_residuals
from fewface.classifiers.cnr.residuals import ClassResiduals, ClassScore
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.errors import InputError
from fewface.kernels.pool import is_pool_thread, shared_thread_pool
from fewface.param_validation import Count, NonNegative

T = TypeVar("T")

# The singular value decomposition of a matrix with up to this many values is slower on several BLAS threads
# than on one.
_SMALL_MATRIX_SIZE = 2**20


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _map_in_threads(function: Callable[[np.ndarray], T], arrays: list[np.ndarray]) -> list[T]:
    """Apply `function` to the arrays in parallel, on as many threads as BLAS is allowed to use.

    BLAS itself is limited to one thread meanwhile, so that the total stays the same.
    """
    n_threads = min((library["num_threads"] for library in _blas().info()), default=1)
    if n_threads < 2 or is_pool_thread():
        return [function(array) for array in arrays]
    with _blas().limit(limits=1):
        return list(shared_thread_pool(n_threads).map(function, arrays))


class CNRClassifier(ScoringClassifier):
    """Collaborative neighbour representation (CNR).

    A probe ``y`` is coded over the gallery rows ``aᵢ``, the columns of ``D``, with a penalty on distant rows
    (Eq. 10 of Iqbal et al. 2018)::

        x = (DᵀD + λI + σ·diag(‖y - aᵢ‖²))⁻¹ Dᵀy

    The prediction is the person ``c`` with the least residual ``‖y - D_c x_c‖``, where ``D_c`` and ``x_c``
    are that person's columns and coefficients. Rows are not normalized, and may be signed features.
    `PatchCNRClassifier` is the whole method, starting from images.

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
        How the slices are combined: by most votes, the least sum of residuals, the greatest sum of their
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
        fusion: PatchFusion = "inverse-sum",
    ) -> None:
        self.ridge = ridge
        self.locality = locality
        self.class_score = class_score
        self.n_patches = n_patches
        self.fusion = fusion

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Return the codes ``x``, as ``(n_probes, n_patches * n_gallery_rows)``, one patch after another."""
        return self._apply_in_blocks(lambda probes: np.hstack(self._patch_codes(probes)), X)

    def _map_blocks(
        self, function: Callable[[np.ndarray], np.ndarray], blocks: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Give each thread whole blocks, since BLAS would leave the steps between products on one thread."""
        if len(blocks) > 1:
            return _map_in_threads(function, blocks)
        return super()._map_blocks(function, blocks)

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        if gallery.shape[1] % self.n_patches:
            raise InputError(
                f"Rows of {gallery.shape[1]} feature(s) cannot be cut into {self.n_patches} equal patches: "
                "set n_patches to a divisor of their length."
            )
        patches = np.hsplit(gallery, self.n_patches)
        if self.n_patches == 1 and gallery.size > _SMALL_MATRIX_SIZE:
            self.dictionaries_ = [Dictionary(gallery)]  # One large matrix gains from all of BLAS's threads.
        else:
            self.dictionaries_ = _map_in_threads(Dictionary, patches)
        self.residuals_ = [ClassResiduals(atoms, people) for atoms in patches]

    def _patch_codes(self, probes: np.ndarray) -> list[np.ndarray]:
        """Return the codes ``(n_probes, n_gallery_rows)`` of each patch."""
        patches = zip(self.dictionaries_, np.hsplit(probes, self.n_patches), strict=True)
        return [dictionary.encode(patch, self.ridge, self.locality) for dictionary, patch in patches]

    def _score(self, probes: np.ndarray) -> np.ndarray:
        patches = np.hsplit(probes, self.n_patches)
        patch_codes = self._patch_codes(probes)  # Step 7.
        residuals = [  # Step 8.
            class_residuals(patch, codes, self.class_score)
            for class_residuals, patch, codes in zip(self.residuals_, patches, patch_codes, strict=True)
        ]
        return fuse_residuals(np.stack(residuals), self.fusion)  # Step 9.
