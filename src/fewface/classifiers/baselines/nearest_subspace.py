"""Nearest subspace and its modular form, which fit a probe to each person's images by least squares."""

import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import PatchFusion, fuse_residuals
from fewface.classifiers.cnr.residuals import residual_lengths
from fewface.classifiers.grouping import group_by_count
from fewface.imaging.patches import Normalization
from fewface.param_validation import Shape

# Patches are float32, so a singular value below this share of the largest is rounding error.
_RANK_TOLERANCE = 1e-6


class NearestSubspaceClassifier(ImageClassifier):
    """Nearest subspace (NS), also called linear regression classification.

    The prediction is the person ``c`` whose images ``D_c`` give the least ``min_x ‖y - D_c x‖``.

    Parameters
    ----------
    image_shape, grid, normalize, fusion
        As in `PatchCNRClassifier`. The default grid is the whole image.

    Examples
    --------
    >>> gallery = [[9, 0, 0], [0, 9, 0], [5, 5, 2]]
    >>> NearestSubspaceClassifier().fit(gallery, ["ann", "ann", "bob"]).predict([[5, 5, 0]]).tolist()
    ['ann']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        grid: Shape = (1, 1),
        normalize: Normalization = "unit",
        fusion: PatchFusion = "sum",
    ) -> None:
        self.image_shape = image_shape
        self.grid = grid
        self.normalize = normalize
        self.fusion = fusion

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        groups = group_by_count(people)
        self.bases_ = [
            [(group_people, _orthonormal_bases(patch[rows])) for group_people, rows in groups]
            for patch in self._normalized_patches(gallery, self.grid, self.normalize)
        ]

    def _score(self, probes: np.ndarray) -> np.ndarray:
        residuals = []
        for patch, groups in zip(
            self._normalized_patches(probes, self.grid, self.normalize), self.bases_, strict=True
        ):
            explained = np.empty((len(probes), len(self.classes_)))
            for group_people, bases in groups:
                coordinates = np.tensordot(patch, bases, axes=(1, 2))
                explained[:, group_people] = np.vecdot(coordinates, coordinates)
            residuals.append(residual_lengths(patch, explained))
        return fuse_residuals(np.stack(residuals), self.fusion)


class ModularLRCClassifier(NearestSubspaceClassifier):
    """Modular linear regression classification (Naseem et al. 2010).

    Nearest subspace on each patch ``p``. The best-fitting patch decides alone, so that occluded patches
    drop out: the prediction minimizes ``min_p min_x ‖y_p - D_pc x‖``.

    Parameters
    ----------
    image_shape, grid, normalize, fusion
        As in `PatchCNRClassifier`.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (2, 64))
    >>> top_of_ann = np.concatenate([faces[0, :16], faces[1, :48]])
    >>> ModularLRCClassifier().fit(faces, ["ann", "bob"]).predict([top_of_ann]).tolist()
    ['ann']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        grid: Shape = (4, 2),
        normalize: Normalization = "unit",
        fusion: PatchFusion = "best",
    ) -> None:
        super().__init__(image_shape, grid, normalize, fusion)


def _orthonormal_bases(stacks: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of each person's rows in `stacks`, ``(n_people, n_images, n_pixels)``.

    Where a person's rows are linearly dependent, the surplus rows of the basis are zero.
    """
    _, singular_values, bases = np.linalg.svd(stacks, full_matrices=False)
    return bases * (singular_values > _RANK_TOLERANCE * singular_values[:, :1])[:, :, None]
