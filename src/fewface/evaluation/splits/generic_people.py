"""Generic people from another dataset, whom a method may learn from."""

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.splits.distractors import outsiders
from fewface.evaluation.splits.roles import number_people


def generic_photos(
    others: tuple[Record, ...], found: NDArray[np.bool_], records: tuple[Record, ...], n: int, seed: int
) -> NDArray[np.int64]:
    """The photos of `n` people of `others`, or of all if that is 0. Those with several are taken first."""
    person, usable = number_people(others)[1], found & outsiders(others, records)
    counts = np.bincount(person[usable], minlength=person.max() + 1)
    people = np.random.default_rng([seed, len(others)]).permutation(np.flatnonzero(counts))
    if len(people) < max(n, 1):
        raise InputError(
            f"only {len(people):,} generic people are left, once those who share a name or a photo with the "
            "dataset's own are left out. Lower 'generic_people', or name another dataset in 'generic_from'."
        )
    chosen = people[np.argsort(counts[people] < 2, kind="stable")][: n or None]
    return np.flatnonzero(usable & np.isin(person, chosen))
