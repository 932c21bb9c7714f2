"""CNR over aligned patches of light-invariant gradients, for one photo a person."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.robust.features import (
    SIDE,
    faint_limit,
    gradient_maps,
    histograms,
    shading,
    to_frame,
    views_of,
)
from fewface.classifiers.robust.learned_metric import LearnedMetric
from fewface.classifiers.robust.patch_matching import PatchMatcher
from fewface.classifiers.robust.scorer import RobustScorer, Settings
from fewface.classifiers.scoring import Labelled
from fewface.kernels.jit import in_threads
from fewface.param_validation import Count, Flag, Fraction, NonNegative, Positive, Shape

Shift = Annotated[float, Field(ge=0, le=0.5, strict=True)]

_BLOCK = 16  # images
_WORK = 1_000_000  # for a block, in feature comparisons


class RobustCNRClassifier(GenericLearner, ImageClassifier):
    """CNR that holds under changes of light and pose and under occlusion, from one photo a person.

    Images become light-invariant gradient maps at two scales, cut into 49 overlapping patches. Each patch
    ``y`` of the probe is looked for in the gallery's images. Its matches ``aᵢ`` in the most promising images
    are the columns of its own dictionary ``D``, and its code is::

        x = (DᵀD + λI + σ·diag(‖y - aᵢ‖²))⁻¹ Dᵀy

    A match is reliable, with a weight ``wᵢ`` near 1, if the patches around it moved the same way. With ``x̄``
    the typical code, a person's score is the mean over patches of ``max(e, 0)``, where
    ``e = Σᵢ wᵢ (xᵢ - x̄)`` runs over that person's images. People with no image on the shortlist follow.

    In a large gallery, a fast search of whole faces first picks the `candidates`.

    Given generic people, ``fit`` also learns a likeness of whole faces, for the shortlist and the score.

    Parameters
    ----------
    image_shape : (height, width) or None
        The shape of the grey images that the rows hold. None means square. Any size and scale will do:
        each image is resized to 64x64, and brought to grey levels from 0 to 255 if it has others.
    ridge : float
        λ, which shrinks all codes.
    locality : float
        σ, which shrinks the codes of unlike patches. The default, 0, gives CRC.
    light_invariant : bool
        False uses plain gradients of the grey levels.
    scales : {"both", "coarse", "fine"}
        The maps that are coded. Patches are always looked for in the coarse one.
    max_shift : float
        How far a patch may move each way, as a share of the image's side, up to 0.5. 0 turns alignment off.
    mirror : bool
        Whether a gallery image is replaced by its mirror image where that fits the probe better.
    shortlist : int
        How many gallery images a probe is coded over.
    coding : bool
        False uses the cosines ``Dᵀy`` in place of the code.
    reliability : bool
        False gives every match the weight 1.
    shared_light : float
        The cosine that two people's patches are taken to have from the same harsh light alone.
    generic_weight : float
        The weight in the score of the likeness that is learned from generic people, if there are any.
    candidates : int
        In how many gallery images, at most, patches are looked for. Never fewer than `shortlist`.

    Examples
    --------
    >>> gallery = np.random.default_rng(0).uniform(0, 255, (3, 48, 40))
    >>> model = RobustCNRClassifier(image_shape=(48, 40)).fit(gallery.reshape(3, -1), ["ann", "bob", "cy"])
    >>> probe = np.roll(gallery[1], 4, axis=1) * np.linspace(0.2, 1, 40)  # moved, and lit from the side
    >>> probe[30:] = 0  # and partly covered
    >>> model.predict(probe.reshape(1, -1)).tolist()
    ['bob']
    """

    _gallery_types = (np.float64, np.float32)

    def __init__(
        self,
        image_shape: Shape | None = None,
        ridge: Positive = 0.01,
        locality: NonNegative = 0.0,
        light_invariant: Flag = True,
        scales: Literal["both", "coarse", "fine"] = "both",
        max_shift: Shift = 0.2,
        mirror: Flag = True,
        shortlist: Count = 24,
        coding: Flag = True,
        reliability: Flag = True,
        shared_light: Fraction = 0.15,
        generic_weight: NonNegative = 0.18,
        candidates: Count = 384,
    ) -> None:
        self.image_shape = image_shape
        self.ridge = ridge
        self.locality = locality
        self.light_invariant = light_invariant
        self.scales = scales
        self.max_shift = max_shift
        self.mirror = mirror
        self.shortlist = shortlist
        self.coding = coding
        self.reliability = reliability
        self.shared_light = shared_light
        self.generic_weight = generic_weight
        self.candidates = candidates

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None = None) -> None:
        images, faint = self._images(gallery), faint_limit(gallery)
        metric = self._learned(*generic) if generic and self.generic_weight else None

        def described(frames: np.ndarray) -> list[np.ndarray]:
            maps = gradient_maps(frames, self.light_invariant)
            matcher, embeddings = PatchMatcher.of(maps, round(self.max_shift * SIDE / 2)), frames[:, :0]
            if metric:
                embeddings = np.mean(
                    [metric.embed(histograms(own)) for own in views_of(frames, self.mirror)], 0
                )
            return [*matcher, shading(frames), embeddings]

        *maps, shadings, embeddings = _of_frames(described, images, faint)
        params = {name: value for name, value in vars(self).items() if name in Settings._fields}
        params["candidates"] = max(self.candidates, self.shortlist)
        settings = Settings(height=images.shape[1], width=images.shape[2], faint=faint, **params)
        learned = (metric, embeddings) if metric else None
        self.scorer_ = RobustScorer.of(settings, people, PatchMatcher(*maps), shadings, learned)

    def _learned(self, rows: np.ndarray, labels: np.ndarray) -> LearnedMetric | None:
        if len(np.unique(labels)) == len(labels):  # nobody shows how a face varies
            return None
        (described,) = _of_frames(lambda frames: [histograms(frames)], self._images(rows), faint_limit(rows))
        return LearnedMetric(described, labels)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.scorer_.class_scores(probes)


def _of_frames(
    describe: Callable[[np.ndarray], list[np.ndarray]], images: np.ndarray, faint: float
) -> list[np.ndarray]:
    """The arrays that `describe` gives, for all the images. It gets a cache's worth at a time."""

    def of_block(first: int) -> list[np.ndarray]:
        return describe(np.stack([to_frame(image, faint) for image in images[first : first + _BLOCK]]))

    start, firsts = of_block(0), range(0, len(images), _BLOCK)
    arrays = [np.empty((len(images), *part.shape[1:]), part.dtype) for part in start]

    def task(blocks: slice) -> None:
        for first in firsts[blocks]:
            for array, part in zip(arrays, of_block(first) if first else start, strict=True):
                array[first : first + _BLOCK] = part

    in_threads(task, len(firsts), _WORK)
    return arrays
