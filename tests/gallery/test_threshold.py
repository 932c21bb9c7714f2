"""The stated rate, over many galleries."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.config.schema import Recipe
from fewface.datasets.catalog import list_dataset
from fewface.evaluation.known_scores import KNOWN
from fewface.features.base import INPUTS
from fewface.gallery.bounds import tolerance_bound
from fewface.gallery.calibration import accepted, calibrated
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.framing import Framing, sized
from fewface.gallery.identifier import Identifier
from fewface.gallery.impostors import Impostors, impostors
from fewface.gallery.reference import known_scores


def method(estimator, weights="", **settings):
    spec = INPUTS.build(settings or {"kind": "dlib"})
    return Identifier("m", Recipe(estimator=estimator), spec, Path(), 0, weights)


def share_named(identifier, samples, strangers):
    """`samples` are by person and then by photo."""
    labels = [str(person) for person, own in enumerate(samples) for _ in own]
    gallery = Enrolled(identifier, Framing("detect"), labels, np.concatenate(samples))
    gallery = calibrated(gallery, fitted := gallery.fit())
    assert gallery.threshold is not None
    return accepted(gallery, identifier.answer(fitted, strangers)).mean()


def embeddings(rng, people, photos, likeness):
    """Two people's cosine is about `likeness`."""
    rows = rng.normal(size=(people, 1, 32)) + 0.3 * rng.normal(size=(people, photos, 32))
    return (rows + np.sqrt(1.09 * likeness / (1 - likeness))).astype(np.float32)


def assert_kept(shares):
    assert np.mean(shares) <= 0.05
    assert np.mean(np.array(shares) < 0.1) >= 0.9


@pytest.mark.parametrize(("people", "photos"), [(64, 1), (64, 4), (300, 1)])
def test_a_large_gallery_keeps_the_rate_on_its_own_evidence(people, photos):
    rng, cosine = np.random.default_rng(0), method("fewface.CosineClassifier")
    drawn = (embeddings(rng, people + 500, photos, 0.5) for _ in range(40))
    assert_kept([share_named(cosine, rows[:people], rows[people:, 0]) for rows in drawn])


def test_of_thousands_of_people_as_many_are_asked_as_the_rate_needs():
    rng, cosine, person = np.random.default_rng(0), method("fewface.CosineClassifier"), np.arange(2000)
    drawn = [embeddings(rng, 3000, 1, 0.5) for _ in range(20)]
    shares = [share_named(cosine, rows[:2000], rows[2000:, 0]) for rows in drawn]
    assert_kept(shares)
    assert np.mean(shares) > 0.03
    asked = [impostors(cosine, drawn[0][:2000, 0], person, person, rate).n_people for rate in (0.05, 0.001)]
    assert asked == [334, 2000]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_votes_that_grow_with_the_gallery_do_not_let_strangers_in():
    rng = np.random.default_rng(0)
    svc, strangers = method("sklearn.svm.SVC"), embeddings(rng, 200, 1, 0)[:, 0]
    assert share_named(svc, embeddings(rng, 65, 2, 0), strangers) < 0.1


@pytest.mark.parametrize("people", [5, 20, 50])
def test_known_scores_give_way_to_people_who_are_more_alike(people):
    weights = json.loads((KNOWN / "dlib.json").read_bytes())["weights"]
    rng, dlib = np.random.default_rng(0), method("fewface.CosineClassifier", weights)
    assert known_scores(dlib)
    assert not known_scores(replace(dlib, weights="other"))
    assert not known_scores(method("fewface.CNRClassifier", weights))
    strangers = embeddings(rng, 500, 1, 0.87)[:, 0]
    assert_kept(
        [share_named(dlib, embeddings(rng, people, 1, 0.87), strangers) for _ in range(500 // people)]
    )


@pytest.mark.parametrize(("people", "photos"), [(2, 1), (3, 3), (10, 1)])
def test_small_galleries_keep_the_rate_for_photos_unlike_the_cohorts(people, photos):
    """Faces with less contrast are all more alike, so the cohort's own threshold would name many."""
    rng, cosine = np.random.default_rng(0), method("fewface.CosineClassifier", kind="pixels", size=16)
    faces = np.stack([cosine.of_cohort(photo, False) for photo in range(3)], axis=1)
    faces = (0.6 * faces + 50).astype(np.uint8)
    orders = [rng.permutation(40) for _ in range(20)]
    assert_kept(
        [share_named(cosine, faces[o[:people], :photos], np.concatenate(faces[o[people:]])) for o in orders]
    )


def test_strangers_in_the_same_harsh_light_are_turned_away(real_data, tmp_path):
    """Four galleries that name 7% of strangers on their own evidence and the cohort's."""
    listing = list_dataset("yaleb", tmp_path, tmp_path)
    faces = sized(
        Framing("none").crops_of(replace(listing, records=listing.records[::17]), ["grey"]), "grey"
    ).images
    person = np.array([record.person for record in listing.records[::17]])
    robust, shares = method("fewface.RobustCNRClassifier", kind="pixels", size=64), []
    for seed in (2, 3, 5, 6):
        enrolled = np.random.default_rng(seed).permutation(np.unique(person, return_index=True)[1] + 1)[:5]
        shares.append(
            share_named(robust, faces[enrolled][:, None], faces[~np.isin(person, person[enrolled])])
        )
    assert_kept(shares)


@given(st.integers(64, 400), st.integers(2, 5), st.floats(0.004, 0.3), st.floats(0.004, 0.3))
def test_the_bound_rises_as_the_rate_falls_and_repeated_photos_add_no_evidence(n, copies, one, other):
    scores, person = np.random.default_rng(n).normal(size=n), np.arange(n)
    once, repeated = (
        Impostors(scores, person, 0.9),
        Impostors(np.tile(scores, copies), np.tile(person, copies), 0.9),
    )
    assert tolerance_bound(once, min(one, other), 99) >= tolerance_bound(once, max(one, other), 99)
    assert tolerance_bound(repeated, 0.05, 99) == tolerance_bound(once, 0.05, 99)


def test_one_harsh_photo_in_many_costs_the_others_nothing():
    robust = method("fewface.RobustCNRClassifier", kind="pixels", size=64)
    faces = robust.of_cohort(1, True)[20:].copy()
    even = Enrolled(robust, Framing("detect"), list(map(str, range(10, 30))), faces.copy())
    faces[0] = faces[0] * np.linspace(0.03, 1, faces.shape[2]) ** 2
    plain, mixed = (calibrated(own, own.fit()).threshold for own in (even, replace(even, samples=faces)))
    assert mixed < 1.1 * plain
