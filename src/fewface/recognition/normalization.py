"""Cohort score normalization, which keeps a shared capture condition from passing for a shared identity.

Two blurred or masked photos look alike whoever they show. A reference matcher, which is the same for every
method, compares the probe and the enrolled sample with the cohort's ordinary and degraded faces, and so
estimates the similarity that their shared condition gives by itself. The method's score loses that share.

The constants were tuned together with those of `threshold`, on the development data that `docs/thresholds.md`
names, for the highest TPIR at which impostors in a shared condition stayed below twice the stated FPIR.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.robust.features import (
    SIDE,
    gradient_histograms,
    gradient_maps,
    to_frame,
)
from fewface.classifiers.robust.patch_matching import PatchMatcher
from fewface.imaging.degradations import darkness, directional_light, lens_distortion, noise
from fewface.imaging.patches import unit_rows
from fewface.recognition.cohort import DEGRADATIONS, N_ORDINARY, N_PEOPLE, N_PER_DEGRADATION

_MAX_CONDITION = 0.9  # A condition explains at most this share of a perfect match, so a copy still matches.

# Embeddings: the similarity that a condition adds for each unit of `absolute` and `relative` degradation.
_ABSOLUTE_GAIN, _RELATIVE_GAIN, _RELATIVE_MARGIN = 2.0, 1.0, 0.045
_DLIB_SPREAD = 0.2  # Those gains suit dlib. A model whose impostors vary less can afford up to twice as much.
_NEAREST_EMBEDDINGS = 5  # A face's similarity to a part of the cohort is the mean over this many faces.

# Grey crops: the similarity that a condition adds for each unit of each measure.
_DEGRADATION_GAIN, _OCCLUSION_GAIN, _MOUTH_GAIN, _SMILE_GAIN = 6.0, 6.0, 3.5, 10.0
_OCCLUSION_MARGIN, _MOUTH_MARGIN, _SMILE_MARGIN = 0.18, 0.04, 0.02  # They leave most genuine pairs at zero.
_MOUTH, _UPPER_FACE = np.s_[5:, 1:6], np.s_[:4]  # Regions of the 7x7 patches.
_PATCHES = (7, 7)  # The rows and columns of a crop's overlapping patches.
_N_OCCLUDED_PATCHES = 7  # The smallest occluder that counts covers this many patches.
_N_MASKED_PATCHES = 15  # A mask or a pair of glasses covers about this many.
_N_ORDINARY_PATCHES = 20  # This many are taken to be free of any occluder.
_NEAREST_CROPS = 3  # A patch's similarity to a part of the cohort is the mean over this many faces.
_MAX_TEMPLATES = 5  # A probe is compared with this many of a person's templates, to bound the time.
_USUAL_DISCOUNT = 0.7  # The share of the gallery's usual degradation that its threshold already allows for.
_IMPOSTOR_MEAN, _IMPOSTOR_SPREAD = 0.42, 0.1  # The patch similarity of two different people.
_REACH = 6  # How far a patch may move, in pixels of the coarse gradient map. The gains above assume it.
# Ordinary cohort faces match a real face's patches at least this well. Where they match both faces worse, a
# pattern covers them, and the similarity that it adds for each unit of the shortfall is the gain.
_LEAST_FACE_MATCH, _PATTERN_GAIN = 0.535, 15.0
_N_ORDINARY_CROPS = 2 * N_PEOPLE
# Gradient maps hardly show these degradations, so the crops are compared with half of the other ones only.
_FAINT = (lens_distortion, darkness, noise, directional_light)
_COHORT_CROPS = [*range(_N_ORDINARY_CROPS)] + [
    N_ORDINARY + face
    for face in range(len(DEGRADATIONS) * N_PER_DEGRADATION)
    if DEGRADATIONS[face // N_PER_DEGRADATION] not in _FAINT and face % 4 in (0, 3)
]
# Each row averages the 3 of the 12 histogram cells that one of the 7 overlapping patches covers.
_CELLS_OF_PATCH = (2 - abs(np.arange(12) - 1 - 1.5 * np.arange(7)[:, None])).clip(0, 1) / 3


class MatchStrength(NamedTuple):
    """How far a pair's similarity exceeds that of impostors, in their standard deviations."""

    total: float
    identity: float  # The part that a shared condition does not explain.

    @classmethod
    def of(cls, similarity: float, condition: float, perfect: float, spread: float) -> "MatchStrength":
        """Correct a similarity for the `condition`'s part, as Cohen's kappa corrects agreement for chance.

        >>> MatchStrength.of(similarity=0.75, condition=0.5, perfect=1, spread=0.125)
        MatchStrength(total=6.0, identity=4.0)
        """
        similarity, perfect = max(similarity, 0.01), max(perfect, similarity, 0.01)
        condition = min(condition, _MAX_CONDITION * perfect)
        identity = perfect * max(similarity - condition, 0) / (perfect - condition)
        return cls(similarity / spread, identity / spread)


class EmbeddingReference:
    """Compares feature vectors by their cosine, scaled so that impostors average 0 and a copy scores 1."""

    def __init__(self, cohort: NDArray[np.float32]) -> None:
        self._cohort = unit_rows(cohort)
        person = np.arange(N_ORDINARY) % N_PEOPLE
        cosines = self._cohort[:N_ORDINARY] @ self._cohort[:N_ORDINARY].T
        impostors = cosines[person[:, None] != person].reshape(N_ORDINARY, -1)
        self._zero = np.median(impostors)
        self._usual_nearest = np.median(_top_mean(impostors, _NEAREST_EMBEDDINGS))
        self._range = max(1 - self._zero, 1e-6)
        self._spread = max(impostors.std() / self._range, 1e-6)

    def match_strength(self, probe: NDArray[np.float32], templates: NDArray[np.float32]) -> MatchStrength:
        """Compare a probe with the most similar of one person's templates."""
        probe, templates = unit_rows(probe), unit_rows(templates)
        cosines = templates @ probe[0]
        to_cohort = np.stack([probe[0], templates[cosines.argmax()]]) @ self._cohort.T
        ordinary, degraded = (
            _top_mean(part, _NEAREST_EMBEDDINGS) for part in np.hsplit(to_cohort, [N_ORDINARY])
        )
        # Degraded faces gather near the centre of the space. So does anyone who is unlike the cohort's 40
        # people, by the relative measure, which therefore counts for less than the absolute one.
        relative = (degraded - ordinary).min() / self._range
        absolute = (degraded - np.maximum(ordinary, self._usual_nearest)).min() / self._range
        condition = _ABSOLUTE_GAIN * max(absolute, 0) + _RELATIVE_GAIN * max(relative + _RELATIVE_MARGIN, 0)
        condition *= np.clip(_DLIB_SPREAD / self._spread, 1, 2)
        return MatchStrength.of((cosines.max() - self._zero) / self._range, condition, 1, self._spread)


class _CropDescription(NamedTuple):
    patches: PatchMatcher
    self_similarity: float  # It is below 1 if parts of the crop are blank.
    # For each of 7x7 patches: how well ordinary cohort faces match it, how much better degraded ones do, and
    # how far its gradient histograms are from those of the nearest ordinary faces.
    ordinary_match: np.ndarray
    degradation: np.ndarray
    strangeness: np.ndarray

    def mirrored(self) -> "_CropDescription":
        """Return the description with each patch's measures in the place that a mirror gives the patch."""
        return self._replace(degradation=self.degradation[:, ::-1], strangeness=self.strangeness[:, ::-1])


class CropReference:
    """Compares grey crops patch by patch, as robust CNR does.

    Most of the gallery's `usual_degradation` is not counted, since the threshold allows for it.
    """

    def __init__(self, cohort: NDArray[np.uint8], usual_degradation: float = 0) -> None:
        frames = cohort.astype(np.float32)
        self._cohort, self.usual_degradation = _patches(frames), usual_degradation
        self._ordinary_cells = _cells(np.concatenate([frames[:N_PEOPLE], frames[:N_PEOPLE, :, ::-1]]))
        self._describe_frame = lru_cache(maxsize=256)(self._describe_frame)  # type: ignore[method-assign]

    def match_strength(self, probe: NDArray[np.uint8], templates: NDArray[np.uint8]) -> MatchStrength:
        """Compare a probe with the most similar of one person's templates."""
        probe_crop = self._describe(probe[0])
        candidates = [self._describe(template) for template in _most_alike(probe[0], templates)]
        match, template = _best_match(probe_crop, candidates)
        lead = match - probe_crop.ordinary_match  # How much better the template matches than the cohort.
        degradation = np.minimum(probe_crop.degradation, template.degradation)
        face_match = max(probe_crop.ordinary_match.mean(), template.ordinary_match.mean())
        condition = (
            _DEGRADATION_GAIN * max(_worst_patches(degradation) - _USUAL_DISCOUNT * self.usual_degradation, 0)
            + _shared_occlusion(lead, np.maximum(probe_crop.strangeness, template.strangeness))
            + _shared_smile(lead, degradation)
            + _PATTERN_GAIN * max(_LEAST_FACE_MATCH - face_match, 0)
        )
        similarity, perfect = (np.array([match.mean(), template.self_similarity]) - _IMPOSTOR_MEAN) / (
            1 - _IMPOSTOR_MEAN
        )
        return MatchStrength.of(similarity, condition, perfect, _IMPOSTOR_SPREAD)

    def median_degradation(self, crops: NDArray[np.uint8]) -> float:
        """Return the lower median of some crops' degradation, so that one poor crop of two does not count."""
        levels = [_worst_patches(self._describe(crop).degradation) for crop in crops]
        return max(float(np.quantile(levels, 0.5, method="lower")), 0)

    def _describe(self, crop: NDArray[np.uint8]) -> _CropDescription:
        return self._describe_frame(to_frame(crop).tobytes())

    def _describe_frame(self, pixels: bytes) -> _CropDescription:
        frame = np.frombuffer(pixels, np.float32).reshape(1, SIDE, SIDE)
        patches, n_cohort = _patches(frame), len(self._cohort.coarse)
        matches = (
            self._cohort.search(patches.coarse[0], np.arange(n_cohort))[0]
            .reshape(*_PATCHES, 2, -1)
            .max(axis=2)
        )
        ordinary, degraded = (
            _top_mean(part, _NEAREST_CROPS) for part in np.split(matches, [_N_ORDINARY_CROPS], axis=2)
        )
        distances = (
            _CELLS_OF_PATCH @ ((_cells(frame) - self._ordinary_cells) ** 2).sum(axis=1) @ _CELLS_OF_PATCH.T
        )
        return _CropDescription(
            patches,
            patches.search(patches.coarse[0], np.arange(1))[0][:, 0].mean(),
            ordinary,
            degraded - ordinary,
            -_top_mean(-distances.transpose(1, 2, 0), _NEAREST_CROPS),
        )


@dataclass(eq=False)
class ScoreNormalizer:
    """Lowers the scores that impostors could reach too. It never raises one."""

    impostor_level: float  # The median raw score of an impostor, towards which scores are shrunk.
    offsets: NDArray[np.float64]  # For each person, how far known impostors exceeded the threshold.
    cohorts: list[np.ndarray]  # For each part of the input, the cohort's embeddings or its 64x64 crops.
    usual_degradation: float  # That of the gallery's crops, if it has any.

    @classmethod
    def of(
        cls, impostor_level: float, n_people: int, cohorts: list[np.ndarray], enrolled: list[np.ndarray]
    ) -> "ScoreNormalizer":
        """Return a normalizer whose offsets are still zero.

        `cohorts` and `enrolled` hold each part's samples, of the cohort and of some enrolled people.
        """
        kept = [_reference_crops(cohort) if cohort.ndim == 3 else cohort for cohort in cohorts]
        normalizer = cls(impostor_level, np.zeros(n_people), kept, usual_degradation=0)
        for reference, samples in zip(normalizer._references, enrolled, strict=True):
            if isinstance(reference, CropReference):
                reference.usual_degradation = reference.median_degradation(samples)
                normalizer.usual_degradation = reference.usual_degradation
        return normalizer

    def normalize(
        self, score: float, person: int, probe: list[np.ndarray], templates: list[np.ndarray]
    ) -> float:
        """Return a probe's score for `person`, given each part's samples of the probe and of that person."""
        if score > self.impostor_level:
            parts = zip(self._references, probe, templates, strict=True)
            total, identity = np.max(
                [reference.match_strength(*samples) for reference, *samples in parts], axis=0
            )
            score -= (score - self.impostor_level) * (1 - identity / total)
        return score - self.offsets[person]

    @cached_property
    def _references(self) -> list[EmbeddingReference | CropReference]:
        return [
            CropReference(cohort, self.usual_degradation) if cohort.ndim == 3 else EmbeddingReference(cohort)
            for cohort in self.cohorts
        ]


def _reference_crops(cohort: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the cohort's crops that `CropReference` uses, at its size."""
    return np.rint([to_frame(crop) for crop in cohort[_COHORT_CROPS]]).astype(np.uint8)


def _top_mean(values: np.ndarray, n: int) -> np.ndarray:
    """Return the mean of the `n` highest values along the last axis."""
    return np.sort(values)[..., -n:].mean(axis=-1)


def _best_match(
    probe: _CropDescription, templates: list[_CropDescription]
) -> tuple[np.ndarray, _CropDescription]:
    """Return how well each patch of the probe matches the best template, and that template.

    If the template's mirror image matches better, that mirror image is returned.
    """
    matches = np.array(
        [template.patches.search(probe.patches.coarse[0], np.arange(1))[0].T for template in templates]
    )
    best, is_mirrored = divmod(int((matches.clip(0) ** 2).sum(axis=2).argmax()), 2)
    template = templates[best].mirrored() if is_mirrored else templates[best]
    return matches[best, is_mirrored].reshape(_PATCHES), template


def _shared_occlusion(lead: np.ndarray, strangeness: np.ndarray) -> float:
    """Return the similarity that is due to an occluder on both faces.

    An occluder of any kind gives a few patches a large `lead` over the cohort, while the patches that look
    ordinary in both faces have none. If only one face is occluded, those keep their lead.
    """
    ordinary = np.argsort(strangeness, axis=None)[:_N_ORDINARY_PATCHES]
    occlusion = _top_mean(lead.ravel(), _N_OCCLUDED_PATCHES) - lead.ravel()[ordinary].mean()
    return _OCCLUSION_GAIN * max(occlusion - _OCCLUSION_MARGIN, 0)


def _shared_smile(lead: np.ndarray, degradation: np.ndarray) -> float:
    """Return the similarity that is due to a smile on both faces.

    It makes the mouth match better than the upper face, and resemble the cohort's smiles.
    """
    mouth_lead = lead[_MOUTH].mean() - lead[_UPPER_FACE].mean() - _MOUTH_MARGIN
    smile = degradation[_MOUTH].mean() + _SMILE_MARGIN
    return max(min(_MOUTH_GAIN * mouth_lead, _SMILE_GAIN * smile), 0)


def _worst_patches(degradation: np.ndarray) -> float:
    """Return the mean degradation of the worst patches, over the area of a mask."""
    return float(_top_mean(degradation.ravel(), _N_MASKED_PATCHES))


def _most_alike(crop: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """Return the few templates whose pixels are most similar to the crop's."""
    rows = np.vstack([crop[None], templates]).reshape(len(templates) + 1, -1).astype(np.float32)
    rows = unit_rows(rows - rows.mean(axis=1, keepdims=True))
    return templates[np.argsort(rows[1:] @ rows[0])[-_MAX_TEMPLATES:]]


def _patches(frames: np.ndarray) -> PatchMatcher:
    return PatchMatcher.from_maps(gradient_maps(frames, light_invariant=True), _REACH)


def _cells(frames: np.ndarray) -> np.ndarray:
    """Return gradient histograms of shape (n, 8 orientations, 12 rows, 12 columns)."""
    return gradient_histograms(frames).reshape(len(frames), 8, 12, 12)
