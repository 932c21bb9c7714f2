"""Checking that new samples are made in the same way as a gallery's stored ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.detectors.alignment import crop_face
from fewface.errors import InputError
from fewface.features.base import Input
from fewface.features.joined import JoinedInput
from fewface.gallery.contents import GalleryContents
from fewface.recognition.cohort import portraits
from fewface.recognition.preprocessing.photo import in_view
from fewface.recognition.recognizer import Recognizer, split_parts

_ADVICE = "Restore {}, or enroll everyone into a new gallery."


def feature_fingerprint(recognizer: Recognizer) -> NDArray[np.float32] | None:
    """Return a user's feature function's output for fixed faces, twice, since it may use random numbers.

    Unlike a hash of its file, this changes with anything that it imports or opens, but not with a comment.
    """
    parts = [part for part in recognizer.parts if part.input.is_expensive and part.input.user_code_paths]
    if not parts:
        return None
    tints = np.random.default_rng(0).uniform(0.4, 1.4, (8, 3))
    photos = (portraits()[0, : len(tints)] * tints[:, None, None]).clip(0, 255).astype(np.uint8)
    faces = {
        view: np.stack([in_view(crop_face(rgb, "detect", None), view) for rgb in photos])
        for view in recognizer.views
    }
    return np.stack([np.hstack([part.samples(faces) for part in parts]) for _ in range(2)])


def checked_for_compatibility(
    gallery: GalleryContents, successor: Recognizer | None = None
) -> GalleryContents:
    """Refuse changed weights or features. Return the gallery, with `successor` as its method if given."""
    if successor and successor.sample_type != gallery.recognizer.sample_type:
        gallery = reduced_to(checked_for_compatibility(gallery), successor.sample_type)
    stored = gallery.recognizer
    recognizer = successor or stored
    if not successor and (local := _with_local_weights(stored.input, stored.folder)) != stored.input:
        recognizer = replace(stored, input=local)
    weights = recognizer.input.weights_digest(recognizer.folder)
    completes_partial_digest = gallery.partial_weights and weights.startswith(f"{stored.weights}+")
    if weights != stored.weights and not completes_partial_digest:
        raise InputError(
            "The face model's files have changed since this gallery was made, so its embeddings cannot be "
            f"compared with new ones. {_ADVICE.format('them')}"
        )
    if gallery.fingerprint is not None and not _fingerprints_agree(
        gallery.fingerprint, feature_fingerprint(recognizer)
    ):
        raise InputError(
            f"{', '.join(recognizer.input.user_code_paths)} has changed since this gallery was made, "
            "so its features "
            f"cannot be compared with new ones. {_ADVICE.format('it')}"
        )
    if weights != recognizer.weights:
        recognizer = replace(recognizer, weights=weights)
    return replace(gallery, recognizer=recognizer, partial_weights=False)


def reduced_to(gallery: GalleryContents, sample_type: str) -> GalleryContents:
    """Return the gallery with only the part of each sample that has this type."""
    if gallery.recognizer.sample_type == sample_type:
        return gallery
    parts = zip(gallery.recognizer.parts, split_parts(gallery.samples), strict=True)
    part, samples = next((part, samples) for part, samples in parts if part.sample_type == sample_type)
    return gallery.edited(recognizer=part, samples=samples.copy(), fingerprint=feature_fingerprint(part))


def _with_local_weights(spec: Input, folder: Path) -> Input:
    """Point an input at this machine's copy of its face model, if the stored location has none."""
    if isinstance(spec, JoinedInput):
        return spec.model_copy(update={"inputs": [_with_local_weights(part, folder) for part in spec.inputs]})
    if spec.face_model:
        try:
            spec.model_files(folder)
        except InputError:
            return spec.model_copy(update={"weights": f"${spec.face_model.environment_variable}"})
    return spec


def _fingerprints_agree(stored: np.ndarray, current: np.ndarray | None) -> bool:
    """Return whether two fingerprints differ by no more than the stored one's two runs suggest."""
    if current is None or current.shape != stored.shape:
        return False
    noise = max(3 * np.linalg.norm(stored[0] - stored[1]), 1e-4 * np.linalg.norm(stored[0]))
    return bool(np.linalg.norm(current[0] - stored[0]) <= noise)
