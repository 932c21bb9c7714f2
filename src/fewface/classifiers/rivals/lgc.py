"""Learn, generate, classify (LGC): SRC on a gallery that is extended with learned variations."""

import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.baselines.sparse_representation import SRCClassifier
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.scoring import LabelledRows
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Count, CountOrZero, Positive, Shape
from fewface.search.clusters import cluster_gallery


def generate_variation(
    faces: np.ndarray, neutral: np.ndarray, changes: np.ndarray, ridge: float
) -> np.ndarray:
    """Return the faces with one kind of variation added.

    Each face is coded over the `neutral` rows, and gains the same mixture of the corresponding `changes`.

    >>> generate_variation(np.array([[0.0, 2]]), np.eye(2), np.array([[1, 1], [-1, 0]]), ridge=0).tolist()
    [[-2.0, 2.0]]
    """
    return faces + Dictionary(neutral).encode(faces, ridge, 0) @ changes


class LGCClassifier(GenericLearner, ImageClassifier):
    """Learn, generate, classify (LGC; Liu and Wassell 2015).

    With images of unit length, K-means sorts the changes of generic people from their neutral image into
    kinds. A kind has two coupled dictionaries: its people's neutral images ``N``, and their mean changes
    ``V``. For each kind, a gallery image ``a`` gains the sample::

        a + V (NᵀN + λI)⁻¹Nᵀa

    `SRCClassifier` then identifies the probe. A person's first image is taken as their neutral one.

    Parameters
    ----------
    image_shape, sparsity, tol, max_steps
        As in `SRCClassifier`.
    n_variations : int
        The number of kinds of change, and so the most samples that are generated from each gallery image.
    ridge : float
        λ.
    random_state : int
        Seeds K-means.

    Examples
    --------
    >>> gallery, glare = [[9, 1, 0, 0], [5, 5, 0, 5]], [[8, 1, 0, 7]]
    >>> stranger = ([[9, 0, 1, 0], [9, 0, 1, 8]], ["cy", "cy"])
    >>> LGCClassifier().fit(gallery, ["ann", "bob"], generic=stranger).predict(glare).tolist()
    ['ann']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        n_variations: Count = 12,
        ridge: Positive = 0.01,
        sparsity: Positive = 0.01,
        tol: Positive = 0.01,
        max_steps: Count = 5000,
        random_state: CountOrZero = 0,
    ) -> None:
        self.image_shape = image_shape
        self.n_variations = n_variations
        self.ridge = ridge
        self.sparsity = sparsity
        self.tol = tol
        self.max_steps = max_steps
        self.random_state = random_state

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        training_rows, training_labels = generic or (gallery, people)
        neutral, varied = self._variation_pairs(training_labels)
        training_rows = normalize_rows(training_rows, "unit")
        faces = normalize_rows(gallery, "unit")
        changes = training_rows[varied] - training_rows[neutral]
        kinds = cluster_gallery(changes, self.n_variations, self.random_state)
        samples = [faces]
        for kind in np.unique(kinds):
            of_kind = kinds == kind
            neutral_images = np.unique(neutral[of_kind])  # One for each person who shows this kind of change.
            mean_changes = np.array(
                [changes[of_kind & (neutral == image)].mean(axis=0) for image in neutral_images]
            )
            samples.append(generate_variation(faces, training_rows[neutral_images], mean_changes, self.ridge))
        src = SRCClassifier(
            self.image_shape, sparsity=self.sparsity, fusion="sum", tol=self.tol, max_steps=self.max_steps
        )
        self.src_ = src.fit(np.vstack(samples), np.tile(people, len(samples)))

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.src_.class_scores(probes)
