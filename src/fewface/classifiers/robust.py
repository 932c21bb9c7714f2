"""CNR over aligned patches of light-invariant gradients, for one photo a person."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.generic import GenericLearner, Labelled
from fewface.classifiers.grouping import best_by_person
from fewface.classifiers.robust_features import (
    SIDE,
    faint_limit,
    gradient_maps,
    harsh_light,
    histograms,
    shading,
    to_frame,
)
from fewface.classifiers.robust_matching import PatchMatcher, shift_agreement
from fewface.classifiers.robust_metric import LearnedMetric
from fewface.hints import Count, Flag, Fraction, NonNegative, Positive, Shape

Shift = Annotated[float, Field(ge=0, le=0.5, strict=True)]

_PROMISE = 10  # a learned likeness that is higher by 0.1 makes an image e times as promising
_TINY = 1e-9
_AGAINST = 0.5  # the weight of evidence against a person


class RobustCNRClassifier(GenericLearner, ImageClassifier):
    """CNR that holds under changes of light and pose and under occlusion, from one photo a person.

    Images become light-invariant gradient maps at two scales, cut into 49 overlapping patches. Each patch
    ``y`` of the probe is looked for in every gallery image. Its matches ``aᵢ`` in the most promising images
    are the columns of its own dictionary ``D``, and its code is::

        x = (DᵀD + λI + σ·diag(‖y - aᵢ‖²))⁻¹ Dᵀy

    A match is reliable, with a weight ``wᵢ`` near 1, if the patches around it moved the same way. With ``x̄``
    the typical code, a person's score is the mean over patches of ``max(e, e/2)``, where
    ``e = Σᵢ wᵢ (xᵢ - x̄)`` runs over that person's images. People with no image on the shortlist follow.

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

    Examples
    --------
    >>> gallery = np.random.default_rng(0).uniform(0, 255, (3, 48, 40))
    >>> model = RobustCNRClassifier(image_shape=(48, 40)).fit(gallery.reshape(3, -1), ["ann", "bob", "cy"])
    >>> probe = np.roll(gallery[1], 4, axis=1) * np.linspace(0.2, 1, 40)  # moved, and lit from the side
    >>> probe[30:] = 0  # and partly covered
    >>> model.predict(probe.reshape(1, -1)).tolist()
    ['bob']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        ridge: Positive = 0.1,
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

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None = None) -> None:
        self.faint_ = faint_limit(gallery)
        frames = [to_frame(image, self.faint_) for image in self._images(gallery)]
        if self.mirror:
            frames += [np.fliplr(frame) for frame in frames]
        maps = [gradient_maps(frame, self.light_invariant) for frame in frames]
        self.matcher_, self.people_ = PatchMatcher(maps, reach=round(self.max_shift * SIDE / 2)), people
        shadings = np.array(list(map(shading, frames)))
        self.usual_shading_ = np.median(shadings, axis=0)
        self.lights_ = harsh_light(shadings - self.usual_shading_)
        self.metric_ = self._learned(*generic) if generic and self.generic_weight else None
        if self.metric_:
            self.embeddings_ = self.metric_.embed(np.array(list(map(histograms, frames))))

    def _learned(self, rows: np.ndarray, labels: np.ndarray) -> LearnedMetric | None:
        if len(np.unique(labels)) == len(labels):  # nobody shows how a face varies
            return None
        faint = faint_limit(rows)
        frames = (to_frame(image, faint) for image in self._images(rows))
        return LearnedMetric(np.array(list(map(histograms, frames))), labels)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return np.array([self._score_one(to_frame(image, self.faint_)) for image in self._images(probes)])

    def _score_one(self, frame: np.ndarray) -> np.ndarray:
        coarse, fine = gradient_maps(frame, self.light_invariant)
        matches, shifts = self.matcher_.search(coarse)
        weights = shift_agreement(shifts) if self.reliability else np.ones_like(matches)
        from_light = self.shared_light * (
            self.lights_ @ harsh_light(shading(frame) - self.usual_shading_)
        ).clip(0)
        matches -= from_light * (1 - matches)

        # A view is promising by how far its reliable patches stand out from those of the other views.
        leads = (matches - matches.mean(axis=1, keepdims=True)).clip(0)
        by_view = (weights * leads**2).sum(axis=0).reshape(-1, len(self.people_))
        promise, likeness = by_view.max(axis=0).astype(np.float64), self._likeness(frame)
        promise *= np.exp(_PROMISE * likeness)
        images = np.argsort(-promise, kind="stable")[: self.shortlist]
        views = images + len(self.people_) * by_view.argmax(axis=0)[images]

        maps = {"both": [coarse, fine], "coarse": [coarse], "fine": [fine]}[self.scales]
        compared = [self.matcher_.compare(probe, views, shifts) for probe in maps]
        cosines, grams = (np.mean(parts, axis=0) for parts in zip(*compared, strict=True))
        cosines -= from_light[views] * (1 - cosines)
        codes = self._encode(cosines, grams) if self.coding else cosines

        # Without the baseline, a person would gain from merely having more images on the shortlist. It
        # counts one more atom with a code of 0, so that a gallery of one image still gives a score.
        baseline = codes.sum(axis=1, keepdims=True) / (len(views) + 1)
        listed, owners = np.unique(self.people_[images], return_inverse=True)
        evidence = (weights[:, views] * (codes - baseline)) @ np.eye(len(listed))[owners]
        learned = self.generic_weight * best_by_person(likeness[None], self.people_)[0]

        own = np.maximum(evidence, _AGAINST * evidence).mean(axis=0) + learned[listed]

        # The others go on from the last of the shortlist, by their promise and over a like range.
        lacking = 1 - best_by_person(promise[None], self.people_)[0] / (promise[images[-1]] + _TINY)
        scores = own.min() - (np.median(own) - own.min() + _TINY) * lacking.clip(0) - _TINY
        scores[listed] = own
        return scores

    def _likeness(self, frame: np.ndarray) -> np.ndarray:
        """The learned likeness to each gallery image, as the mean of its views', or else zeros."""
        if self.metric_ is None:
            return np.zeros(len(self.people_))
        by_view = self.embeddings_ @ self.metric_.embed(histograms(frame)[None])[0]
        return self.metric_.trust * by_view.reshape(-1, len(self.people_)).mean(axis=0)

    def _encode(self, cosines: np.ndarray, grams: np.ndarray) -> np.ndarray:
        """Give each patch's CNR code from ``Dᵀy`` and ``DᵀD``. At unit length, ``‖y - a‖² = 2 - 2 a·y``."""
        penalties = self.ridge + self.locality * (2 - 2 * cosines.astype(np.float64)).clip(0)
        systems = grams + penalties[..., None] * np.eye(cosines.shape[1])
        return np.linalg.solve(systems, cosines[..., None])[..., 0]
