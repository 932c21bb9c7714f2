"""Answering for new photos."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypedDict

import numpy as np

from fewface.detectors.base import Detection
from fewface.errors import InputError
from fewface.evaluation.fitted import Fitted
from fewface.gallery.calibration import accepted, calibrated, is_current
from fewface.gallery.enrolled import Enrolled
from fewface.imaging.decode import Photo

N_RUNNERS_UP = 3


class Answer(TypedDict):
    """An object of `identify --json`."""

    image: str | None
    label: str | None
    score: float | None
    threshold: float | None
    face_found: bool
    runners_up: list[dict[str, Any]]
    box: list[int] | None
    n_faces: int
    status: Literal["named", "unknown", "no face", "unreadable"]


def unreadable(image: str) -> Answer:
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


@dataclass
class Lookup:
    """A gallery whose model and code have been verified. Its method is fitted once."""

    gallery: Enrolled

    @cached_property
    def fitted(self) -> Fitted:
        try:
            return self.gallery.fit()
        except InputError as error:
            raise InputError(
                f"{error}\nIf too few people are left for it, enroll more, or choose another --method."
            ) from error

    @cached_property
    def current(self) -> Enrolled:
        """The gallery with a threshold that suits its people and its method's code."""
        return (
            self.gallery if is_current(self.gallery, self.fitted) else calibrated(self.gallery, self.fitted)
        )

    def answers(self, photo: Photo, name: str | None, closed_set: bool, all_faces: bool) -> list[Answer]:
        """For the main face and then, with `all_faces`, for the others. A photo without any has one too."""
        if len(self.gallery.people) < 2 and not closed_set:
            raise InputError(
                "A threshold needs two people in the gallery. Enroll another, or use --closed-set."
            )
        gallery = self.gallery if closed_set else self.current
        identifier, people = gallery.identifier, gallery.people
        faces, images = gallery.framing.faces_of(photo.rgb, identifier.views, all_faces)
        scored = identifier.answer(self.fitted, identifier.samples_from(images))
        named = bool(faces) & (closed_set | accepted(gallery, scored))
        answers = []
        for i, (best, score) in enumerate(zip(scored.person.tolist(), scored.score.tolist(), strict=True)):
            ranked = [(best, score)]
            if scored.everyone is not None:
                order = np.argsort(-scored.everyone[i], kind="stable")[: N_RUNNERS_UP + 1]
                ranked += [(int(who), float(scored.everyone[i, who])) for who in order if who != best]
            others = ranked[int(named[i]) :][:N_RUNNERS_UP] if faces else []
            answers.append(
                Answer(
                    image=name,
                    label=people[best] if named[i] else None,
                    score=score,
                    threshold=None if closed_set else gallery.threshold,
                    face_found=bool(faces),
                    runners_up=[{"label": people[who], "score": value} for who, value in others],
                    box=_box(faces[i], photo) if faces else None,
                    n_faces=len(faces),
                    status="named" if named[i] else "unknown" if faces else "no face",
                )
            )
        return answers


def _box(face: Detection, photo: Photo) -> list[int]:
    """The part that lies in the photo, in the pixels of its file."""
    corner, size = np.array(face.box[:2]), photo.rgb.shape[1::-1]
    low, high = (
        np.rint(end.clip(0, size) * photo.reduction).astype(int) for end in (corner, corner + face.box[2:])
    )
    return [*low.tolist(), *(high - low).tolist()]
