"""Making sure that new rows are made as a gallery's stored ones were."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.cohort import portraits
from fewface.detectors.framing import cut
from fewface.errors import InputError
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.framing import image_in
from fewface.gallery.identifier import Identifier

_ADVICE = "Restore {}, or enroll everyone into a new gallery."


def witness_of(identifier: Identifier) -> NDArray[np.float32] | None:
    """What a user's feature function makes of fixed faces, twice over, since it may draw random numbers.

    Unlike a hash of its file, this shows a change in anything that it imports or opens, and no harmless edit.
    """
    if not (identifier.input.costly and identifier.input.code):
        return None
    tints = np.random.default_rng(0).uniform(0.4, 1.4, (8, 3))
    photos = (portraits()[0, : len(tints)] * tints[:, None, None]).clip(0, 255).astype(np.uint8)
    faces = np.stack([image_in(identifier.input.view, cut(rgb, "detect", None)) for rgb in photos])
    return np.stack([identifier.samples(faces), identifier.samples(faces)])


def verified(gallery: Enrolled, successor: Identifier | None = None) -> Enrolled:
    """The gallery, with the method that succeeds its own if there is one. Refuses rows that have changed."""
    stored, identifier = gallery.identifier.weights, successor or _with_model_here(gallery.identifier)
    weights = identifier.input.weights_digest(identifier.folder)
    if not (weights == stored or (gallery.partial_weights and weights.startswith(f"{stored}+"))):
        raise InputError(
            "The face model's files have changed since this gallery was made, so its embeddings no longer "
            f"compare. {_ADVICE.format('them')}"
        )
    if gallery.witness is not None and not _alike(gallery.witness, witness_of(identifier)):
        raise InputError(
            f"{', '.join(identifier.input.code)} has changed since this gallery was made, so its rows no "
            f"longer compare. {_ADVICE.format('it')}"
        )
    if weights != identifier.weights:
        identifier = replace(identifier, weights=weights)
    return replace(gallery, identifier=identifier, partial_weights=False)


def _with_model_here(identifier: Identifier) -> Identifier:
    """On another machine the weights lie elsewhere. Their digest tells whether they are the same."""
    spec = identifier.input
    if spec.face_model:
        try:
            spec.model_files(identifier.folder)
        except InputError:
            return replace(
                identifier, input=spec.model_copy(update={"weights": f"${spec.face_model.variable}"})
            )
    return identifier


def _alike(then: np.ndarray, now: np.ndarray | None) -> bool:
    if now is None or now.shape != then.shape:
        return False
    noise = max(3 * np.linalg.norm(then[0] - then[1]), 1e-4 * np.linalg.norm(then[0]))
    return bool(np.linalg.norm(now[0] - then[0]) <= noise)
