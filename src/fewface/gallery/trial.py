"""How a gallery will treat other photos of its own people."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.fitted import Fitted
from fewface.gallery.calibration import accepted
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.identifier import Scored
from fewface.gallery.impostors import places

_ROUNDS, _MAX_HELD = 4, 200


class Probes(NamedTuple):
    """Photos that are not enrolled: samples of known people with their labels, and samples of strangers."""

    samples: NDArray[Any]
    labels: list[str]
    strangers: NDArray[Any]
    found: float  # the share of known people's photos that show a face


class Trial(NamedTuple):
    """The shares of `n` photos that were named rightly and turned away, at the gallery's threshold."""

    n: int
    right: float
    turned_away: float
    held_out: bool  # the photos were the gallery's own


def tried(gallery: Enrolled, fitted: Fitted, probes: Probes | None) -> Trial | None:
    """Identify the probes or, without any, enrolled photos that are held out in turn. None if it cannot."""
    if probes and probes.labels:
        truth = np.array([gallery.people.index(label) for label in probes.labels])
        rounds = [(gallery.identifier.answer(fitted, probes.samples), truth)]
    elif not (rounds := _held_out(gallery, fitted)):
        return None
    named = np.concatenate([accepted(gallery, scored) for scored, _ in rounds])
    right = named & np.concatenate([scored.person == truth for scored, truth in rounds])
    found = probes.found if probes else 1
    return Trial(len(named), found * right.mean(), 1 - found * named.mean(), not (probes and probes.labels))


def _held_out(gallery: Enrolled, whole: Fitted) -> list[tuple[Scored, NDArray[np.int64]]]:
    """A round takes one photo from some people, so that the gallery stays much as it is."""
    identifier, person, place = gallery.identifier, gallery.numbers, places(gallery.numbers)
    counts = np.bincount(person)
    n_rounds = 1 if len(counts) >= _ROUNDS * _MAX_HELD else _ROUNDS
    spare = np.flatnonzero((counts[person] > 1) & (place < n_rounds))
    spare = np.random.default_rng(0).permutation(spare)[:_MAX_HELD]
    turn, rounds = (person + place)[spare] % n_rounds, []
    for held in (spare[turn == number] for number in np.unique(turn)):
        try:
            fitted = identifier.fit_part(
                gallery.samples, person, ~np.isin(np.arange(len(person)), held), whole
            )
        except InputError:  # the method needs all the photos
            return []
        rounds.append((identifier.answer(fitted, gallery.samples[held]), person[held]))
    return rounds
