"""Adding people to a gallery."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewface.config.starter import model_advice, starter_methods
from fewface.datasets.names import plain_name, typed_name
from fewface.datasets.wording import some
from fewface.errors import InputError, suggest
from fewface.evaluation.mixups import mixups_in
from fewface.gallery.choice import Draft, best_of, candidates
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.framing import Framing
from fewface.gallery.identifier import Identifier
from fewface.gallery.images import ByPerson, Given
from fewface.gallery.photos import Asked, Photos, judge_among, listing_of
from fewface.gallery.sameness import narrowed, verified, witness_of
from fewface.gallery.trial import Probes
from fewface.gallery.wishes import Wishes
from fewface.gallery.wording import trial_line

_CROPS = ("auto", "detect", "none")
_MISSABLE = 0.02  # of the new people. Among hundreds, a detector is bound to miss some


def enrolled_with(
    old: Enrolled | None, source: str | os.PathLike[str] | ByPerson | None, wishes: Wishes, finish: bool
) -> tuple[Enrolled, list[str]]:
    """The gallery with any new photos, and what was done. Without `finish` it may lack a threshold."""
    method, params, rate, pattern, crop, detector = wishes
    if rate is not None and not 0 < rate < 1:
        raise InputError(
            f"A false-positive rate lies between 0 and 1, such as 0.05 for 5%, and {rate} does not."
        )
    if crop not in (None, *_CROPS):
        raise InputError(f"There is no crop {crop!r}. {suggest(crop, _CROPS)}")
    if not isinstance(source, str | os.PathLike | Mapping | None):
        raise InputError("Give a folder, a manifest, or a dictionary from each name to that person's photos.")
    file, path = (
        starter_methods(params),
        None if source is None or isinstance(source, Mapping) else os.fspath(source),
    )
    asked = Asked.of(path, file if params else None, pattern=pattern, crop=crop, detector=detector)
    if old:
        old = replace(old, framing=asked.agreed_with(old.framing), calibration=None)
    as_before = old is not None and not (method or params)
    choices = [verified(old).identifier] if old and as_before else _suiting(old, candidates(file, method))
    photos, person = None, []
    if source is not None:
        given = Given.of(source) if isinstance(source, Mapping) else None
        listing = given.listing if given else listing_of(str(path), asked.dataset.pattern, old is not None)
        photos = Photos(
            given or listing, old.framing if old else asked.framing_for(listing, file, choices), choices
        )
        person = _people_of(old, photos, judge_among(choices))
    drafts = [_draft(old, photos, person, choice, rate) for choice in choices]
    draft, why = (
        (drafts[0].finished() if finish else drafts[0], "as before") if as_before else best_of(drafts)
    )
    judge = judge_among(choices)
    judged = next(own for own, choice in zip(drafts, choices, strict=True) if judge in choice.parts)
    gallery = draft.gallery
    return gallery, [
        *(photos.notes if photos else ()),
        *draft.notes,
        *_doubts(judged, judge.keeps),
        _framing_line(gallery.framing, photos.why if photos and not old else ""),
        f"Method: {gallery.identifier.name}, {why}.",
        *([trial_line(draft.trial)] if draft.trial else ()),
        *(() if old else model_advice(file)),
    ]


def _framing_line(framing: Framing, why: str) -> str:
    if not why:
        return f"In this gallery {framing}."
    return why + f" The detector is {framing.detector}." * (framing.crop == "detect")


def _people_of(old: Enrolled | None, photos: Photos, judge: Identifier) -> list[str]:
    """Each photo's person, spelt as the gallery has them. This also settles which of its faces is theirs."""
    enrolled: dict[str, list[Any]] = defaultdict(list)
    for label, sample in zip(old.labels, verified(old, judge).samples, strict=True) if old else ():
        enrolled[label].append(sample)
    spelling = {typed_name(label): label for label in enrolled}
    person = [spelling.setdefault(typed_name(record.person), record.person) for record in photos.records]
    photos.choose_faces(judge, person, enrolled)
    return person


def _doubts(draft: Draft, keeps: str) -> list[str]:
    """Where the new photos contradict their labels."""
    if not draft.names:
        return []
    gallery, start = narrowed(draft.gallery, keeps), len(draft.gallery.labels) - len(draft.names)
    found = mixups_in(gallery.identifier.likeness, gallery.samples, gallery.numbers, start)
    return [
        f"{note} Nothing was changed." for note in found.notes([""] * start + draft.names, gallery.people)
    ]


def _suiting(old: Enrolled | None, choices: list[Identifier]) -> list[Identifier]:
    if old is None:
        return choices
    kept = {old.identifier.keeps, *(part.keeps for part in verified(old).identifier.parts)}
    if suiting := [choice for choice in choices if choice.keeps in kept]:
        return suiting
    raise InputError(
        f"The gallery keeps only what {old.identifier.name} needs, which {choices[0].name} cannot use. "
        "Enroll everyone into a new gallery."
    )


def _draft(
    old: Enrolled | None, photos: Photos | None, person: list[str], identifier: Identifier, rate: float | None
) -> Draft:
    if old:
        old = verified(old, identifier)
        identifier = old.identifier
    if photos:
        draft = _joined(old, photos, person, identifier)
    else:
        assert old
        draft = Draft(old, None, [], [])
    return draft._replace(gallery=replace(draft.gallery, rate=rate or draft.gallery.rate))


def _joined(old: Enrolled | None, photos: Photos, person: list[str], identifier: Identifier) -> Draft:
    labels, samples = (list(old.labels), list(old.samples)) if old else ([], [])
    holder, names = {sample.tobytes(): label for sample, label in zip(samples, labels, strict=True)}, []
    rows, tests, notes = photos.sorted_out(identifier.input.view)
    for i, sample in zip(rows, photos.samples(identifier, rows), strict=True):
        if (owner := holder.get(sample.tobytes())) is None:
            labels.append(person[i])
            samples.append(sample)
            names.append(photos.records[i].name)
        elif owner != person[i]:
            notes.append(f"Left out {photos.records[i].name}: this picture is enrolled already, as {owner}.")
    present, new = set(labels), dict.fromkeys(person[i] for i in photos.to_enroll)
    absent, unclear = [name for name in new if name not in present], {person[i] for i in photos.unclear}
    if len(set(absent) - unclear) > _MISSABLE * len(new) or len(absent) == len(new):
        problem = f"Nothing was enrolled, since no photo is left of: {'; '.join(absent)}."
        raise InputError("\n".join([*notes, problem]))
    if absent:
        notes.append(f"Not enrolled, since no photo is left of them: {'; '.join(absent)}.")
    if old:
        gallery = replace(old, labels=labels, samples=np.stack(samples))
        before = {plain_name(name): name for name in old.people if name not in new}
        if alike := [f"{name!r} = {before[key]!r}" for name in new if (key := plain_name(name)) in before]:
            notes.append(f"Some names look like enrolled ones, but count as other people: {some(alike)}.")
    else:
        gallery = Enrolled(
            identifier, photos.framing, labels, np.stack(samples), witness=witness_of(identifier)
        )
    return Draft(gallery, _probes(gallery, photos, tests, person), notes, names)


def _probes(gallery: Enrolled, photos: Photos, tests: list[int], person: list[str]) -> Probes:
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
