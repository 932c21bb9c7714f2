"""Making sure that new rows are made as a gallery's stored ones were."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.cohort import portraits
from fewface.detectors.framing import cut
from fewface.errors import InputError
from fewface.features.base import Input
from fewface.features.joined import Joined
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.framing import image_in
from fewface.gallery.identifier import Identifier, fields

_ADVICE = "Restore {}, or enroll everyone into a new gallery."


def witness_of(identifier: Identifier) -> NDArray[np.float32] | None:
    """What a user's feature function makes of fixed faces, twice over, since it may draw random numbers.

    Unlike a hash of its file, this shows a change in anything that it imports or opens, and no harmless edit.
    """
    if not (parts := [part for part in identifier.parts if part.costly and part.input.code]):
        return None
    tints = np.random.default_rng(0).uniform(0.4, 1.4, (8, 3))
    photos = (portraits()[0, : len(tints)] * tints[:, None, None]).clip(0, 255).astype(np.uint8)
    faces = [
        np.stack([image_in(part.input.view, cut(rgb, "detect", None)) for rgb in photos]) for part in parts
    ]
    return np.stack([np.hstack(list(map(Identifier.samples, parts, faces))) for _ in range(2)])


def verified(gallery: Enrolled, successor: Identifier | None = None) -> Enrolled:
    """The gallery, with the method that succeeds its own if there is one. Refuses rows that have changed."""
    if successor and successor.keeps != gallery.identifier.keeps:
        gallery = narrowed(verified(gallery), successor.keeps)
    own = gallery.identifier
    stored, identifier = own.weights, successor or own
    if not successor and (here := _with_model_here(own.input, own.folder)) != own.input:
        identifier = replace(own, input=here)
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


def narrowed(gallery: Enrolled, keeps: str) -> Enrolled:
    """The gallery with the samples of one part alone: the one that `keeps` this."""
    if gallery.identifier.keeps == keeps:
        return gallery
    kept = zip(gallery.identifier.parts, fields(gallery.samples), strict=True)
    part, samples = next((part, samples) for part, samples in kept if part.keeps == keeps)
    return replace(gallery, identifier=part, samples=samples.copy(), witness=witness_of(part))


def _with_model_here(spec: Input, folder: Path) -> Input:
    """On another machine the weights lie elsewhere. Their digest tells whether they are the same."""
    if isinstance(spec, Joined):
        return spec.model_copy(update={"inputs": [_with_model_here(own, folder) for own in spec.inputs]})
    if spec.face_model:
        try:
            spec.model_files(folder)
        except InputError:
            return spec.model_copy(update={"weights": f"${spec.face_model.variable}"})
    return spec


def _alike(then: np.ndarray, now: np.ndarray | None) -> bool:
    if now is None or now.shape != then.shape:
        return False
    noise = max(3 * np.linalg.norm(then[0] - then[1]), 1e-4 * np.linalg.norm(then[0]))
    return bool(np.linalg.norm(now[0] - then[0]) <= noise)
