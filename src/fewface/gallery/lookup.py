"""Answering for new photos."""

from pathlib import Path
from typing import Any

import numpy as np

from fewface.errors import InputError
from fewface.gallery.calibration import accepted, calibrated, is_current
from fewface.gallery.gallery import Gallery
from fewface.gallery.sameness import verified
from fewface.gallery.wording import threshold_line
from fewface.imaging.decode import UnreadableImage, read_image

N_RUNNERS_UP = 3


def identify(
    gallery: Gallery, images: list[str], closed_set: bool = False
) -> tuple[list[dict[str, Any]], list[str]]:
    """For each image file, the JSON's object; and what the user should know of the threshold."""
    if len(gallery.people) < 2 and not closed_set:
        raise InputError("A threshold needs two people in the gallery. Enroll another, or use --closed-set.")
    gallery, notes = verified(gallery), []
    identifier, people = gallery.identifier, gallery.people
    faces, found = _read_faces(gallery, images)
    try:
        fitted = gallery.fit()
    except InputError as error:
        raise InputError(
            f"{error}\nIf too few people are left for it, enroll more, or choose another --method."
        ) from error
    if not (closed_set or is_current(gallery, fitted)):
        gallery = calibrated(gallery, fitted)
        notes.append("The threshold was set anew for this call. `fewface enroll --gallery FILE` stores it.")
    if not closed_set and gallery.threshold is None:
        notes.append(threshold_line(gallery))
    scored = identifier.answer(fitted, identifier.samples(faces))
    named = found & (closed_set | accepted(gallery, scored))
    results = []
    for i, image in enumerate(images):
        score, best = float(scored.score[i]), int(scored.person[i])
        ranked = [(best, score)]
        if scored.everyone is not None:
            order = np.argsort(-scored.everyone[i], kind="stable")[: N_RUNNERS_UP + 1]
            ranked += [(int(who), float(scored.everyone[i, who])) for who in order if who != best]
        others = ranked[int(named[i]) :][:N_RUNNERS_UP] if found[i] else []
        results.append(
            {
                "image": image,
                "label": people[best] if named[i] else None,
                "score": score,
                "threshold": None if closed_set else gallery.threshold,
                "face_found": bool(found[i]),
                "runners_up": [{"label": people[who], "score": value} for who, value in others],
            }
        )
    return results, notes


def _read_faces(gallery: Gallery, images: list[str]) -> tuple[np.ndarray, np.ndarray]:
    framed, problems = [], []
    for image in images:
        try:
            rgb = read_image(Path(image).read_bytes())
        except (UnreadableImage, OSError) as error:
            problems.append(f"  {image}: {error.strerror if isinstance(error, OSError) else error.problem}")
        else:
            framed.append(gallery.framing.of_photo(rgb, gallery.identifier.input.view))
    if problems:
        raise InputError("\n".join(["These images cannot be read:", *problems]))
    faces, found = zip(*framed, strict=True)
    return np.stack(faces), np.array(found)
