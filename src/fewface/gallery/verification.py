"""Deciding whether two photos show the same person, for ``fewface verify``."""

from pathlib import Path
from typing import NamedTuple

from fewface.config.schema import DatasetSection
from fewface.config.starter import face_model_advice, load_params_or_starter
from fewface.errors import InputError
from fewface.evaluation.similarity.reference_matcher import ReferenceMatcher, reference_matcher_for
from fewface.gallery.enroll.alignment import PhotoSettings
from fewface.gallery.enroll.face_selection import reference_recognizer_among
from fewface.gallery.enroll.method_selection import list_recognizers
from fewface.gallery.enroll.photos import EnrollmentPhotos
from fewface.gallery.images import GivenPhotos

# The threshold is set for the stated rate divided by this. It is a safety margin, since a user's impostors
# tend to be more alike than those whose scores are known.
_SAFETY_FACTOR = 3


class Verdict(NamedTuple):
    """The result of comparing two photos, as ``verify --json`` prints it."""

    same: bool  # Whether the score exceeds the threshold.
    score: float
    threshold: float
    false_positive_rate: float  # The stated rate, for which the threshold was set.
    method: str  # The name of the face model's method, or "patches" if there is none.


def verification_threshold(reference: ReferenceMatcher, rate: float) -> float:
    """Return the reference matcher's score that at most `rate` of impostor pairs are expected to exceed."""
    return reference.impostor_distribution.score_at_far(rate / _SAFETY_FACTOR)


def verify(first: str, second: str, rate: float, dataset: DatasetSection) -> tuple[Verdict, list[str]]:
    """Compare the main faces of two files, and return the verdict with notes for the user.

    `dataset` holds the crop and detector settings.
    """
    paths = (first, second)
    file = load_params_or_starter()
    matcher = reference_recognizer_among(list_recognizers(file, None))
    (view,) = matcher.views
    given = GivenPhotos.of({"first": first, "second": second})
    preprocessor = PhotoSettings(dataset, Path.cwd()).new_preprocessor(given.listing, file, [matcher])
    photos = EnrollmentPhotos(given, preprocessor, [matcher])
    missed = [path for path, has_face in zip(paths, photos.faces(view).found, strict=True) if not has_face]
    if missed:
        raise InputError(f"No face was found in {' or '.join(missed)}. For prepared crops, add --crop none.")
    reference = reference_matcher_for(matcher)
    score = reference.score_pair(photos.samples(matcher, [0, 1]))
    threshold = verification_threshold(reference, rate)
    notes = [
        f"{path} shows several faces, and the main one was used."
        for row, path in enumerate(paths)
        if photos.crops.other_faces(row, view)
    ]
    method = matcher.name if matcher.input.is_expensive else "patches"
    return Verdict(score > threshold, score, threshold, rate, method), [*notes, *face_model_advice(file)]
