"""Tests of the benchmarks' logic. Nothing here is timed."""

import numpy as np
import pytest

from benchmarks.__main__ import PARTS
from benchmarks.cnr import LOCALITY, RIDGE, cholesky_codes
from benchmarks.data import GallerySplit, distort
from benchmarks.lfw_data import embedding_splits
from benchmarks.page import PAGE, replace_block
from benchmarks.recall import EXACT, SELF_TUNED, TUNED_NAME, ratio_row
from benchmarks.tuning import SearchMethod, extra_megabytes, settings_grid, tune
from fewface import DMLANNClassifier


@pytest.mark.parametrize("part", PARTS)
def test_the_page_has_a_block_that_each_run_replaces(part):
    page = PAGE.read_text(encoding="utf-8")
    twice = replace_block(replace_block(page, part, "stale"), part, r"fresh \1")
    assert twice == replace_block(page, part, r"fresh \1") != page
    assert twice.count("<!-- /bench -->") == len(PARTS)


def test_tuning_stops_at_the_first_setting_that_is_good_enough():
    X = np.random.default_rng(0).random((500, 8), np.float32)
    split = GallerySplit(X, np.arange(500), X[:3], np.arange(3))
    method = SearchMethod(
        "", DMLANNClassifier, [{"n_clusters": 1, "threshold": 0}], [settings_grid("max_iter", (1, 3, 5))]
    )
    reached, short = (tune(method, split, lambda result: result.n_distances.mean(), goal) for goal in (3, 99))
    assert (reached.settings["max_iter"], reached.quality, short.quality) == (3, 4, 6)
    assert extra_megabytes(reached.model, X) == pytest.approx(4 * 500**2 / 1e6, abs=0.03)


def test_the_index_is_compared_with_the_fastest_peer_that_has_the_recall():
    rows = [
        ("flat", "100.0", 100, 900),
        (EXACT.name, "100.0", 20, 300),
        (SELF_TUNED.name, "99.8", 10, 60),
        (TUNED_NAME, "99.0", 5, 30),
        ("good in a batch", "99.1", 40, 90),
        ("good alone", "99.1", 50, 60),
        ("inaccurate", "80.0 (short)", 1, 1),
    ]
    keys = "method", "recall, %", "µs per probe", "alone: median µs"
    ratios = ratio_row([dict(zip(keys, row, strict=True)) for row in rows])
    assert list(ratios.values()) == ["5 / 3", "4 / 1", "99.8", "8 / 2", "good in a batch"]


@pytest.mark.parametrize("n_dimensions", [32, 128])
def test_genuine_probes_have_a_mate_in_the_gallery_and_impostors_have_none(n_dimensions, monkeypatch):
    rng, people = np.random.default_rng(0), np.r_[0:300, 0:100, 0:10]
    photos = rng.normal(size=(300, 32))[people] + 0.1 * rng.normal(size=(len(people), 32))
    monkeypatch.setattr("benchmarks.lfw_data._load", {"embeddings": photos, "people": people}.get)
    monkeypatch.setattr("benchmarks.lfw_data.N_PROBES", 50)
    genuine, impostor = embedding_splits(1000, n_dimensions).values()
    cosines = genuine.probes @ genuine.gallery.T
    assert np.array_equal(cosines.argmax(axis=1), genuine.truth)
    assert (impostor.probes @ impostor.gallery.T).max() < 0.9 < cosines.max(axis=1).min()
    assert cosines.max() < 0.9999


def test_the_cholesky_baseline_solves_the_formula():
    atoms, probes = np.split(np.random.default_rng(0).random((9, 5)), [7])
    for probe, code in zip(probes, cholesky_codes(atoms, probes), strict=True):
        penalty = np.diag(RIDGE + LOCALITY * ((probe - atoms) ** 2).sum(axis=1))
        np.testing.assert_allclose((atoms @ atoms.T + penalty) @ code, atoms @ probe)


def test_distortions_follow_their_seed():
    face = np.random.default_rng(0).integers(0, 256, (30, 30), np.uint8)
    assert np.array_equal(distort(face, 1), distort(face, 1))
    assert not np.array_equal(distort(face, 1), distort(face, 2))
