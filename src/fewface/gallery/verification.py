"""Whether two photos show one person."""

from pathlib import Path
from typing import NamedTuple

from fewface.config.schema import Dataset
from fewface.config.starter import model_advice, starter_methods
from fewface.errors import InputError
from fewface.evaluation.similarity.reference_matcher import Likeness, likeness_of
from fewface.gallery.enroll.alignment import PhotoSettings
from fewface.gallery.enroll.face_selection import reference_matcher_among
from fewface.gallery.enroll.method_selection import recognizers_in
from fewface.gallery.enroll.photos import EnrollmentPhotos
from fewface.gallery.images import GivenPhotos

_CAUTION = 3  # a user's strangers are more alike than those whose scores are known


class Verdict(NamedTuple):
    same: bool
    score: float
    threshold: float
    false_positive_rate: float
    method: str


def threshold_at(likeness: Likeness, rate: float) -> float:
    return likeness.known.level(rate / _CAUTION)


def verify(first: str, second: str, rate: float, dataset: Dataset) -> tuple[Verdict, list[str]]:
    """Compare two photos' main faces. Return the verdict, and what the user should know."""
    file = starter_methods()
    matcher = reference_matcher_among(recognizers_in(file, None))
    given, (view,) = GivenPhotos.of({"first": first, "second": second}), matcher.views
    preprocessor = PhotoSettings(dataset, Path.cwd()).new_preprocessor(given.listing, file, [matcher])
    photos = EnrollmentPhotos(given, preprocessor, [matcher])
    if missed := [
        path for path, found in zip((first, second), photos.faces(view).found, strict=True) if not found
    ]:
        raise InputError(f"No face was found in {' or '.join(missed)}. For prepared crops, add --crop none.")
    likeness = likeness_of(matcher)
    score, threshold = likeness.of_pair(photos.samples(matcher, [0, 1])), threshold_at(likeness, rate)
    notes = [
        f"{path} shows several faces, and the main one was taken."
        for row, path in enumerate((first, second))
        if photos.crops.other_faces(row, view)
    ]
    method = matcher.name if matcher.input.costly else "patches"
    return Verdict(score > threshold, score, threshold, rate, method), [*notes, *model_advice(file)]
