"""Whether two photos show one person."""

from pathlib import Path
from typing import NamedTuple

from fewface.config.schema import Dataset
from fewface.config.starter import model_advice, starter_methods
from fewface.errors import InputError
from fewface.evaluation.likeness import Likeness
from fewface.gallery.choice import candidates
from fewface.gallery.images import Given
from fewface.gallery.photos import Asked, Photos, judge_among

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
    """Of the photos' main faces, with what the user should know."""
    file = starter_methods()
    judge = judge_among(candidates(file, None))
    given = Given.of({"first": first, "second": second})
    photos = Photos(given, Asked(dataset, Path.cwd()).framing_for(given.listing, file, [judge]), [judge])
    faces = photos.faces(judge.input.view)
    if missed := [path for path, found in zip((first, second), faces.found, strict=True) if not found]:
        raise InputError(f"No face was found in {' or '.join(missed)}. For prepared crops, add --crop none.")
    score, threshold = (
        judge.likeness.of_pair(photos.samples(judge, [0, 1])),
        threshold_at(judge.likeness, rate),
    )
    notes = [
        f"{path} shows several faces, and the main one was taken."
        for row, path in enumerate((first, second))
        if photos.rivals(row, judge.input.view)
    ]
    method = judge.name if judge.input.costly else "patches"
    return Verdict(score > threshold, score, threshold, rate, method), [*notes, *model_advice(file)]
