"""Two-dimensional PCA with nearest neighbour, on the plain gallery or on one with virtual samples."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.imaging.virtual import add_virtual_samples
from fewface.param_validation import Count, CountOrZero, Flag, Fraction, Shape


class TwoDPCAClassifier(ImageClassifier):
    """Two-dimensional PCA (2DPCA) with nearest neighbour (Yang et al. 2004).

    The axes ``vₖ`` are the leading eigenvectors of ``Σᵢ (Aᵢ - Ā)ᵀ(Aᵢ - Ā)`` over the gallery images ``Aᵢ``.
    The distance between two images is ``Σₖ ‖A vₖ - B vₖ‖``.

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    n_components : int
        The number of axes. No more are used than the images' width in pixels.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 250, (2, 64))
    >>> TwoDPCAClassifier(n_components=3).fit(faces, ["ann", "bob"]).predict(faces + 5).tolist()
    ['ann', 'bob']
    """

    def __init__(self, image_shape: Shape | None = None, n_components: Count = 8) -> None:
        self.image_shape = image_shape
        self.n_components = n_components

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        images = self._as_images(gallery)
        pixel_rows = (images - images.mean(axis=0)).reshape(-1, images.shape[2])
        self.axes_ = (
            np.linalg.eigh(pixel_rows.T @ pixel_rows).eigenvectors.T[::-1][: self.n_components].copy()
        )
        self.features_ = self._project(gallery)
        self.people_ = people

    def _project(self, rows: np.ndarray) -> np.ndarray:
        """Return the projections ``A vₖ`` of flattened images, of shape ``(n_axes, n_images, height)``."""
        return np.tensordot(self.axes_, self._as_images(rows), axes=(1, 2))

    def _score(self, probes: np.ndarray) -> np.ndarray:
        distances = np.zeros((len(probes), len(self.people_)))
        for probe_features, features in zip(self._project(probes), self.features_, strict=True):
            distances += euclidean_distances(probe_features, features)
        return best_by_person(-distances, self.people_)


class VirtualFacesClassifier(TwoDPCAClassifier):
    """2DPCA on a gallery with symmetric faces and blends ``w·a + (1 - w)·b`` (Zhang et al. 2014).

    Parameters
    ----------
    image_shape, n_components
        As in `TwoDPCAClassifier`.
    symmetric, blends, blend_weight
        As in `PatchCNRClassifier`.

    Examples
    --------
    >>> gallery = [[90, 0, 0, 0], [60, 0, 0, 60]]
    >>> VirtualFacesClassifier().fit(gallery, ["ann", "bob"]).predict([[90, 0, 0, 90]]).tolist()
    ['ann']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        n_components: Count = 8,
        symmetric: Flag = True,
        blends: CountOrZero = 9,
        blend_weight: Fraction = 0.9,
    ) -> None:
        super().__init__(image_shape, n_components)
        self.symmetric = symmetric
        self.blends = blends
        self.blend_weight = blend_weight

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        images, people = add_virtual_samples(
            self._as_images(gallery), people, self.symmetric, self.blends, self.blend_weight
        )
        super()._fit(images.reshape(len(images), -1).astype(np.float64), people)
