"""Two-step representation, which codes a probe twice, on the original and on the symmetric faces."""

import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import fuse_residuals
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.classifiers.rivals.shortlist import Share, encode_among, shortlist
from fewface.imaging.patches import normalize_rows
from fewface.imaging.virtual import add_virtual_samples
from fewface.param_validation import Fraction, Positive, Shape


class TwoStepCoder:
    """Codes a probe over all atoms, and then again over those of the people with the least residuals."""

    def __init__(self, atoms: np.ndarray, people: np.ndarray) -> None:
        self._atoms = atoms
        self._people = people
        self._dictionary = Dictionary(atoms)
        self._residuals = ClassResiduals(atoms, people)

    def residuals(self, probes: np.ndarray, ridge: float, keep: float) -> np.ndarray:
        """Return the second step's residuals, ``(n_probes, n_people)``.

        The residual of a person who was dropped after the first step is the probe's length.
        """
        first_residuals = self._residuals(probes, self._dictionary.encode(probes, ridge, 0), "plain")
        allowed = shortlist(-first_residuals, keep)[:, self._people]
        return self._residuals(probes, encode_among(self._atoms, probes, allowed, ridge), "plain")


class TwoStepClassifier(ImageClassifier):
    """Two-step representation with symmetric faces (Xu et al. 2013).

    With images of unit length, a probe is coded by ``x = (DᵀD + λI)⁻¹Dᵀy``, and then again over the people
    with the least ``r = ‖y - D_c x_c‖``. This is done on the gallery and on its symmetric faces, and the
    prediction is the person with the least::

        w·r_original + (1 - w)·r_symmetric

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    ridge : float
        λ.
    keep : float
        The share of the people that goes on to the second step.
    original_weight : float
        w.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (3, 64))
    >>> TwoStepClassifier().fit(faces, ["ann", "bob", "cy"]).predict(faces / 2).tolist()
    ['ann', 'bob', 'cy']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        ridge: Positive = 0.01,
        keep: Share = 0.25,
        original_weight: Fraction = 0.75,
    ) -> None:
        self.image_shape = image_shape
        self.ridge = ridge
        self.keep = keep
        self.original_weight = original_weight

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        images, labels = add_virtual_samples(self._as_images(gallery), people, symmetric=True, blends=0)
        atoms = normalize_rows(images.reshape(len(images), -1), "unit")
        n = len(gallery)  # The originals come first, and the symmetric faces after them.
        self.coders_ = TwoStepCoder(atoms[:n], labels[:n]), TwoStepCoder(atoms[n:], labels[n:])

    def _score(self, probes: np.ndarray) -> np.ndarray:
        probes = normalize_rows(probes, "unit")
        weights = self.original_weight, 1 - self.original_weight
        weighted_residuals = [
            weight * coder.residuals(probes, self.ridge, self.keep)
            for weight, coder in zip(weights, self.coders_, strict=True)
            if weight > 0
        ]
        return fuse_residuals(np.stack(weighted_residuals), "sum") / len(weighted_residuals)
