from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.protocols.base import PROTOCOLS
from fewface.evaluation.splits.roles import Role, number_people


def split(records, picture, gallery_size=1, seed=0, **settings):
    return PROTOCOLS.build(settings).split(records, picture, gallery_size, seed)


def make_records(counts):
    return tuple(Record(f"{p}/{n}", f"p{p}", "") for p, count in enumerate(counts) for n in range(count))


@given(
    counts=st.lists(st.integers(1, 6), min_size=4, max_size=8),
    gallery=st.sampled_from(["first", "random", "first+random"]),
    size=st.integers(1, 3),
    seed=st.integers(0, 99),
)
def test_galleries_have_their_size_and_grow_by_adding(counts, gallery, size, seed):
    records = make_records([*counts, 5])
    person, picture = number_people(records)[1], np.arange(len(records))
    repeats = 1 if gallery == "first" else 2
    small, large = (
        split(records, picture, gallery=gallery, gallery_size=n, repeats=repeats, seed=seed)
        for n in (size, size + 1)
    )
    for roles in small:
        assert np.bincount(person[roles == Role.GALLERY]).tolist() == [min(n, size) for n in [*counts, 5]]
        assert set(roles) == {Role.GALLERY, Role.PROBE}
    assert (large[small == Role.GALLERY] == Role.GALLERY).all()
    if gallery != "random":
        assert (small[:, np.unique(person, return_index=True)[1]] == Role.GALLERY).all()


@given(seed=st.integers(0, 999))
def test_strangers_and_generic_people_have_nothing_in_the_gallery(seed):
    records = make_records([3] * 10)
    person = number_people(records)[1]
    for roles in split(records, np.arange(30), strangers=0.3, generic_people=2, repeats=2, seed=seed):
        known, strangers, generic = (
            set(person[roles == r]) for r in (Role.GALLERY, Role.STRANGER, Role.GENERIC)
        )
        assert (len(known), len(strangers), len(generic), len(known | strangers | generic)) == (5, 3, 2, 10)


def test_repeats_and_seeds_differ():
    records = make_records([10] * 5)
    a, b = (split(records, np.arange(50), gallery="random", repeats=2, seed=seed) for seed in (0, 1))
    assert len({roles.tobytes() for roles in [*a, *b]}) == 4


def test_a_repeated_picture_is_used_once():
    roles = split(make_records([3, 3]), np.array([0, 0, 2, 3, 4, 0]))[0]
    assert roles.tolist() == [Role.GALLERY, Role.UNUSED, Role.PROBE, Role.GALLERY, Role.PROBE, Role.UNUSED]


def test_roles_of_a_manifest_are_kept_and_the_gallery_wins_a_copy():
    rows = [("a", "probe"), ("a", "gallery"), ("a", "probe"), ("b", "gallery"), ("c", "probe")]
    records = tuple(Record(str(i), person, "", role=role) for i, (person, role) in enumerate(rows))
    roles = split(records, np.array([0, 0, 2, 3, 4]), gallery="roles")[0]
    assert roles.tolist() == [Role.UNUSED, Role.GALLERY, Role.PROBE, Role.GALLERY, Role.STRANGER]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gallery_size": 3}, "no probe is left"),
        ({"strangers": 0.7}, "needs two people"),
        ({"only": ["x"]}, "tag 'x'"),
    ],
)
def test_impossible_splits_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        split(make_records([3, 3, 3]), np.arange(9), **settings)


@pytest.mark.parametrize("gallery", PROTOCOLS.classes)
@given(counts=st.lists(st.integers(3, 5), min_size=5, max_size=8), seed=st.integers(0, 99))
def test_every_protocol_keeps_the_contract(gallery, counts, seed):
    """Splits are repeatable, a picture has one role, and a probe's person is enrolled unless a stranger."""
    records = [replace(r, role="gallery" if r.name.endswith("/0") else "probe") for r in make_records(counts)]
    records = (*records, Record("x", "unknown/x", "", role="probe", stranger=True))
    person, picture = number_people(records)[1], np.arange(len(records))
    picture[1] = 0
    settings = {"gallery": gallery, "strangers": 0.3, "repeats": 2, "seed": seed}
    repeats = split(records, picture, **settings)
    assert repeats.shape == (2, len(records))
    assert (repeats == split(records, picture, **settings)).all()
    for roles in repeats:
        enrolled = set(person[roles == Role.GALLERY])
        assert Role.UNUSED in roles[:2]
        assert roles[-1] == Role.STRANGER
        assert set(person[roles == Role.PROBE]) <= enrolled
        assert not set(person[roles == Role.STRANGER]) & enrolled
