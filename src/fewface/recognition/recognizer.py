"""The recognizer: one method at one hyperparameter setting, from face images to scored matches."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fewface.classifiers.fusion.scorer import FusionScorer
from fewface.detectors.alignment import crop_face
from fewface.errors import InputError, reraise_as_input_error
from fewface.features.base import Extractor, Input
from fewface.features.network import FaceModelInput
from fewface.imaging.frames import ImageView
from fewface.imaging.non_faces import non_faces
from fewface.loading import is_builtin
from fewface.recognition.cohort import CropStyle, cohort_embeddings, cohort_faces
from fewface.recognition.estimators.fitted import FittedEstimatorChain
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.normalization import ScoreNormalizer
from fewface.recognition.preprocessing.photo import at_fixed_size

Samples = NDArray[Any]
"""What a gallery keeps of each photo: a grey crop or, for a costly input, its feature vector.

If the input has several parts, as in a fusion, each sample is a record with a field for each part.
"""

_LARGEST_SCORE = 1e38  # It stands for an infinite score, which neither statistics nor JSON can hold.


class UnsuitableMethod(InputError):
    """The method's scores cannot separate impostors from enrolled people, whatever the gallery."""


class Matches(NamedTuple):
    """For each probe, the best person's index and score and, if the method gives them, everyone's scores."""

    person: NDArray[np.int64]
    score: NDArray[np.float64]
    all_scores: NDArray[np.float64] | None


class Calibration(NamedTuple):
    """A gallery's threshold and score normalization. Without a threshold, `problem` says what to do."""

    threshold: float | None
    normalizer: ScoreNormalizer | None
    check_score: float  # The score of a fixed probe, which reveals a later change in the method's code.
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A method with its input and settings. It makes samples from face images, and fits on them."""

    name: str
    recipe: Recipe
    input: Input
    folder: Path  # Where relative paths in the recipe and the input start.
    seed: int
    weights: str  # A digest of the input's model files.
    _cohorts: dict[CropStyle, Samples] = field(default_factory=dict, init=False, repr=False)
    _extractors: dict[bool, Extractor] = field(default_factory=dict, init=False, repr=False)

    def samples(self, faces: Mapping[ImageView, NDArray[np.uint8]], detector: str = "") -> Samples:
        """Return a sample for each face. `faces` has a stack of the same faces in each of `views`.

        `detector` names the detector that aligned them, if that is known.
        """
        with reraise_as_input_error(self.name):
            stacks = zip(self.parts, (faces[view] for view in self.views), strict=True)
            return join_parts(
                [
                    part._extractor(detector)(stack) if part.input.is_expensive else stack
                    for part, stack in stacks
                ]
            )

    def fit(self, samples: Samples, names: Sequence[str], scorer: Any = None) -> "FittedRecognizer":
        """Fit the method on samples with their people's names. A stored `scorer` replaces the fitting."""
        people = sorted(set(names))
        index = {name: number for number, name in enumerate(people)}
        labels = np.array([index[name] for name in names])
        if scorer:
            return FittedRecognizer(
                self, people, samples, labels, FittedEstimatorChain([], scorer, np.arange(len(people)))
            )
        # scikit-learn is slow to import.
        from fewface.recognition.estimators.building import build_estimator_chain

        with reraise_as_input_error(self.name):
            if self.input.n_virtual:
                *parts, row_labels = self.input.gallery_with_virtual_samples(samples, labels)
            else:
                parts, row_labels = self.features(samples), labels
            model = build_estimator_chain(
                self.recipe, self.input, self.folder, self.seed, [part.shape[1] for part in parts]
            )
            estimator = model.fit(np.hstack(parts), row_labels.copy())  # A method may change its arguments.
        return FittedRecognizer(self, people, samples, labels, estimator)

    def features(self, samples: Samples) -> list[NDArray[np.float32]]:
        """Return the feature vectors of each part of the input."""
        return [
            (stored if part.input.is_expensive else part._extractor()(stored)).astype(np.float32)
            for part, stored in zip(self.parts, split_parts(samples), strict=True)
        ]

    def cohort(self, style: CropStyle = "aligned") -> Samples:
        """Return the samples of the cohort's faces."""
        if len(self.parts) > 1:
            return join_parts([part.cohort(style) for part in self.parts])
        if isinstance(self.input, FaceModelInput):
            style = "aligned"  # A network's faces are aligned in every style.
        if style not in self._cohorts:
            with reraise_as_input_error(self.name):
                if isinstance(self.input, FaceModelInput):
                    self._cohorts[style] = cohort_embeddings(
                        self._extractor(), self.sample_type + self.weights
                    )
                else:
                    self._cohorts[style] = self.samples({v: cohort_faces(v, style) for v in self.views})
        return self._cohorts[style]

    @cached_property
    def non_face_samples(self) -> list[Samples]:
        """Return the sample of each synthetic non-face for which the input can make one."""
        samples = []
        for rgb in non_faces():
            face = crop_face(rgb, "none", None)
            images = {"grey": face.grey, "head": face.colour, "colour": at_fixed_size(rgb)}
            with suppress(InputError):
                samples.append(self.samples({view: images[view][None] for view in self.views}))
        return samples

    @cached_property
    def parts(self) -> list["Recognizer"]:
        """Return a recognizer for each part of the input, which serves to make that part's samples."""
        if len(self.input.parts) == 1:
            return [self]
        return [
            replace(self, input=part, weights=part.weights_digest(self.folder)) for part in self.input.parts
        ]

    @property
    def views(self) -> list[ImageView]:
        """Return the view of a face that each part of the input takes."""
        return [cast(ImageView, part.view) for part in self.input.parts]

    @property
    def sample_type(self) -> str:
        """Return a string that is equal for recognizers that can use each other's samples."""

        def of_part(part: Input) -> str:
            return repr(part.sample_settings()) if part.is_expensive else part.view

        return " and ".join(map(of_part, self.input.parts))

    @property
    def foreign_code(self) -> list[str]:
        """Return the import paths that are not fewface's own estimators."""
        return [path for path in self.recipe.code if not is_builtin(path)] + self.input.user_code_paths

    def _extractor(self, detector: str = "") -> Extractor:
        """Return the input's extractor for the faces that a detector has aligned. It is loaded only once."""
        is_aligned = self.input.reuses_alignment_of(detector)
        if is_aligned not in self._extractors:
            load = self.input.extractor_for_aligned if is_aligned else self.input.extractor
            self._extractors[is_aligned] = load(self.folder)
        return self._extractors[is_aligned]


@dataclass(frozen=True, eq=False)
class FittedRecognizer:
    """A recognizer fitted on a gallery. `labels` gives each sample's index in `people`."""

    recognizer: Recognizer
    people: list[str]
    samples: Samples
    labels: NDArray[np.int64]
    estimator: FittedEstimatorChain
    calibration: Calibration | None = None

    def score(self, probes: Samples) -> Matches:
        """Return each probe's best match. Normalization shifts a probe's scores, and keeps their order."""
        matches = self.raw_score(probes)
        score = self.normalized(matches, probes)
        if matches.all_scores is None:
            return matches._replace(score=score)
        return Matches(matches.person, score, matches.all_scores - (matches.score - score)[:, None])

    def identify(self, probes: Samples) -> NDArray[np.int64]:
        """Return each probe's person, or -1 if its `score` does not exceed the threshold."""
        matches = self.raw_score(probes)
        # Normalization never raises a score, so the probes that are rejected without it can skip it.
        score = self.normalized(matches, probes, above=self.threshold)
        return np.where(score > self.threshold, matches.person, -1)

    @property
    def threshold(self) -> float:
        """Return the score that a match must exceed, which is infinite if there is no threshold."""
        threshold = self.calibration.threshold if self.calibration else None
        return np.inf if threshold is None else threshold

    def raw_score(self, probes: Samples) -> Matches:
        """Return each probe's best match, with the method's own scores."""
        name, classes = self.recognizer.name, self.estimator.classes
        with reraise_as_input_error(name):
            rows = np.hstack(self.recognizer.features(probes))
            try:
                person, score, all_scores, *_ = self.estimator.predict_with_scores(rows)
            except InputError as error:
                raise InputError(f"{name} failed: {error}") from error
        if score is None:
            raise UnsuitableMethod(
                f"{name} gives no scores, so it cannot reject strangers. "
                "It needs class_scores, decision_function or predict_proba."
            )
        if not np.isin(person, classes).all():
            raise InputError(f"{name} failed: predict must give the labels that fit was given.")
        if all_scores is not None:
            all_scores = _finite(all_scores[:, np.argsort(classes)])
        return Matches(person.astype(np.int64), _finite(score), all_scores)

    def check_score(self) -> float:
        """Return a number that changes if the method's code does: the score of the mean enrolled sample.

        A fusion's score is often its first member's alone, so its other members' scores are added.
        """
        means = [part.mean(axis=0, keepdims=True).astype(part.dtype) for part in split_parts(self.samples)]
        probe = join_parts(means)
        score = float(self.raw_score(probe).score[0])
        if isinstance(scorer := self.estimator.storable_scorer, FusionScorer):
            with reraise_as_input_error(self.recognizer.name):
                rows = np.hstack(self.recognizer.features(probe))
                score += sum(float(member.scores(rows).max()) for member in scorer.members[1:])
        return score

    def normalized(self, matches: Matches, probes: Samples, above: float = -np.inf) -> NDArray[np.float64]:
        """Return the scores of raw matches, of which those `above` a level are normalized."""
        score, rows = matches.score.copy(), np.flatnonzero(matches.score > above)
        if self.calibration and (normalizer := self.calibration.normalizer):
            for row, person in zip(rows, matches.person[rows], strict=True):
                probe, templates = probes[row : row + 1], self.samples[self._rows_of_people[person]]
                score[row] = normalizer.normalize(
                    score[row], person, split_parts(probe), split_parts(templates)
                )
        return score

    @cached_property
    def _rows_of_people(self) -> list[NDArray[np.intp]]:
        """Return the rows of each person's samples."""
        return np.split(np.argsort(self.labels, kind="stable"), np.cumsum(np.bincount(self.labels))[:-1])


def join_parts(parts: list[Samples]) -> Samples:
    """Return the samples of a whole input, given those of its parts."""
    if len(parts) == 1:
        return parts[0]
    samples = np.empty(
        len(parts[0]), [(f"part{i}", part.dtype, part.shape[1:]) for i, part in enumerate(parts)]
    )
    for target, part in zip(split_parts(samples), parts, strict=True):
        target[:] = part
    return samples


def split_parts(samples: Samples) -> list[Samples]:
    """Return the samples of each part of an input."""
    return [samples[name] for name in samples.dtype.names or ()] or [samples]


def _finite(scores: NDArray[Any]) -> NDArray[np.float64]:
    return scores.astype(np.float64).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
