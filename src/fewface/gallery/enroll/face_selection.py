"""Choosing, among a photo's several faces, the one of the person whom the photo is filed under."""

import numpy as np

from fewface.evaluation.similarity.reference_matcher import ReferenceMatcher
from fewface.features.network import FaceModelInput
from fewface.recognition.recognizer import Recognizer, Samples

_MATCH_FAR = 0.01  # Two faces match if at most this share of impostor pairs score higher.
_MISMATCH_FAR = 0.1  # They are unlike if more than this share do.
_MIN_LEAD = 0.25  # How far the chosen face must lead the next one, in units of the reference matcher's scale.


def reference_recognizer_among(methods: list[Recognizer]) -> Recognizer:
    """Return a recognizer for the input of `methods` that best compares two faces.

    That is a face model if any method uses one, alone or in a fusion, and otherwise grey crops.
    """
    parts = (
        part for method in sorted(methods, key=lambda method: len(method.parts)) for part in method.parts
    )
    return min(parts, key=lambda part: (not isinstance(part.input, FaceModelInput), part.input.is_expensive))


def select_face(
    reference: ReferenceMatcher, faces: Samples, known: Samples, is_clear_subject: bool, is_reliable: bool
) -> int | None:
    """Return the index of the person's face in `faces`, whose first is the main one, or None if unclear.

    The best face is chosen if it matches the person's `known` samples and clearly leads the next. Otherwise
    the main face is chosen if it `is_clear_subject`, unless the comparison `is_reliable` and finds it unlike
    those samples.
    """
    if not len(known):
        return 0 if is_clear_subject else None
    scores = reference.score_matrix(faces, known).max(axis=1)
    second, best = np.argsort(scores)[-2:]
    if (
        scores[best] > reference.impostor_distribution.score_at_far(_MATCH_FAR)
        and scores[best] - scores[second] > _MIN_LEAD * reference.impostor_spread
    ):
        return int(best)
    main_is_unlike = is_reliable and scores[0] < reference.impostor_distribution.score_at_far(_MISMATCH_FAR)
    return 0 if is_clear_subject and not main_is_unlike else None
