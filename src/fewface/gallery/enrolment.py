"""Adding people to a gallery."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewface.config.starter import starter_methods
from fewface.datasets.names import plain_name, typed_name
from fewface.datasets.wording import some
from fewface.errors import InputError
from fewface.gallery import storage
from fewface.gallery.choice import Draft, best_of, candidates
from fewface.gallery.gallery import Gallery
from fewface.gallery.identifier import Identifier
from fewface.gallery.photos import Asked, Photos
from fewface.gallery.sameness import verified, witness_of
from fewface.gallery.trial import Probes
from fewface.gallery.wording import state, trial_line


def enroll(
    source: str | None,
    path: Path,
    method: str | None = None,
    params: Path | None = None,
    rate: float | None = None,
    trust_code: bool = False,
    **options: str | None,
) -> list[str]:
    """Add any photos, set the threshold anew, and say what was done. `options` are a dataset's keys."""
    with storage.locked(path):
        old = storage.load(path, trust_code) if path.exists() or source is None else None
        file = starter_methods(params)
        asked = Asked.of(source, file if params else None, **options)
        if old:
            old = replace(old, framing=asked.agreed_with(old.framing), calibration=None)
        photos = None if source is None else Photos(source, asked, old.framing if old else None)
        if old and not (method or params):
            draft, why = _draft(old, photos, old.identifier, rate).finished(), "as before"
        else:
            choices = _suiting(old, candidates(file, method))
            draft, why = best_of([_draft(old, photos, choice, rate) for choice in choices])
        storage.save(draft.gallery, path)
    gallery = draft.gallery
    return [
        *(photos.notes if photos else ()),
        *draft.notes,
        photos.why if photos and photos.why and not old else f"In this gallery {gallery.framing}.",
        f"Method: {gallery.identifier.name}, {why}.",
        *state(gallery, path),
        *([trial_line(draft.trial)] if draft.trial else ()),
    ]


def _suiting(old: Gallery | None, choices: list[Identifier]) -> list[Identifier]:
    if old is None:
        return choices
    if suiting := [choice for choice in choices if choice.keeps == old.identifier.keeps]:
        return suiting
    raise InputError(
        f"The gallery keeps only what {old.identifier.name} needs, which {choices[0].name} cannot use. "
        "Enroll everyone into a new gallery."
    )


def _draft(old: Gallery | None, photos: Photos | None, identifier: Identifier, rate: float | None) -> Draft:
    if old:
        old = verified(old, identifier)
        identifier = old.identifier
    if photos:
        draft = _joined(old, photos, identifier)
    else:
        assert old
        draft = Draft(old, None, [])
    return draft._replace(gallery=replace(draft.gallery, rate=rate or draft.gallery.rate))


def _joined(old: Gallery | None, photos: Photos, identifier: Identifier) -> Draft:
    labels, samples = (list(old.labels), list(old.samples)) if old else ([], [])
    spelling = {typed_name(label): label for label in labels}
    person = [spelling.setdefault(typed_name(record.person), record.person) for record in photos.records]
    holder = {sample.tobytes(): label for sample, label in zip(samples, labels, strict=True)}
    rows, tests, notes = photos.sorted_out(identifier.input.view)
    for i, sample in zip(rows, photos.samples(identifier, rows), strict=True):
        if (owner := holder.get(sample.tobytes())) is None:
            labels.append(person[i])
            samples.append(sample)
        elif owner != person[i]:
            notes.append(f"Left out {photos.records[i].name}: this picture is enrolled already, as {owner}.")
    present, new = set(labels), dict.fromkeys(person[i] for i in photos.to_enroll)
    if absent := [name for name in new if name not in present]:
        problem = f"Nothing was enrolled, since no photo is left of: {'; '.join(absent)}."
        raise InputError("\n".join([*notes, problem]))
    if old:
        gallery = replace(old, labels=labels, samples=np.stack(samples))
        before = {plain_name(name): name for name in old.people if name not in new}
        if alike := [f"{name!r} = {before[key]!r}" for name in new if (key := plain_name(name)) in before]:
            notes.append(f"Some names look like enrolled ones, but count as other people: {some(alike)}.")
    else:
        gallery = Gallery(
            identifier, photos.framing, labels, np.stack(samples), witness=witness_of(identifier)
        )
    return Draft(gallery, _probes(gallery, photos, tests, person), notes)


def _probes(gallery: Gallery, photos: Photos, tests: list[int], person: list[str]) -> Probes:
    identifier, people = gallery.identifier, set(gallery.people)
    found, plain = photos.faces(identifier.input.view).found, set(map(plain_name, people))
    known = [i for i in tests if person[i] in people and not photos.records[i].stranger]
    strangers = [i for i in tests if found[i] and plain_name(person[i]) not in plain]
    seen = [i for i in known if found[i]]
    return Probes(
        photos.samples(identifier, seen),
        [person[i] for i in seen],
        photos.samples(identifier, strangers),
        found[known or photos.to_enroll].mean(),
    )
