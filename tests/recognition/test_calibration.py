"""The stated FPIR, and a useful TPIR, over many galleries."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.datasets.catalog import list_dataset
from fewface.features.base import INPUTS
from fewface.recognition.calibration import calibrate
from fewface.recognition.cohort import N_PEOPLE, cohort_faces
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Recognizer
from fewface.recognition.threshold import ImpostorScores, threshold_for


def embeddings(rng, people, photos, similarity=0.5):
    """Return embeddings indexed by person and photo. Two people's cosine is about `similarity`."""
    rows = rng.normal(size=(people, 1, 32)) + 0.3 * rng.normal(size=(people, photos, 32))
    return (rows + np.sqrt(1.09 * similarity / (1 - similarity))).astype(np.float32)


def recognizer(estimator="fewface.CosineClassifier", **settings):
    """Return a recognizer. By default it takes `embeddings`, and its cohort is drawn like them."""
    method = Recognizer(
        "m", Recipe(estimator=estimator), INPUTS.build(settings or {"kind": "dlib"}), Path(), 0, ""
    )
    if not settings:
        cohort = embeddings(np.random.default_rng(99), N_PEOPLE, 11).swapaxes(0, 1)
        method._cohorts["aligned"] = np.concatenate(cohort)
    return method


def enrolled(method, samples, rate=0.05, uncropped=False):
    names = [f"{person:04}" for person, photos in enumerate(samples) for _ in photos]
    return calibrate(method.fit(np.concatenate(samples), names), rate, uncropped)


def rates(method, samples, impostors, **options):
    """Return the FPIR and TPIR of a gallery of all but each person's last sample."""
    fitted = enrolled(method, samples[:, :-1], **options)
    return np.mean(fitted.identify(impostors) >= 0), np.mean(
        fitted.identify(samples[:, -1]) == range(len(samples))
    )


def assert_kept(galleries, least_tpir, rate=0.05):
    fpir, tpir = np.transpose(galleries)
    assert fpir.mean() <= rate
    assert np.mean(fpir < 2 * rate) >= 0.9
    assert tpir.mean() >= least_tpir


@pytest.mark.parametrize(("people", "photos"), [(2, 1), (5, 3), (20, 1), (64, 1), (64, 4), (300, 1)])
def test_galleries_of_every_size_keep_the_rate_and_identify_their_people(people, photos):
    rng, cosine = np.random.default_rng(0), recognizer()
    drawn = (embeddings(rng, people + 300, photos + 1) for _ in range(20))
    assert_kept([rates(cosine, rows[:people], rows[people:, 0]) for rows in drawn], 0.95)


@pytest.mark.parametrize("rate", [0.05, 0.01])
def test_thousands_of_people_use_most_of_the_rate(rate):
    rng, cosine = np.random.default_rng(0), recognizer()
    drawn = (embeddings(rng, 3000, 2) for _ in range(5))
    galleries = [rates(cosine, rows[:2000], rows[2000:, 0], rate=rate) for rows in drawn]
    assert_kept(galleries, 0.95, rate)
    assert np.mean(galleries, axis=0)[0] > rate / 5


@pytest.mark.parametrize("people", [5, 20, 50])
def test_the_cohort_gives_way_to_people_who_are_more_alike(people):
    rng, cosine = np.random.default_rng(0), recognizer()
    drawn = (embeddings(rng, people + 300, 2, similarity=0.87) for _ in range(20))
    assert_kept([rates(cosine, rows[:people], rows[people:, 0]) for rows in drawn], 0.5)


def test_one_more_person_never_moves_the_threshold_far():
    rows = embeddings(np.random.default_rng(0), 80, 1)
    thresholds = [enrolled(recognizer(), rows[:size]).calibration.threshold for size in range(30, 80)]
    assert np.abs(np.diff(thresholds)).max() < 0.02


@pytest.mark.parametrize(("people", "pairs"), [(4, 1), (20, 1), (70, 1), (70, 5)])
def test_look_alikes_cost_only_themselves(people, pairs):
    rng = np.random.default_rng(0)
    rows = embeddings(rng, people, 2)
    twins = rows[:pairs] + 0.1 * rng.normal(size=(pairs, 2, 32)).astype(np.float32)
    fitted = enrolled(recognizer(), np.concatenate([rows, twins])[:, :1])
    assert np.mean(fitted.identify(rows[pairs:, 1]) == range(pairs, people)) > 0.95


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_votes_that_grow_with_the_gallery_do_not_let_impostors_in():
    rows = embeddings(np.random.default_rng(0), 265, 3)
    fpir, tpir = rates(recognizer("sklearn.svm.SVC"), rows[:65], rows[65:, 0])
    assert fpir < 0.1
    assert tpir > 0.5


@pytest.mark.parametrize(("people", "photos"), [(2, 1), (3, 2), (10, 1)])
def test_small_galleries_keep_the_rate_for_photos_unlike_the_cohorts(people, photos):
    """Faces with less contrast are all more alike, so the cohort's own threshold would accept many."""
    rng, cosine = np.random.default_rng(0), recognizer(kind="pixels", size=16)
    faces = cohort_faces("grey", "head", 3 * N_PEOPLE).reshape(3, N_PEOPLE, 112, 96).swapaxes(0, 1)
    faces = (0.6 * faces + 50).astype(np.uint8)
    orders = [rng.permutation(N_PEOPLE) for _ in range(20)]
    galleries = [
        rates(cosine, faces[o[:people], : photos + 1], faces[o[people:], 0], uncropped=True) for o in orders
    ]
    assert_kept(galleries, 0.1)


def test_impostors_in_the_same_harsh_light_are_rejected(real_data, tmp_path):
    listing = list_dataset("yaleb", tmp_path, tmp_path)
    listing = replace(listing, records=listing.records[::17])
    faces = Preprocessor("none").preprocess_all(listing, ["grey"]).faces("grey").images
    person = np.array([record.person for record in listing.records])
    robust, galleries = recognizer("fewface.RobustCNRClassifier", kind="pixels", size=64), []
    for seed in range(8):
        rows = np.random.default_rng(seed).permutation(np.unique(person, return_index=True)[1] + 1)[:5]
        impostors = faces[~np.isin(person, person[rows])]
        galleries.append(rates(robust, faces[np.c_[rows, rows + 1]], impostors, uncropped=True))
    fpir, tpir = np.mean(galleries, axis=0)
    assert fpir <= 0.05
    assert tpir > 0.25


@given(st.integers(2, 400), st.integers(2, 5), st.floats(0.001, 0.3), st.floats(0.001, 0.3))
def test_the_threshold_rises_as_the_rate_falls_and_repeated_photos_add_no_evidence(n, copies, one, other):
    rng = np.random.default_rng(n)
    once, cohort = ImpostorScores(rng.normal(size=n), np.arange(n), np.arange(n) + n), rng.normal(size=120)
    repeated = ImpostorScores(*(np.tile(column, copies) for column in once))
    assert threshold_for(min(one, other), once, cohort, 99, 1.3) >= threshold_for(
        max(one, other), once, cohort, 99, 1.3
    )
    assert threshold_for(0.05, repeated, cohort, 99, 1.3) == pytest.approx(
        threshold_for(0.05, once, cohort, 99, 1.3), abs=0.1
    )


def test_a_gallery_of_soft_photos_still_identifies_most_of_its_people(real_data, tmp_path):
    listing = list_dataset("faces96", tmp_path, tmp_path)
    by_person = [list(records) for _, records in groupby(listing.records, lambda record: record.person)]
    listing = replace(listing, records=tuple(r for records in by_person[:80] for r in records[3:12:8]))
    faces = Preprocessor("detect").preprocess_all(listing, ["grey"]).faces("grey").images
    faces, lbp = (
        faces.reshape(80, 2, *faces.shape[1:]),
        recognizer("fewface.LBPClassifier", kind="pixels", size=64),
    )
    orders = [np.random.default_rng(seed).permutation(80) for seed in range(5)]
    fpir, tpir = np.mean([rates(lbp, faces[order[:20]], faces[order[20:], 0]) for order in orders], axis=0)
    assert fpir <= 0.05
    assert tpir > 0.39
