"""Choosing the method for a gallery."""

from collections import Counter

import numpy as np
from tqdm import tqdm

from fewface.config.checks import checked
from fewface.config.params import ParamsFile
from fewface.config.points import points_of
from fewface.config.starter import repeats_for
from fewface.errors import InputError, suggest
from fewface.evaluation.protocols.drawn import Drawn
from fewface.evaluation.roles import Role, number_people
from fewface.gallery.identifier import Identifier
from fewface.gallery.photos import Photos


def candidates(file: ParamsFile, method: str | None) -> list[Identifier]:
    """Every grid point of the named method, or of all that are set up, in the file's order."""
    params = file.params
    if method is not None and method not in params.methods:
        raise InputError(f"There is no method {method!r}. {suggest(method, params.methods)}")
    found = []
    for name in [method] if method else params.methods:
        for point in points_of(file, name):
            try:
                weights = point.input.weights_digest(file.folder)
            except InputError:
                if method or not point.input.optional:
                    raise
                continue
            checked(point, file)
            found.append(Identifier(name, point.recipe, point.input, file.folder, params.seed, weights))
    if not found:
        raise InputError(f"None of the methods of {file.path} is set up.")
    return found


def best_of(choices: list[Identifier], photos: Photos) -> tuple[Identifier, str]:
    """The most accurate on the one-photo splits of `fewface evaluate`, the first of equals, and why."""
    records, first = photos.listing.records, choices[0]
    if len(choices) == 1:
        return first, "as asked"
    faces, person = photos.faces(), number_people(records)[1]
    counts = Counter(person[np.unique(faces.picture)])
    if len(counts) < 2 or max(counts.values()) < 2:
        return first, "the first choice, since there are too few photos to compare methods"
    protocol = Drawn(gallery="random", repeats=repeats_for(len(records)))
    roles = protocol.split(records, faces.picture, seed=first.seed)
    hits = np.zeros(len(choices))
    for i, choice in enumerate(tqdm(choices, "comparing methods", delay=2, leave=False)):
        samples = photos.samples(choice)
        for gallery, probes in zip(roles == Role.GALLERY, roles == Role.PROBE, strict=True):
            try:
                answers = choice.answer(choice.fit(samples[gallery], person[gallery]), samples[probes])
            except Exception as error:  # a method may raise anything
                raise InputError(f"{choice.name} failed: {type(error).__name__}: {error}") from error
            can_reject = answers.confidence is not None
            hits[i] += (
                np.sum((answers.label == person[probes]) & faces.found[probes]) if can_reject else -np.inf
            )
    accuracy = hits.max() / np.sum(roles == Role.PROBE)
    return choices[hits.argmax()], f"the best of {len(choices)} on these photos ({accuracy:.1%}, optimistic)"
