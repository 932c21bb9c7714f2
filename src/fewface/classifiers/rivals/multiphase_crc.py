"""Multi-phase collaborative representation of local blocks, where each phase drops unlikely people."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import fuse_residuals
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.classifiers.rivals.shortlist import Share, encode_among, shortlist
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Count, CountOrZero, Positive, Shape


def block_patches(images: np.ndarray, patch: int, stride: int, radius: int) -> Iterator[np.ndarray]:
    """Yield, for each block, every image's central patch and its 8 shifts by `radius` pixels.

    Each patch is a row of unit length. The rows hold one shift of all images, then the next. With a `radius`
    of 0 there is only the central patch. The border is repeated outwards.

    >>> [block.shape for block in block_patches(np.ones((2, 3, 5)), patch=3, stride=2, radius=1)]
    [(18, 9), (18, 9)]
    """
    height, width = (min(patch, side) for side in images.shape[1:])
    padded = np.pad(images, ((0, 0), (radius, radius), (radius, radius)), mode="edge")
    shifts = list(product(sorted({0, radius, 2 * radius}), repeat=2))
    last_corner = images.shape[1] - height, images.shape[2] - width
    # The pixels that the stride leaves over are shared between the two borders.
    tops, lefts = (range(last % stride // 2, last + 1, stride) for last in last_corner)
    for top, left in product(tops, lefts):
        patches = [padded[:, top + y : top + y + height, left + x : left + x + width] for y, x in shifts]
        yield normalize_rows(np.reshape(patches, (-1, height * width)), "unit")


class MultiPhaseCRCClassifier(ImageClassifier):
    """Local-structure-based multi-phase collaborative representation (LS-MPCRC; Liu et al. 2016).

    A block's dictionary ``D`` holds nine overlapping patches of every gallery image. The probe's central
    patch is coded by ``x = (DᵀD + λI)⁻¹Dᵀy``, and votes for the least ``‖y - D_c x_c‖ / ‖x_c‖``. Each further
    phase keeps the people with the most votes, and codes over their atoms alone. A person's score is the
    number of further phases that they reach, plus their share of the votes in their last phase.

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    patch_size, stride, radius : int
        In pixels: the side of a patch, the step between blocks, and the shift of a block's outer patches.
        The defaults suit faces of 80x80.
    ridge : float
        λ.
    n_phases : int
        The maximum number of phases. They end early when the next would drop nobody.
    keep : float
        The share of the remaining people that goes on to each further phase.
    min_people : int
        No phase keeps fewer people. The default leaves a block more atoms than a patch has pixels.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (3, 16, 16))
    >>> model = MultiPhaseCRCClassifier().fit(faces.reshape(3, -1), ["ann", "bob", "cy"])
    >>> model.predict(np.roll(faces, 1, axis=2).reshape(3, -1)).tolist()
    ['ann', 'bob', 'cy']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        patch_size: Count = 11,
        stride: Count = 8,
        radius: CountOrZero = 1,
        ridge: Positive = 0.001,
        n_phases: Count = 3,
        keep: Share = 0.25,
        min_people: Count = 16,
    ) -> None:
        self.image_shape = image_shape
        self.patch_size = patch_size
        self.stride = stride
        self.radius = radius
        self.ridge = ridge
        self.n_phases = n_phases
        self.keep = keep
        self.min_people = min_people

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.people_ = np.tile(people, 9 if self.radius else 1)
        self.blocks_ = [
            (atoms, Dictionary(atoms), ClassResiduals(atoms, self.people_))
            for atoms in block_patches(self._as_images(gallery), self.patch_size, self.stride, self.radius)
        ]

    def _votes(self, probes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Return the blocks' vote scores, coding over the people that the mask `candidates` marks.

        The mask and the result both have the shape ``(n_probes, n_people)``.
        """
        allowed = candidates[:, self.people_]
        block_residuals = []
        patches = block_patches(self._as_images(probes), self.patch_size, self.stride, radius=0)
        for patch, (atoms, dictionary, class_residuals) in zip(patches, self.blocks_, strict=True):
            if candidates.all():
                codes = dictionary.encode(patch, self.ridge, 0)
            else:
                codes = encode_among(atoms, patch, allowed, self.ridge)
            block_residuals.append(class_residuals(patch, codes, "regularized"))
        return fuse_residuals(np.stack(block_residuals), "vote")

    def _score(self, probes: np.ndarray) -> np.ndarray:
        candidates = np.ones((len(probes), len(self.classes_)), bool)
        scores = self._votes(probes, candidates)
        for phase in range(1, self.n_phases):
            remaining = shortlist(scores, self.keep**phase, self.min_people)
            if np.array_equal(remaining, candidates):
                break
            candidates = remaining
            scores = np.where(candidates, phase + self._votes(probes, candidates), scores)
        return scores
