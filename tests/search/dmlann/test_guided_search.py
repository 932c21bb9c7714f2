"""D-ML-ANN and DEM against plain transcriptions of the algorithms."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from fewface import BruteForceClassifier, DEMClassifier, DMLANNClassifier, chi2_distances
from fewface.errors import InputError
from fewface.search.clusters import cluster_gallery
from fewface.search.matrix import gallery_distances

MODELS = [
    DMLANNClassifier(),
    DMLANNClassifier(n_clusters=1, start="random"),
    DMLANNClassifier(metric="cosine"),
    DEMClassifier(),
    DEMClassifier(metric="cosine"),
]


def run_search(batches, rho, threshold, max_iter):
    """Check the images that `batches` proposes, until one is accepted or the iterations run out."""
    checked = []
    for image in itertools.chain.from_iterable(
        itertools.islice(batches(checked), None if max_iter is None else max_iter + 1)
    ):
        checked.append(image)
        if rho[image] < threshold:
            break
    best = min(checked, key=lambda image: (rho[image], image))
    return best, rho[best], len(checked)


def plain_dmlann(rho, P, clusters, seeds, priors):
    """Return a generator function of the images that each iteration of D-ML-ANN checks (eq. 8 to 12)."""

    def batches(checked):
        yield seeds
        while len(checked) < len(rho):
            means = [np.mean([rho[r] for r in checked if clusters[r] == c]) for c in range(len(seeds))]
            cost = {
                mu: sum((rho[r] - P[mu, r]) ** 2 / P[mu, r] for r in checked) - math.log(priors[mu])
                for mu in range(len(rho))
                if mu not in checked
            }
            batch = []
            for c, mean in enumerate(means):
                ranked = sorted((mu for mu in cost if clusters[mu] == c), key=cost.get)
                batch += ranked[: math.ceil(max(means) / mean)]
            yield batch

    return batches


def plain_dem(rho, P, seeds, n_candidates):
    """Return a generator function of the images that each iteration of DEM checks."""

    def batches(checked):
        yield seeds
        while unchecked := [mu for mu in range(len(rho)) if mu not in checked]:
            r = min(checked, key=rho.__getitem__)
            yield sorted(unchecked, key=lambda mu: abs(P[mu, r] - rho[r]))[:n_candidates]

    return batches


@given(
    n_clusters=st.sampled_from([1, 2, 3, 7]),
    threshold=st.sampled_from([0, 0.05, 0.1, 5]),
    max_iter=st.sampled_from([0, 1, 3, 12, None]),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_dmlann_follows_the_algorithm(
    make_faces, assert_same, n_clusters, threshold, max_iter, weighted, seed
):
    X, y, probes, _ = make_faces(n_people=13, photos_per_person=3, n_probes=5, seed=seed)
    priors = np.random.default_rng(seed).uniform(0.8, 1, 13) if weighted else np.ones(13)
    model = DMLANNClassifier(n_clusters, threshold, max_iter=max_iter, priors=priors if weighted else None)
    clusters = model.fit(X, y).clusters_
    seeds = []
    for c in range(n_clusters):
        members = np.flatnonzero(clusters == c)
        seeds.append(members[chi2_distances([X[members].mean(axis=0)], X[members]).argmin()])
    P = chi2_distances(X, X).astype(float)
    expected = [
        run_search(plain_dmlann(rho, P, clusters, seeds, priors[y]), rho, threshold, max_iter)
        for rho in chi2_distances(probes, X).astype(float)
    ]
    assert_same(model.search(probes), zip(*expected, strict=True))


@given(
    st.sampled_from([1, 4]), st.sampled_from([0, 0.07]), st.sampled_from([0, 2, 9, None]), st.integers(0, 99)
)
def test_dem_follows_the_algorithm(make_faces, assert_same, n_candidates, threshold, max_iter, seed):
    X, y, probes, _ = make_faces(n_people=13, photos_per_person=3, n_probes=5, seed=seed)
    model = DEMClassifier(n_candidates, threshold, max_iter=max_iter, random_state=seed).fit(X, y)
    P = chi2_distances(X, X)
    expected = [
        run_search(plain_dem(rho, P, model.guide_.seeds, n_candidates), rho, threshold, max_iter)
        for rho in chi2_distances(probes, X)
    ]
    assert_same(model.search(probes), zip(*expected, strict=True))


@pytest.mark.parametrize("model", [*MODELS, DMLANNClassifier(n_clusters=500)], ids=repr)
def test_with_no_stop_it_is_brute_force_even_on_copies_and_black_images(model, faces, assert_same):
    X = np.vstack([faces.gallery, faces.gallery[:9], np.zeros((3, 75))])
    y = np.arange(len(X)) % 20
    probes = np.vstack([faces.probes, X[-12:]])
    expected = BruteForceClassifier(model.metric).fit(X, y).search(probes)
    assert_same(clone(model).set_params(threshold=0).fit(X, y).search(probes), expected)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_sweep_equals_real_runs(model, faces, assert_same):
    stops = [{"threshold": 0}, {"threshold": 0.06}, {"false_accept_rate": 0.5}, {}]
    settings = [{**stop, "max_iter": limit} for stop in stops for limit in (0, 2, 5, None)]
    fitted = clone(model).fit(faces.gallery, faces.labels)
    results = fitted.sweep(faces.probes, settings)
    assert len({result.n_distances.sum() for result in results}) > 6
    for setting, result in zip(settings, results, strict=True):
        fresh = clone(model).set_params(**setting).fit(faces.gallery, faces.labels)
        assert_same(result, fresh.search(faces.probes))
        assert_same(result, fitted.set_params(**fresh.get_params()).search(faces.probes))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_precomputed_memory_maps_give_the_same_answers_uncopied(model, faces, assert_same, tmp_path):
    def mapped(name, array):
        np.save(tmp_path / name, array)
        return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

    X = mapped("X", faces.gallery)
    makers = {"distances": gallery_distances, "clusters": cluster_gallery}
    precomputed = {
        name: mapped(name, makers[name](X, **arguments)) for name, arguments in model.needs().items()
    }
    fitted = clone(model).fit(X, faces.labels, **precomputed)
    expected = clone(model).fit(faces.gallery, faces.labels).search(faces.probes)
    assert_same(fitted.search(mapped("probes", faces.probes)), expected)
    assert np.shares_memory(fitted.guide_.P, precomputed["distances"])
    assert np.shares_memory(fitted.gallery_, X) == (model.metric == "chi2")


def test_the_threshold_is_a_quantile_of_impostor_distances_and_follows_set_params(faces):
    X, y = faces[:2]
    impostors = np.where(y[:, None] != y, chi2_distances(X, X), np.inf).min(axis=1)
    model = DMLANNClassifier().fit(X, y)
    for rate in (0, 0.01, 0.37, 1):
        assert model.set_params(false_accept_rate=rate).threshold_ == pytest.approx(
            np.quantile(impostors, rate)
        )
    assert model.set_params(threshold=0.083).threshold_ == 0.083
    assert DMLANNClassifier().fit(X, np.zeros(len(X))).threshold_ == 0


def test_the_search_saves_most_distances(faces):
    result = DMLANNClassifier().fit(faces.gallery, faces.labels).search(faces.probes)
    assert (faces.labels[result.index] == faces.truth).all()
    assert np.median(result.n_distances) < len(faces.gallery) / 10


def test_the_random_start_follows_its_seed(faces):
    models = (DMLANNClassifier(1, max_iter=0, start="random", random_state=seed) for seed in (0, 0, 1))
    first, again, other = (m.fit(faces.gallery, faces.labels).search(faces.probes).index[0] for m in models)
    assert first == again != other


def test_a_person_with_no_prior_is_checked_last_but_still_found(faces):
    priors = np.ones(30)
    priors[faces.truth[0]] = 0
    result = DMLANNClassifier(1, priors=priors).fit(faces.gallery, faces.labels).search(faces.probes[:1])
    assert faces.labels[result.index] == faces.truth[0]
    assert result.n_distances > len(faces.gallery) - 4


def test_bad_settings_and_inputs_are_explained(faces):
    X, y = faces[:2]
    with pytest.raises(InputError, match="30 people"):
        DMLANNClassifier(priors=[1, 2]).fit(X, y)
    with pytest.raises(InputError, match="120x120"):
        DEMClassifier().fit(X, y, distances=np.ones((3, 3)))
    with pytest.raises(InputError, match="one entry"):
        DMLANNClassifier().fit(X, y, clusters=np.zeros(3))
    model = DMLANNClassifier().fit(X, y)
    with pytest.raises(InputError, match="cannot vary 'n_clusters'"):
        model.sweep(X, [{"n_clusters": 2}])
    with pytest.raises(InputError, match="max_iter"):
        model.set_params(max_iter=-1).search(X)
