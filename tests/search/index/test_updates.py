"""Adding to, removing from and saving a `ChiSquareIndex`."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface import BruteForceClassifier, ChiSquareIndex
from fewface.errors import InputError

BIG = 2**63


def histograms(n, seed=0, population=0, d=80):
    """Return rows around 100 centres, in a subspace that depends on `population`."""
    rng = np.random.default_rng(population)
    centres, axes = rng.normal(size=(100, 12)), rng.normal(size=(12, d))
    rng = np.random.default_rng([seed, 1])
    points = centres[rng.integers(100, size=n)] + 0.4 * rng.normal(size=(n, 12))
    return np.exp(0.1 * points @ axes + 0.02 * rng.normal(size=(n, d))).astype(np.float32)


def file_content(path):
    """Return everything in an index file except its random salt."""
    with h5py.File(path) as file:
        arrays = {name: (array.dtype, array.shape, array[:].tobytes()) for name, array in file.items()}
    return arrays | {"header": json.loads(arrays["header"][2]) | {"salt": None}}


def leaves(value):
    """Return the numbers and arrays in nested tuples in a form that can be compared."""
    if isinstance(value, tuple):
        return [leaves(part) for part in value]
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def pickled_state(index):
    state = vars(pickle.loads(pickle.dumps(index)))
    return {name: leaves(value) for name, value in state.items() if name != "_known_files"}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "faces.index"
    ChiSquareIndex().fit(histograms(4), ["ann", "bob", "cy", "di"]).save(path)
    return path


@pytest.mark.parametrize("metric", ["chi2", "cosine"])
@pytest.mark.parametrize(("n", "d"), [(12, 1100), (5100, 20)], ids=["int8 rows", "inverted lists"])
@pytest.mark.parametrize("labels", [("ann", "Maximiliane"), (1, BIG)])
def test_after_a_removal_the_file_and_the_pickle_equal_those_of_an_index_that_never_had_the_image(
    tmp_path, metric, n, d, labels
):
    X, (name, removed_name) = histograms(n, d=d), labels
    fresh = ChiSquareIndex(16, metric=metric).fit(X[1:], [name] * (n - 1))
    first, second = (
        ChiSquareIndex(16, metric=metric).fit(X[:-1], [removed_name] + [name] * (n - 2)) for _ in range(2)
    )
    first.add(X[-1:], [name]).remove([0]).save(tmp_path / "removed")
    fresh.save(tmp_path / "fresh")
    assert file_content(tmp_path / "removed") == file_content(tmp_path / "fresh")
    assert (
        pickled_state(second.add(X[-1:], [name]).remove([0])) == pickled_state(first) == pickled_state(fresh)
    )


def test_a_file_that_does_not_record_its_training_opens_whole_and_is_retrained_when_saved(
    tmp_path, assert_same
):
    X, old, fresh = histograms(12), tmp_path / "old", tmp_path / "fresh"
    index = ChiSquareIndex(16).fit(X, range(12)).remove([0])
    index._may_reveal_removed = False
    index.save(old)
    with h5py.File(old, "r+") as file:
        header = json.loads(file.pop("header")[:].tobytes())
        del header["n_trained"], header["salt"]
        file["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    loaded = ChiSquareIndex.load(old)
    assert_same((loaded.gallery_, loaded.labels_, *loaded.search(X)), (X[1:], range(1, 12), *index.search(X)))
    loaded.save(old)
    ChiSquareIndex(16).fit(X[1:], range(1, 12)).save(fresh)
    assert file_content(old) == file_content(fresh)


def test_a_pickled_index_that_once_outgrew_its_int8_rows_can_still_be_added_to(monkeypatch):
    monkeypatch.setattr("fewface.search.index.chi_square_index._MAX_INT8_BYTES", 50 * 1100)
    X = histograms(60, d=1100)
    index = pickle.loads(pickle.dumps(ChiSquareIndex(16).fit(X, range(60)).remove(range(20))))
    assert index.add(X[:1], [0]).predict(X[:1]) == 0


@given(
    st.lists(
        st.tuples(st.sampled_from(["add", "remove", "save", "reload", "pickle"]), st.integers(0, 99)),
        min_size=3,
        max_size=8,
    ),
    st.sampled_from(["chi2", "cosine"]),
)
def test_any_history_agrees_with_a_fresh_fit(assert_same, tmp_path_factory, history, metric):
    X, probes, folder = histograms(30), histograms(5, seed=100), tmp_path_factory.mktemp("index")
    names = [f"Zoë {i // 2}" for i in range(30)]
    index = ChiSquareIndex(16, metric=metric).fit(X, names)
    for change, seed in history:
        if change == "add":
            index.add(more := histograms(1 + seed % 20, seed), more_names := [f"person {seed}"] * len(more))
            X, names = np.vstack([X, more]), names + more_names
        elif change == "remove":
            removed = index.labels_ == names[seed % len(names)] if seed % 2 else [seed % len(names), -1]
            index.remove(removed)
            X, names = np.delete(X, removed, axis=0), np.delete(names, removed).tolist()
        elif change == "pickle":
            index = pickle.loads(pickle.dumps(index))
        else:
            index.save(folder / "index")
            index = ChiSquareIndex.load(folder / "index") if change == "reload" else index
        fresh = ChiSquareIndex(16, metric=metric).fit(X, names)
        assert_same(index.kneighbors(probes, 4)[:2], fresh.kneighbors(probes, 4)[:2])
        assert_same((index.labels_, index.classes_), (fresh.labels_, fresh.classes_))
    index.remove(0).save(folder / "index")
    fresh.fit(X[1:], names[1:]).save(folder / "fresh")
    assert file_content(folder / "index") == file_content(folder / "fresh")


def test_add_copies_its_arguments():
    X, y = histograms(100), np.arange(100)
    index, probes = ChiSquareIndex(16).fit(X[:98], y[:98]).add(X[98:], y[98:]), X.copy()
    X[:], y[:] = 1, 0
    assert index.predict(probes).tolist() == list(range(100))


@pytest.mark.parametrize(
    "mask",
    [
        [0, 0, 1, 0],
        np.uint8([1, 1, 0, 0]),
        [0, 0, 0, 0],
        [0.0, 1.0, 0.0, 0.0],
        [0, 0, 1],
        [[0], [0], [1], [0]],
    ],
    ids=str,
)
def test_a_mask_of_numbers_is_refused_and_nothing_is_removed(path, mask):
    index = ChiSquareIndex.load(path)
    with pytest.raises(InputError, match="all 0 or 1, so they could be a mask or positions"):
        index.remove(mask)
    assert len(index.labels_) == 4
    assert index.remove([1, 0]).labels_.tolist() == ["cy", "di"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (np.int64([1, 2]), np.uint64([BIG + 1, BIG + 2])),
        (np.uint64([BIG + 1, BIG + 2]), np.int64([1, 2])),
        (np.int64([-1, 2]), np.uint64([2**60 + 1, 2**60 + 2])),
        (np.int8([-1, 2]), np.int64([255, 258])),
        (np.uint8([255, 2]), np.int8([-1, 3])),
        (np.float32([1, 2]), np.int64([2**24, 2**24 + 1])),
        (np.float64([1, 2]), np.int64([2**60, 2**60 + 1])),
        (np.int64([2**60, 2**60 + 1]), np.float64([1, 2])),
        (np.array([False, True]), np.int64([2, 3])),
        ([1, BIG + 1], [BIG + 2, 2]),
        ([1.0, 2**60 + 1], [2**60 + 2, 2.0]),
        (pd.Series([BIG + 1, BIG + 2], dtype="UInt64"), pd.Series([2**60 + 1, 2**60 + 2], dtype="Int64")),
        (np.array(["a", "b"]), np.array(["ann", "bob"], object)),
        (pd.Series(["ann", "bob"]), ["anna", "bobby"]),
    ],
)
def test_labels_of_different_types_keep_their_values(tmp_path, old, new):
    X, expected = histograms(4), [*np.asarray(old, object), *np.asarray(new, object)]
    index = ChiSquareIndex().fit(X[:2], old).add(X[2:], new)
    index.save(tmp_path / "index")
    for model in (index, ChiSquareIndex.load(tmp_path / "index")):
        assert model.predict(X).tolist() == expected
        assert model.classes_.tolist() == sorted(expected)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (np.uint64([BIG, BIG + 1]), "No NumPy number type"),
        ([-2, BIG + 1], "No NumPy number type"),
        (["1", "2"], "gallery's kind"),
        (["1", 1], "mix strings"),
        (np.array(["1", 1], object), "mix strings"),
    ],
)
def test_labels_that_cannot_be_stored_together_are_refused_and_change_nothing(new, message):
    index = ChiSquareIndex().fit(histograms(2), [-1, 1])
    before = pickled_state(index)
    with pytest.raises(InputError, match=message):
        index.add(histograms(2, seed=1), new)
    assert pickled_state(index) == before


@pytest.mark.parametrize("metric", ["chi2", "cosine"])
@pytest.mark.parametrize(
    ("n_fitted", "step", "population"),
    [(1, 1000, 0), (1, 25, 0), (800, 25, 1)],
    ids=["in one call", "in many calls", "with unlike images"],
)
def test_a_grown_index_searches_about_as_well_as_a_fresh_one(metric, n_fitted, step, population):
    X, y = np.vstack([histograms(n_fitted), histograms(1000 - n_fitted, 1, population)]), np.arange(1000)
    probes, n_retrainings = histograms(300, 2, population), 0
    grown = ChiSquareIndex(32, metric=metric).fit(X[:n_fitted], y[:n_fitted])
    for first in range(n_fitted, 1000, step):
        encoder = grown.data_.encoder
        grown.add(X[first : first + step], y[first : first + step])
        n_retrainings += grown.data_.encoder is not encoder
    assert n_retrainings <= 12
    indexes = grown, ChiSquareIndex(32, metric=metric).fit(X, y)
    grown_cost, fresh_cost = (index.search(probes).n_distances.mean() for index in indexes)
    assert grown_cost < 1.5 * fresh_cost
    nearest = BruteForceClassifier(metric).fit(X, y).predict(probes)
    grown_recall, fresh_recall = (
        index.set_params(n_candidates=8).score(probes, nearest) for index in indexes
    )
    assert grown_recall > fresh_recall - 0.03


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_stale_handle_cannot_restore_a_removed_person(path, overwrite):
    stale = ChiSquareIndex.load(path).add(histograms(1, seed=1), ["ed"])
    stale.save(path.with_name("backup"))
    ChiSquareIndex.load(path).remove([1]).save(path)
    before = path.read_bytes()
    for handle in (stale, pickle.loads(pickle.dumps(stale))):
        with pytest.raises(InputError, match="has changed since"):
            handle.save(path, overwrite=overwrite)
    assert path.read_bytes() == before
    assert stale.labels_.tolist() == ["ann", "bob", "cy", "di", "ed"]


def test_a_handle_may_save_again_to_each_of_its_files_even_after_a_new_fit(path):
    index = ChiSquareIndex.load(path)
    for n in (5, 6):
        index.save(path.with_name("backup"))
        index.fit(histograms(n), range(n)).save(path)
    path.unlink()
    index.save(path)
    assert len(ChiSquareIndex.load(path).labels_) == 6


def test_another_index_is_replaced_only_on_request_or_if_it_has_the_same_gallery(path):
    names = ["ann", "bob", "cy", "di"]
    ChiSquareIndex(8).fit(histograms(4), names).save(path)
    before = path.read_bytes()
    for X, y in ((histograms(4, seed=1), names), (histograms(4), names[::-1])):
        with pytest.raises(InputError, match=r"a different index.*overwrite=True"):
            ChiSquareIndex().fit(X, y).save(path)
    assert path.read_bytes() == before
    ChiSquareIndex().fit(histograms(1), ["ed"]).save(path, overwrite=True)
    assert ChiSquareIndex.load(path).labels_.tolist() == ["ed"]


def test_only_one_of_several_simultaneous_saves_succeeds(path):
    handles = [ChiSquareIndex.load(path).remove([position]) for position in range(4)]
    with ThreadPoolExecutor(4) as pool:
        saves = [pool.submit(handle.save, path) for handle in handles]
    (winner,) = (handle for handle, save in zip(handles, saves, strict=True) if not save.exception())
    assert ChiSquareIndex.load(path).labels_.tolist() == winner.labels_.tolist()
