"""Which of a photo's several faces is that of the person whom it is filed under."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.likeness import Likeness

_MATCH, _UNLIKE = 0.01, 0.1  # shares of strangers' pairs that score higher
_LEAD = 0.25  # in a likeness's scale


def face_meant(
    likeness: Likeness, faces: NDArray[Any], own: NDArray[Any], stands_out: bool, is_model: bool
) -> int | None:
    """A position in `faces`, whose first is the main one, or None. `own` come from the person's other photos.

    A face that alone matches those is the one. Otherwise a main face that `stands_out` is, unless a face
    model sees no likeness in it.
    """
    if not len(own):
        return 0 if stands_out else None
    scores = likeness.between(faces, own).max(axis=1)
    second, best = np.argsort(scores)[-2:]
    if scores[best] > likeness.known.level(_MATCH) and scores[best] - scores[second] > _LEAD * likeness.scale:
        return int(best)
    return 0 if stands_out and not (is_model and scores[0] < likeness.known.level(_UNLIKE)) else None
