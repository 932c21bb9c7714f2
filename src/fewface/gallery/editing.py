"""Adding people to a gallery, and removing them."""

import unicodedata
from collections import Counter

import numpy as np

from fewface.datasets.wording import some
from fewface.errors import InputError, suggest
from fewface.gallery.calibration import calibrate
from fewface.gallery.gallery import Gallery
from fewface.gallery.identifier import Identifier
from fewface.gallery.photos import Photos


def require_same_model(identifier: Identifier) -> None:
    if identifier.input.weights_digest(identifier.folder) != identifier.weights:
        raise InputError(
            "The face model's files have changed since this gallery was made, so its embeddings no longer "
            "compare. Restore them, or enroll everyone into a new gallery."
        )


def _same(name: str) -> str:
    """Systems differ in how they store an accent, and users cannot see it."""
    return unicodedata.normalize("NFC", name)


def add(
    old: Gallery | None, photos: Photos, identifier: Identifier, rate: float | None
) -> tuple[Gallery, list[str]]:
    """The gallery with these photos in it too, and what the user should know."""
    require_same_model(identifier)
    labels, samples = (list(old.labels), list(old.samples)) if old else ([], [])
    if (
        old
        and (old.identifier.input.costly or identifier.input.costly)
        and old.identifier.input != identifier.input
    ):
        raise InputError(
            f"The gallery keeps only what {old.identifier.name} needs, which {identifier.name} cannot use. "
            "Enroll everyone into a new gallery."
        )
    spelling = {_same(label): label for label in labels}
    holder = {sample.tobytes(): label for sample, label in zip(samples, labels, strict=True)}
    usable, notes = photos.usable(identifier)
    records, new = photos.listing.records, photos.samples(identifier)
    for i in usable:
        label = spelling.get(_same(records[i].person), records[i].person)
        if (owner := holder.get(new[i].tobytes())) is None:
            labels.append(label)
            samples.append(new[i])
        elif owner != label:
            notes.append(f"Left out {records[i].name}: this picture is enrolled already, as {owner}.")
    counts = Counter(map(_same, labels))
    people = list(dict.fromkeys(record.person for record in records))
    if absent := [person for person in people if not counts[_same(person)]]:
        problem = f"Nothing was enrolled, since no photo is left of: {'; '.join(absent)}."
        raise InputError("\n".join([*notes, problem]))
    if single := [person for person in people if counts[_same(person)] == 1]:
        notes.append(f"In the gallery with one photo: {some(single)}.")
    gallery = calibrate(identifier, labels, np.stack(samples), rate)
    return gallery, notes


def without(gallery: Gallery, people: list[str]) -> Gallery | None:
    """The gallery as if these people had never been in it, or None if nobody is left."""
    for person in people:
        if _same(person) not in map(_same, gallery.labels):
            choices = gallery.people
            raise InputError(f"{person!r} is not in the gallery. {suggest(person, choices)[:500]}")
    kept = [i for i, label in enumerate(gallery.labels) if _same(label) not in map(_same, people)]
    if not kept:
        return None
    # Removal must never be refused, so a rate that the remaining photos cannot support is dropped.
    rate = gallery.rate if gallery.rate and gallery.rate * (len(kept) + 1) >= 1 else None
    return calibrate(gallery.identifier, [gallery.labels[i] for i in kept], gallery.samples[kept], rate)
