"""Galleries of a given number of people, filled with distractors: people who are enrolled and not probed."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.names import loose_name_key
from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.protocols.base import MAX_REPEATS, Protocol
from fewface.evaluation.splits.roles import Role, number_people


class Splits(NamedTuple):
    """A case's splits. The photos and people of a distractor dataset are numbered after the probed one's."""

    roles: NDArray[np.int8]  # The `Role` of every photo, as (splits, photos).
    person: NDArray[np.int64]  # The person of every photo.


def make_splits(
    protocol: Protocol,
    records: tuple[Record, ...],
    picture: NDArray[np.int64],
    gallery_size: int,
    gallery_people: int | None,
    distractor_records: tuple[Record, ...],
    seed: int,
) -> Splits:
    """Return a protocol's splits with `gallery_people` people in each gallery, or everyone if that is None.

    Distractors come from `distractor_records` or, if that is empty, from the people who are not probed. The
    probes do not depend on `gallery_people`. If the probed people are too many for one gallery, they are
    dealt into several, and each is a split. Otherwise a larger gallery contains the smaller ones.
    """
    roles = protocol.split(records, picture, gallery_size, seed)
    person = number_people(records)[1]
    if not (gallery_people or distractor_records or protocol.probed_people):
        return Splits(roles, person)
    first_distractor = person.max() + 1
    if distractor_records:
        person = np.r_[person, first_distractor + number_people(distractor_records)[1]]
        distractor_roles = _distractor_roles(distractor_records, records, gallery_size)
        roles = np.hstack([roles, np.tile(distractor_roles, (len(roles), 1))])
    splits = []
    for repeat, role in enumerate(roles):
        rng = np.random.default_rng([seed, repeat, len(records), 1])
        enrolled = rng.permutation(np.unique(person[role == Role.GALLERY]))
        probed = enrolled[np.isin(enrolled, person[role == Role.PROBE])]
        if len(probed) < (protocol.probed_people or 0):
            raise InputError(f"only {len(probed):,} people have a probe: lower 'probed_people'.")
        probed = probed[: protocol.probed_people]
        if distractor_records:
            distractors = enrolled[enrolled >= first_distractor]
            if not len(distractors):
                raise InputError(
                    "every distractor shares a name or a photo with the probed dataset. "
                    "Name another dataset in 'distractors'."
                )
        else:
            distractors = enrolled[~np.isin(enrolled, probed)]
        n_people = _people_per_gallery(gallery_people, len(probed), len(distractors), len(roles))
        is_mated_probe = np.isin(role, [Role.PROBE, Role.POOLED]) & np.isin(person, enrolled)
        for start in range(0, len(probed), n_people):
            probed_here = probed[start : start + n_people]
            # If the distractors are too few, people who are probed in earlier galleries fill this one.
            enrolled_here = np.r_[probed_here, distractors, probed[:start]][:n_people]
            unused = (role == Role.GALLERY) & ~np.isin(person, enrolled_here)
            unused |= is_mated_probe & ~np.isin(person, probed_here)
            splits.append(np.where(unused, Role.UNUSED, role))
    return Splits(np.array(splits, np.int8), person)


def _people_per_gallery(requested: int | None, n_probed: int, n_distractors: int, n_repeats: int) -> int:
    """Return the number of people in each gallery. Raise an `InputError` if the request cannot be met."""
    n_available = n_probed + n_distractors
    n_people = requested or n_available
    if n_people > n_available:
        raise InputError(
            f"a gallery of {n_people:,} people is asked for, and only {n_available:,} can be enrolled. "
            "Lower 'gallery_people', or name a larger dataset in 'distractors'."
        )
    if n_repeats * math.ceil(n_probed / n_people) > MAX_REPEATS:
        raise InputError(
            f"galleries of {n_people} people would need more than the limit of {MAX_REPEATS:,} splits. "
            "Lower 'probed_people' or 'repeats'."
        )
    return n_people


def mark_other_people(other_records: tuple[Record, ...], records: tuple[Record, ...]) -> NDArray[np.bool_]:
    """Mark the photos of another dataset whose people show no sign of being in `records`.

    Anyone who shares a name or a photo with `records` is left out. So is anyone listed as a stranger.
    """
    names = {loose_name_key(record.person.rpartition("/")[2]) for record in records}
    hashes = {record.sha256 for record in records}
    excluded = {
        record.person
        for record in other_records
        if record.stranger or record.sha256 in hashes or loose_name_key(record.person) in names
    }
    return np.array([record.person not in excluded for record in other_records])


def _distractor_roles(
    distractor_records: tuple[Record, ...], records: tuple[Record, ...], gallery_size: int
) -> NDArray[np.int8]:
    """Return roles that enroll the first `gallery_size` photos of each person who is not in `records`."""
    eligible = mark_other_people(distractor_records, records)
    roles = np.zeros(len(distractor_records), np.int8)
    n_seen: Counter[str] = Counter()
    for i, record in enumerate(distractor_records):
        n_seen[record.person] += 1
        roles[i] = Role.GALLERY if n_seen[record.person] <= gallery_size and eligible[i] else Role.UNUSED
    return roles
