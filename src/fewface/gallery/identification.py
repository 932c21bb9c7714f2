"""Identifying the faces in a photo."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from fewface.errors import InputError
from fewface.gallery.images import Image, path_of, to_decoder_input
from fewface.imaging.decode import PhotoSource, UnreadableImage
from fewface.imaging.threads import map_in_threads, photo_thread_count
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import FittedRecognizer, Matches

N_RUNNERS_UP = 3

Status = Literal["named", "unknown", "no face", "unreadable"]


class Answer(TypedDict):
    """The result for one face, as ``identify --json`` prints it. docs/gallery-reference.md has the keys."""

    image: str | None
    label: str | None
    score: float | None
    threshold: float | None
    face_found: bool
    runners_up: list[dict[str, Any]]
    box: list[int] | None
    n_faces: int
    status: Status


class Unreadable(NamedTuple):
    """A photo that cannot be decoded. `problem` is a clause that says why."""

    image: str | None
    problem: str

    @property
    def answer(self) -> Answer:
        return Answer(
            image=self.image,
            label=None,
            score=None,
            threshold=None,
            face_found=False,
            runners_up=[],
            box=None,
            n_faces=0,
            status="unreadable",
        )


class PhotoIdentifier:
    """Identifies the main face, or all faces, of photos. Several threads may use it at once.

    They take turns with `lock` wherever a detector, a network or the method cannot run in parallel.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        fitted: FittedRecognizer,
        lock: AbstractContextManager[Any],
        closed_set: bool,
        all_faces: bool,
    ) -> None:
        if len(fitted.people) < 2 and not closed_set:
            raise InputError(
                "A threshold needs two people in the gallery. Enroll another, or use --closed-set."
            )
        self._preprocessor, self._fitted, self._lock = preprocessor, fitted, lock
        self._closed_set, self._all_faces = closed_set, all_faces
        parts = fitted.recognizer.input.parts
        self._detection_lock = nullcontext() if preprocessor.loaded_detector.parallel else lock
        self._network_lock = (
            nullcontext() if all(part.thread_safe or not part.is_expensive for part in parts) else lock
        )

    def identify(self, image: Image) -> list[Answer]:
        """Return an answer for the main face or for each face. A photo without a face gets one too."""
        return self._identify(to_decoder_input(image), path_of(image))

    def identify_each(self, images: Iterable[Image]) -> Iterator[list[Answer] | Unreadable]:
        """Yield each photo's answers in order, while working on the next photos in other threads."""

        def read(image: Image) -> tuple[PhotoSource | UnreadableImage, str | None]:
            """Take a photo at once, since the caller may reuse an array or close a file."""
            try:
                source = to_decoder_input(image)
            except UnreadableImage as error:
                return error, None
            return source.copy() if isinstance(source, np.ndarray) else source, path_of(image)

        def work(task: tuple[PhotoSource | UnreadableImage, str | None]) -> list[Answer] | Unreadable:
            source, name = task
            if isinstance(source, UnreadableImage):
                return Unreadable(name, source.problem)
            try:
                return self._identify(source, name)
            except UnreadableImage as error:
                return Unreadable(name, error.problem)

        return map_in_threads(work, map(read, images), photo_thread_count())

    def _identify(self, source: PhotoSource, name: str | None) -> list[Answer]:
        recognizer = self._fitted.recognizer
        with self._detection_lock:
            boxes, images = self._preprocessor.preprocess(source, recognizer.views, self._all_faces)
        with self._network_lock:
            samples = recognizer.samples(images, self._preprocessor.detector)
        with self._lock:
            matches = self._fitted.score(samples)
        return _answers(name, boxes, matches, self._fitted, self._closed_set)


def _answers(
    name: str | None, boxes: list[list[int]], matches: Matches, fitted: FittedRecognizer, closed_set: bool
) -> list[Answer]:
    """Return an answer for each match. `boxes` are those of all faces that were found in the photo `name`."""
    accepted = closed_set | (matches.score > fitted.threshold)
    accepted &= bool(boxes) & _is_best_face_of_person(matches)
    answers = []
    for face, (best, score) in enumerate(zip(matches.person, matches.score.tolist(), strict=True)):
        ranking = _ranking(matches, face)
        status: Status
        if not boxes:
            status, others = "no face", []
        elif accepted[face]:
            status, others = "named", ranking[1 : N_RUNNERS_UP + 1]
        else:
            status, others = "unknown", ranking[:N_RUNNERS_UP]
        answers.append(
            Answer(
                image=name,
                label=fitted.people[best] if accepted[face] else None,
                score=score,
                threshold=None if closed_set or not fitted.calibration else fitted.calibration.threshold,
                face_found=bool(boxes),
                runners_up=[{"label": fitted.people[person], "score": value} for person, value in others],
                box=boxes[face] if boxes else None,
                n_faces=len(boxes),
                status=status,
            )
        )
    return answers


def _ranking(matches: Matches, face: int) -> list[tuple[int, float]]:
    """Return a face's best people with their scores. A method that scores only its answer gives just that."""
    best = matches.person[face]
    ranking = [(best, float(matches.score[face]))]
    if matches.all_scores is not None:
        scores = matches.all_scores[face]
        n_best = min(N_RUNNERS_UP + 1, len(scores))
        leaders = np.flatnonzero(scores >= np.partition(scores, -n_best)[-n_best])
        order = leaders[np.argsort(-scores[leaders], kind="stable")][:n_best]
        ranking += [(person, float(scores[person])) for person in order if person != best]
    return ranking


def _is_best_face_of_person(matches: Matches) -> np.ndarray:
    """Mark, for each matched person, the face with the highest score. A person is in a photo only once."""
    best_face: dict[int, int] = {}
    for face in np.argsort(-matches.score, kind="stable").tolist():
        best_face.setdefault(matches.person[face], face)
    return np.array([best_face[person] == face for face, person in enumerate(matches.person)])
