"""Identifying the faces in a photo."""

from typing import Any, Literal, TypedDict

import numpy as np

from fewface.errors import InputError
from fewface.gallery.images import Image, path_of, to_decoder_input
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import FittedRecognizer, Matches

N_RUNNERS_UP = 3

Status = Literal["named", "unknown", "no face", "unreadable"]


class Answer(TypedDict):
    """The result for one face, as ``identify --json`` prints it. `docs/own-photos.md` describes each key."""

    image: str | None
    label: str | None
    score: float | None
    threshold: float | None
    face_found: bool
    runners_up: list[dict[str, Any]]
    box: list[int] | None
    n_faces: int
    status: Status


def unreadable_answer(image: str) -> Answer:
    """Return the answer for a file that cannot be decoded."""
    return Answer(
        image=image,
        label=None,
        score=None,
        threshold=None,
        face_found=False,
        runners_up=[],
        box=None,
        n_faces=0,
        status="unreadable",
    )


def identify_faces(
    image: Image, preprocessor: Preprocessor, fitted: FittedRecognizer, closed_set: bool, all_faces: bool
) -> list[Answer]:
    """Return an answer for the main face or for each face. A photo without a face gets one too."""
    if len(fitted.people) < 2 and not closed_set:
        raise InputError("A threshold needs two people in the gallery. Enroll another, or use --closed-set.")
    boxes, images = preprocessor.preprocess(to_decoder_input(image), fitted.recognizer.views, all_faces)
    matches = fitted.score(fitted.recognizer.samples(images))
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
                image=path_of(image),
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
        order = np.argsort(-scores, kind="stable")[: N_RUNNERS_UP + 1]
        ranking += [(person, float(scores[person])) for person in order if person != best]
    return ranking


def _is_best_face_of_person(matches: Matches) -> np.ndarray:
    """Mark, for each matched person, the face with the highest score. A person is in a photo only once."""
    order = np.argsort(-matches.score, kind="stable")
    return np.isin(np.arange(len(order)), order[np.unique(matches.person[order], return_index=True)[1]])
