"""The pairs, background galleries, distractors and pooled probes that a protocol makes."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.identification.pooling import pool_answers
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.protocols.base import PROTOCOLS
from fewface.evaluation.protocols.pairs import PairProtocol
from fewface.evaluation.splits.distractors import make_splits
from fewface.evaluation.splits.roles import Role, number_people
from fewface.evaluation.verification.background_galleries import NOT_SCORED, build_background_galleries
from fewface.recognition.estimators.predictions import Predictions

counts = st.lists(st.integers(1, 5), min_size=5, max_size=12).map(lambda drawn: [*drawn, 5, 5])
seeds = st.integers(0, 99)


def make_records(counts, name="p"):
    each = ((f"{name}{p}", n) for p, count in enumerate(counts) for n in range(count))
    return tuple(Record(f"{person}/{n}", person, f"{person}{n}") for person, n in each)


def choose_pairs(records, seed=0, picture=None, **settings):
    picture = np.arange(len(records)) if picture is None else picture
    return PairProtocol(pairs="all", **settings).choose(records, picture, [], seed)[:, :2]


@given(counts=counts, most=st.integers(2, 400), seed=seeds)
def test_pairs_are_all_that_there_are_or_a_sample_without_repeats(counts, most, seed):
    records = make_records(counts)
    person, everything = number_people(records)[1], set(combinations(range(len(records)), 2))
    pairs = choose_pairs(records, seed, max_pairs=most)
    distinct = set(map(tuple, np.sort(pairs).tolist()))
    assert distinct <= everything
    assert len(distinct) == len(pairs) == min(most, len(everything))
    assert np.equal(*person[pairs].T).sum() >= min(most // 2, sum(n * (n - 1) // 2 for n in counts))
    assert (pairs == choose_pairs(records, seed, max_pairs=most)).all()


def test_a_sample_of_five_billion_pairs_lists_only_itself():
    assert len(choose_pairs(make_records([10] * 10_000), max_pairs=1000)) == 1000


def test_copies_and_strangers_are_in_no_pair_and_both_kinds_are_needed():
    records = (*make_records([3, 2]), Record("x", "unknown/x", "", stranger=True))
    assert set(choose_pairs(records, picture=np.array([0, 0, 2, 3, 4, 5])).flat) == {0, 2, 3, 4}
    with pytest.raises(InputError, match="two different photos of one person"):
        choose_pairs(make_records([1, 1, 1]))


@given(counts=counts, cohort=st.sampled_from([None, 1, 3]), most=st.sampled_from([60, 5000]), seed=seeds)
def test_a_background_gallery_is_of_other_people_with_faces_and_has_one_size(counts, cohort, most, seed):
    records = make_records([2, 2, 2, *counts])
    person, pairs = number_people(records)[1], choose_pairs(records, seed, max_pairs=most)
    has_face = np.arange(len(records)) != 1
    galleries, gallery_of = build_background_galleries(pairs, person, has_face, cohort, seed)
    assert galleries.shape[1] == 1 + (cohort or len(np.unique(person[pairs[has_face[pairs]]])) // 2 - 1)
    assert ((gallery_of == NOT_SCORED) == ~has_face[pairs].all(axis=1)).all()
    assert has_face[galleries].all()
    for (first, second), number in zip(pairs, gallery_of, strict=True):
        if number != NOT_SCORED:
            others = set(person[galleries[number][galleries[number] != first]])
            assert len(others) == galleries.shape[1] - 1
            assert not others & {person[first], person[second]}


def split(records, gallery_people=None, others=(), seed=0, **settings):
    return make_splits(
        PROTOCOLS.build(settings), records, np.arange(len(records)), 1, gallery_people, others, seed
    )


@given(seed=seeds, outside=st.booleans(), pool=st.integers(1, 2))
def test_galleries_grow_around_the_same_probes(seed, outside, pool):
    records = make_records([3] * 12 + [1] * 8)
    others = make_records([2] * 10, "q") if outside else ()
    settings = {"probed_people": 5, "strangers": 0.2, "probe_size": pool, "seed": seed}
    probe_sets, smaller = set(), set()
    for gallery_people in (2, 5, 8, 15):
        roles, person = split(records, gallery_people, others, **settings)
        probe_sets.add(tuple(sorted(np.nonzero(roles == Role.PROBE)[1])))
        for role in roles:
            enrolled, probed = (set(person[role == kind]) for kind in (Role.GALLERY, Role.PROBE))
            assert len(enrolled) == np.sum(role == Role.GALLERY) == gallery_people
            assert probed <= enrolled
            assert not enrolled & set(person[role == Role.STRANGER])
            assert all((who >= 20) == outside for who in enrolled - probed)
        assert smaller <= enrolled
        smaller = probed if gallery_people == 2 else enrolled
    assert [len(probes) for probes in probe_sets] == [10 // pool]


def test_a_distractor_who_may_be_a_probed_person_is_left_out():
    records, others = make_records([2, 2]), list(make_records([2] * 4, "q"))
    others[:2] = [replace(record, person="P 0") for record in others[:2]]
    others[3] = replace(others[3], sha256=records[0].sha256)
    roles, _ = split(records, others=tuple(others))
    assert np.flatnonzero(roles[0, 4:]).tolist() == [4, 6]
    with pytest.raises(InputError, match="only 4 can be enrolled"):
        split(records, 5, tuple(others))


@given(counts=counts, size=st.integers(1, 3), most=st.sampled_from([None, 1]), seed=seeds)
def test_a_pool_is_of_one_person_and_no_photo_is_in_two(counts, size, most, seed):
    records = make_records(counts)
    roles, person = split(records, gallery="random", probe_size=size, max_probes=most, seed=seed)
    probes = Probes.of(roles, person, np.arange(len(person)) % 3 == 0, seed)
    assert probes.pool.shape == (sum(min((n - 1) // size, most or n) for n in counts), size)
    assert (person[probes.pool] == probes.person[:, None]).all()
    assert len({*probes.pool.flat, *np.flatnonzero(roles[0] == Role.GALLERY)}) == probes.pool.size + len(
        counts
    )
    assert (probes.has_face == (probes.pool % 3 == 0).any(axis=1)).all()


def test_a_pool_averages_or_takes_the_most_confident_or_votes_and_ignores_a_missing_face():
    classes, has_face = np.array([7, 8]), np.array([[True, True, True, False]])
    scores = np.array([[9.0, 0], [0, 5], [0, 5], [99, 0]])
    full = Predictions(classes[scores.argmax(axis=1)], scores.max(axis=1), scores, np.ones(4, int))
    assert pool_answers(full, classes, has_face).scores.tolist() == [[3, 10 / 3]]
    search = pool_answers(full._replace(scores=None), classes, has_face)
    assert (search.label, search.confidence, search.n_distances) == ([7], [9], [4])
    assert pool_answers(Predictions(full.label), classes, has_face).label == [8]
