"""Galleries of a given number of people, filled with distractors: people who are enrolled and not probed."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.names import plain_name
from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.protocols.base import MAX_REPEATS, Protocol
from fewface.evaluation.splits.roles import Role, number_people


class Splits(NamedTuple):
    """`roles` is (splits, photos). The photos and people of another dataset follow the dataset's own."""

    roles: NDArray[np.int8]
    person: NDArray[np.int64]


def splits_of(
    protocol: Protocol,
    records: tuple[Record, ...],
    picture: NDArray[np.int64],
    size: int,
    crowd: int | None,
    others: tuple[Record, ...],
    seed: int,
) -> Splits:
    """A protocol's splits with `crowd` people in each gallery, and distractors from any `others`.

    Every crowd has the same probes. Where the probed people are too many for one gallery, they are dealt
    into several, and each is a split. Otherwise a larger gallery contains the smaller ones.
    """
    roles, person = protocol.split(records, picture, size, seed), number_people(records)[1]
    if not (crowd or others or protocol.probed_people):
        return Splits(roles, person)
    n_own = person.max() + 1
    if others:
        person = np.r_[person, n_own + number_people(others)[1]]
        roles = np.hstack([roles, np.tile(_enrolled(others, records, size), (len(roles), 1))])
    splits = []
    for repeat, role in enumerate(roles):
        rng = np.random.default_rng([seed, repeat, len(records), 1])
        enrolled = rng.permutation(np.unique(person[role == Role.GALLERY]))
        probed = enrolled[np.isin(enrolled, person[role == Role.PROBE])]
        if len(probed) < (protocol.probed_people or 0):
            raise InputError(f"only {len(probed):,} people have a probe: lower 'probed_people'.")
        probed = probed[: protocol.probed_people]
        spare = enrolled[enrolled >= n_own] if others else enrolled[~np.isin(enrolled, probed)]
        if others and not len(spare):
            raise InputError("every distractor has the name or a photo of one of the dataset's own people.")
        n = crowd or len(probed) + len(spare)
        if n > len(probed) + len(spare):
            raise InputError(
                f"a gallery of {n:,} people is asked for, and only {len(probed) + len(spare):,} can be "
                "enrolled. Lower 'gallery_people', or name a larger dataset in 'distractors'."
            )
        if len(roles) * math.ceil(len(probed) / n) > MAX_REPEATS:
            raise InputError(
                f"galleries of {n} people would need more than the limit of {MAX_REPEATS:,} splits. "
                "Lower 'probed_people' or 'repeats'."
            )
        asked = np.isin(role, [Role.PROBE, Role.POOLED]) & np.isin(person, enrolled)
        for start in range(0, len(probed), n):
            own = probed[start : start + n]
            present = np.r_[own, spare, probed[:start]][:n]
            absent = (role == Role.GALLERY) & ~np.isin(person, present)
            splits.append(np.where(absent | (asked & ~np.isin(person, own)), Role.UNUSED, role))
    return Splits(np.array(splits, np.int8), person)


def outsiders(others: tuple[Record, ...], records: tuple[Record, ...]) -> NDArray[np.bool_]:
    """Which of `others` are other people. Whoever shares a name or a photo with `records` may be in them."""
    names, photos = {plain_name(r.person.rpartition("/")[2]) for r in records}, {r.sha256 for r in records}
    shared = {r.person for r in others if r.stranger or r.sha256 in photos or plain_name(r.person) in names}
    return np.array([record.person not in shared for record in others])


def _enrolled(others: tuple[Record, ...], records: tuple[Record, ...], size: int) -> NDArray[np.int8]:
    """Each outsider's first photos."""
    seen: Counter[str] = Counter()
    roles, outside = np.zeros(len(others), np.int8), outsiders(others, records)
    for i, record in enumerate(others):
        seen[record.person] += 1
        roles[i] = Role.GALLERY if seen[record.person] <= size and outside[i] else Role.UNUSED
    return roles
