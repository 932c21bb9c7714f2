"""Collaborative representation of local blocks, in phases that drop the unlikely people."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.cnr.patch_fusion import fuse
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.classifiers.rivals.shortlist import Share, encode_among, shortlist
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Count, CountOrZero, Positive, Shape


def block_patches(images: np.ndarray, patch: int, stride: int, radius: int) -> Iterator[np.ndarray]:
    """Give, block by block, every image's central patch and its 8 neighbours `radius` away, at unit length.

    The rows are one shift of all images after another. The border is repeated outwards.

    >>> [block.shape for block in block_patches(np.ones((2, 3, 5)), patch=3, stride=2, radius=1)]
    [(18, 9), (18, 9)]
    """
    height, width = (min(patch, side) for side in images.shape[1:])
    padded = np.pad(images, ((0, 0), (radius, radius), (radius, radius)), mode="edge")
    shifts = list(product(sorted({0, radius, 2 * radius}), repeat=2))
    slack = images.shape[1] - height, images.shape[2] - width
    for top, left in product(*(range(room % stride // 2, room + 1, stride) for room in slack)):
        patches = [padded[:, top + y : top + y + height, left + x : left + x + width] for y, x in shifts]
        yield normalize_rows(np.reshape(patches, (-1, height * width)), "unit")


class MultiPhaseCRCClassifier(ImageClassifier):
    """Local-structure-based multi-phase collaborative representation (LS-MPCRC; Liu et al. 2016).

    A block's dictionary ``D`` holds nine overlapping patches of every gallery image. The probe's central
    patch is coded by ``x = (DᵀD + λI)⁻¹Dᵀy``, and votes for the least ``‖y - D_c x_c‖ / ‖x_c‖``. Each further
    phase keeps the people with the most votes, and codes over theirs alone. A person's score is the number
    of cuts that they survive, plus their share of the votes in their last phase.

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
        The most phases; they end when a cut would drop nobody.
    keep : float
        The share of the people that each cut keeps.
    min_people : int
        No cut keeps fewer. The default leaves a block more atoms than a patch has pixels.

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
            for atoms in block_patches(self._images(gallery), self.patch_size, self.stride, self.radius)
        ]

    def _votes(self, probes: np.ndarray, running: np.ndarray) -> np.ndarray:
        lengths, allowed = [], running[:, self.people_]
        patches = block_patches(self._images(probes), self.patch_size, self.stride, radius=0)
        for patch, (atoms, dictionary, residuals) in zip(patches, self.blocks_, strict=True):
            if running.all():
                codes = dictionary.encode(patch, self.ridge, 0)
            else:
                codes = encode_among(atoms, patch, allowed, self.ridge)
            lengths.append(residuals(patch, codes, "regularized"))
        return fuse(np.stack(lengths), "vote")

    def _score(self, probes: np.ndarray) -> np.ndarray:
        running = np.ones((len(probes), len(self.classes_)), bool)
        scores = self._votes(probes, running)
        for phase in range(1, self.n_phases):
            before, running = running, shortlist(scores, self.keep**phase, self.min_people)
            if np.array_equal(before, running):
                break
            scores = np.where(running, phase + self._votes(probes, running), scores)
        return scores
