"""Choosing generic people from another dataset, from whom a method may learn how faces vary."""

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.splits.distractors import mark_other_people
from fewface.evaluation.splits.roles import number_people


def choose_generic_photos(
    generic_records: tuple[Record, ...],
    has_face: NDArray[np.bool_],
    records: tuple[Record, ...],
    n_people: int,
    seed: int,
) -> NDArray[np.int64]:
    """Return the indices in `generic_records` of the photos of `n_people` random people, or of all for 0.

    People with several photos are taken first. Photos without a face are left out, as is anyone who may be
    in `records`.
    """
    person = number_people(generic_records)[1]
    usable = has_face & mark_other_people(generic_records, records)
    counts = np.bincount(person[usable], minlength=person.max() + 1)
    people = np.random.default_rng([seed, len(generic_records)]).permutation(np.flatnonzero(counts))
    if len(people) < max(n_people, 1):
        raise InputError(
            f"only {len(people):,} generic people are left, once those who share a name or a photo with the "
            "probed dataset are left out. Lower 'generic_people', or name another dataset in 'generic_from'."
        )
    chosen = people[np.argsort(counts[people] < 2, kind="stable")][: n_people or None]
    return np.flatnonzero(usable & np.isin(person, chosen))
