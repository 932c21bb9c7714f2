"""The robust CNR estimator, which computes the features of a gallery and hands them to a `RobustScorer`."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.robust.features import (
    SIDE,
    gradient_histograms,
    gradient_maps,
    orientations,
    shading_pattern,
    to_frame,
    unit_scale_limit,
)
from fewface.classifiers.robust.learned_metric import LearnedMetric
from fewface.classifiers.robust.patch_matching import PatchMatcher
from fewface.classifiers.robust.scorer import RobustScorer, RobustSettings
from fewface.classifiers.scoring import LabelledRows
from fewface.kernels.jit import run_in_threads
from fewface.param_validation import Count, Flag, Fraction, NonNegative, Positive, Shape

Shift = Annotated[float, Field(ge=0, le=0.5, strict=True)]
"""How far a patch may move, as a share of the image's side."""

_IMAGES_PER_BLOCK = 16  # Few enough for their features to stay in the CPU's cache.
_WORK_PER_BLOCK = 1_000_000  # A rough cost, in the units of `run_in_threads`.


class RobustCNRClassifier(GenericLearner, ImageClassifier):
    """CNR that tolerates changes of light and pose, and occlusion, with one photo per person.

    Images become light-invariant gradient maps at two scales, cut into 49 overlapping patches. Each patch
    ``y`` of the probe is looked for in the gallery's images. Its matches ``aᵢ`` in a shortlist of the
    best images are the columns of its own dictionary ``D``, and its code is::

        x = (DᵀD + λI + σ·diag(‖y - aᵢ‖²))⁻¹ Dᵀy

    A match is reliable, with a weight ``wᵢ`` near 1, if the patches around it moved the same way. With ``x̄``
    the typical code, a person's score is the mean over patches of ``max(e, 0)``, where
    ``e = Σᵢ wᵢ (xᵢ - x̄)`` runs over that person's images. People with no image on the shortlist score lower.

    In a large gallery, a search of whole faces and then a rough search of patches pick the `candidates`.

    Given generic people, ``fit`` also learns a similarity of whole faces, for the shortlist and the score.

    Parameters
    ----------
    image_shape : (height, width) or None
        The shape of the grey images that the rows hold. None means square. Any size and scale is accepted:
        each image is resized to 64x64, and brought to grey levels from 0 to 255 if it has others.
    ridge : float
        λ, which shrinks all codes.
    locality : float
        σ, which shrinks the codes of dissimilar patches. The default, 0, gives CRC.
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
        The weight in the score of the similarity that is learned from generic people, if there are any.
    candidates : int
        In how many gallery images, at most, patches are tried at every shift. Never fewer than `shortlist`.

    Examples
    --------
    >>> gallery = np.random.default_rng(0).uniform(0, 255, (3, 48, 40))
    >>> model = RobustCNRClassifier(image_shape=(48, 40)).fit(gallery.reshape(3, -1), ["ann", "bob", "cy"])
    >>> probe = np.roll(gallery[1], 4, axis=1) * np.linspace(0.2, 1, 40)  # Moved, and lit from the side.
    >>> probe[30:] = 0  # It is also partly occluded.
    >>> model.predict(probe.reshape(1, -1)).tolist()
    ['bob']
    """

    _gallery_dtypes = (np.float64, np.float32)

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

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        images = self._as_images(gallery)
        unit_limit = unit_scale_limit(gallery)
        metric = self._learn_metric(*generic) if generic and self.generic_weight else None
        reach = round(self.max_shift * SIDE / 2)  # In pixels of the coarse map, which has half the side.

        def describe(frames: np.ndarray) -> list[np.ndarray]:
            matcher = PatchMatcher.from_maps(gradient_maps(frames, self.light_invariant), reach)
            features = [matcher.coarse, matcher.fine, matcher.inverse_lengths, shading_pattern(frames)]
            if metric:
                embedded = [
                    metric.embed(gradient_histograms(stack)) for stack in orientations(frames, self.mirror)
                ]
                features.append(np.mean(embedded, axis=0))
            return features

        features = _describe_in_blocks(describe, images, unit_limit)
        coarse, fine, inverse_lengths, shadings = features[:4]
        learned = (metric, features[4]) if metric else None
        settings = RobustSettings(
            height=images.shape[1],
            width=images.shape[2],
            unit_limit=unit_limit,
            ridge=self.ridge,
            locality=self.locality,
            light_invariant=self.light_invariant,
            scales=self.scales,
            mirror=self.mirror,
            shortlist=self.shortlist,
            coding=self.coding,
            reliability=self.reliability,
            shared_light=self.shared_light,
            generic_weight=self.generic_weight,
            candidates=max(self.candidates, self.shortlist),
        )
        matcher = PatchMatcher(coarse, fine, inverse_lengths)
        self.scorer_ = RobustScorer.from_features(settings, people, matcher, shadings, learned)

    def _learn_metric(self, rows: np.ndarray, labels: np.ndarray) -> LearnedMetric | None:
        """Return the metric learned from generic people, or None if none of them has two photos."""
        if len(np.unique(labels)) == len(labels):
            return None
        (features,) = _describe_in_blocks(
            lambda frames: [gradient_histograms(frames)], self._as_images(rows), unit_scale_limit(rows)
        )
        return LearnedMetric(features, labels)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.scorer_.class_scores(probes)


def _describe_in_blocks(
    describe: Callable[[np.ndarray], list[np.ndarray]], images: np.ndarray, unit_limit: float
) -> list[np.ndarray]:
    """Convert the images to frames, and pass them to `describe` in blocks, on several threads.

    `describe` returns arrays with one entry per frame. Return the same arrays for all the images.
    """

    def describe_block(start: int) -> list[np.ndarray]:
        block = images[start : start + _IMAGES_PER_BLOCK]
        return describe(np.stack([to_frame(image, unit_limit) for image in block]))

    starts = range(0, len(images), _IMAGES_PER_BLOCK)
    first_block = describe_block(0)  # It shows the shapes and dtypes of the results.
    results = [np.empty((len(images), *array.shape[1:]), array.dtype) for array in first_block]

    def fill_blocks(part: slice) -> None:
        for start in starts[part]:
            arrays = first_block if start == 0 else describe_block(start)
            for result, array in zip(results, arrays, strict=True):
                result[start : start + _IMAGES_PER_BLOCK] = array

    run_in_threads(fill_blocks, len(starts), _WORK_PER_BLOCK)
    return results
