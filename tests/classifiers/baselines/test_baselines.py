"""Tests of each baseline against a plain transcription of its definition, or another library's solver."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoLars
from sklearn.preprocessing import normalize

import fewface
from fewface.classifiers.baselines.lbp import local_patterns
from fewface.classifiers.baselines.multiscale_crc import leave_one_out_codes
from fewface.classifiers.baselines.sparse_representation import SparseDictionary
from fewface.errors import InputError
from fewface.imaging.virtual import add_virtual_samples


def fit_and_score(model, faces, **fit):
    return model.fit(faces.gallery, faces.labels, **fit).class_scores(faces.probes)


def least_distance_by_person(distances, labels):
    return np.column_stack([distances[:, labels == person].min(axis=1) for person in np.unique(labels)])


def subspace_residuals(gallery, labels, probes):
    probes = normalize(probes).T
    spans = (gallery[labels == person].T.astype(float) for person in np.unique(labels))
    return np.array(
        [np.linalg.norm(probes - span @ np.linalg.pinv(span) @ probes, axis=0) for span in spans]
    ).T


def test_nearest_subspace_is_least_squares_even_with_a_repeated_image(faces):
    faces = faces._replace(gallery=faces.gallery[[0, 1, 2, 1, 4, 5, 6, 7]])
    actual = fit_and_score(fewface.NearestSubspaceClassifier(faces.shape), faces)
    np.testing.assert_allclose(1 / actual, subspace_residuals(*faces[:3]), rtol=1e-5)


def test_modular_lrc_takes_the_best_patch(faces):
    bands = zip(np.hsplit(faces.gallery, 3), np.hsplit(faces.probes, 3), strict=True)
    expected = np.min(
        [subspace_residuals(gallery, faces.labels, probes) for gallery, probes in bands], axis=0
    )
    np.testing.assert_allclose(
        1 / fit_and_score(fewface.ModularLRCClassifier(faces.shape, (3, 1)), faces), expected, 1e-5
    )


def test_2dpca_sums_distances_along_the_leading_axes(faces):
    gallery, probes = (rows.reshape(-1, *faces.shape) for rows in (faces.gallery, faces.probes))
    covariance = sum(image.T @ image for image in gallery - gallery.mean(axis=0))
    distances = sum(cdist(probes @ axis, gallery @ axis) for axis in np.linalg.svd(covariance).Vh[:3])
    actual = fit_and_score(fewface.TwoDPCAClassifier(faces.shape, 3), faces)
    np.testing.assert_allclose(-actual, least_distance_by_person(distances, faces.labels))


def test_virtual_faces_is_2dpca_on_twelve_samples_per_image(faces):
    images, labels = add_virtual_samples(faces.gallery.reshape(-1, *faces.shape), faces.labels, blends=9)
    extended = faces._replace(gallery=images.reshape(12 * 8, -1), labels=labels)
    np.testing.assert_allclose(
        fit_and_score(fewface.VirtualFacesClassifier(faces.shape), faces),
        fit_and_score(fewface.TwoDPCAClassifier(faces.shape), extended),
    )


@pytest.mark.parametrize(("n_components", "n_skipped"), [(3, 0), (3, 2), (100, 0)])
def test_eigenfaces_is_nearest_neighbour_after_pca(faces, n_components, n_skipped):
    pca = PCA(min(7, n_components + n_skipped)).fit(faces.gallery)
    distances = cdist(*(pca.transform(rows)[:, n_skipped:] for rows in (faces.probes, faces.gallery)))
    actual = fit_and_score(fewface.EigenfacesClassifier(n_components, n_skipped), faces)
    np.testing.assert_allclose(-actual, least_distance_by_person(distances, faces.labels))


def test_eigenfaces_refuses_to_skip_everything(faces):
    with pytest.raises(InputError, match="n_skipped=7"):
        fit_and_score(fewface.EigenfacesClassifier(n_skipped=7), faces)


def test_cosine_works_on_signed_features(faces):
    faces = faces._replace(gallery=faces.gallery - 128.0, probes=faces.probes - 128.0)
    expected = least_distance_by_person(cdist(faces.probes, faces.gallery, "cosine"), faces.labels)
    np.testing.assert_allclose(1 - fit_and_score(fewface.CosineClassifier(), faces), expected)


@pytest.mark.parametrize("radius", [1, 2])
def test_local_patterns_compare_interpolated_points(radius):
    image = np.random.default_rng(0).uniform(0, 255, (12, 10))
    expected = 0
    for bit, angle in enumerate(np.arange(8) * np.pi / 4):
        points = np.indices(image.shape) + radius * np.array([np.sin(angle), np.cos(angle)])[:, None, None]
        expected += (map_coordinates(image, points, order=1, mode="nearest") >= image - 1e-9) * 2**bit
    np.testing.assert_array_equal(local_patterns(image[None], radius)[0], expected)


def test_lbp_is_chi_square_between_histograms_of_uniform_patterns(faces):
    uniform = [code for code in range(256) if f"{code:08b}{code >> 7}".count("01") <= 1]

    def histograms(rows):
        cells = local_patterns(rows.reshape(-1, *faces.shape), 1).reshape(len(rows), 2, -1, 1)
        shares = (cells == uniform).mean(axis=2)
        return np.dstack([shares, (~np.isin(cells, uniform)).mean(axis=2)]).reshape(len(rows), 2 * 59)

    a, b = histograms(faces.probes)[:, None], histograms(faces.gallery)
    expected = least_distance_by_person(((a - b) ** 2 / np.maximum(a + b, 1e-30)).mean(axis=2), faces.labels)
    np.testing.assert_allclose(
        -fit_and_score(fewface.LBPClassifier(faces.shape, (2, 1)), faces), expected, rtol=1e-3
    )


@pytest.mark.parametrize(("n_atoms", "sparsity"), [(10, 0.001), (10, 0.05), (60, 0.01)])
def test_sparse_codes_are_the_lasso(n_atoms, sparsity):
    probes, atoms = np.split(normalize(np.random.default_rng(0).normal(1, 1, (5 + n_atoms, 30))), [5])
    expected = LassoLars(sparsity / 30, fit_intercept=False).fit(atoms.T, probes.T).coef_
    codes = SparseDictionary(atoms, sparsity).encode(probes, 1e-8, 10_000)
    np.testing.assert_allclose(codes, expected, atol=1e-5)
    np.testing.assert_array_equal(codes == 0, np.abs(expected) < 1e-12)


def test_src_warns_when_it_runs_out_of_steps(faces):
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        fit_and_score(fewface.SRCClassifier(faces.shape, max_steps=1), faces)


def test_leaving_an_atom_out_equals_coding_without_it(faces, direct_codes):
    atoms = normalize(faces.gallery)
    codes = leave_one_out_codes(direct_codes(atoms, atoms[[3]], 0.01, 0), np.array([3]))
    expected = direct_codes(np.delete(atoms, 3, axis=0), atoms[[3]], 0.01, 0)
    np.testing.assert_allclose(codes, np.insert(expected, 3, 0, axis=1))


def test_multiscale_weights_go_to_the_scale_that_identifies_the_gallery(faces):
    model = fewface.MultiScaleCRCClassifier(faces.shape, scales=[0.01, 0.5])  # One pixel carries no identity.
    assert model.fit(faces.probes, faces.truth).weights_[1] > 0.95
    np.testing.assert_allclose(model.fit(faces.probes[:5], faces.truth[:5]).weights_, 0.5)


def test_extended_cnr_solves_the_joint_problem(faces):
    generic = np.random.default_rng(0).uniform(0, 255, (5, faces.gallery.shape[1]))
    atoms, unit = normalize(faces.gallery), normalize(generic)
    joint = np.vstack([atoms, unit[[2, 3, 4]] - unit[[0, 1, 0]]])
    model = fewface.ExtendedCNRClassifier(faces.shape, (1, 1), ridge=0.01, locality=0.1, variation_ridge=0.2)
    actual = fit_and_score(model, faces, generic=(generic, ["z", "y", "z", "y", "z"]))
    for probe, row in zip(normalize(faces.probes), actual, strict=True):
        penalties = np.r_[0.01 + 0.1 * ((probe - atoms) ** 2).sum(axis=1), [0.2] * 3]
        code = np.linalg.solve(joint @ joint.T + np.diag(penalties), joint @ probe)
        shares = code * [np.r_[faces.labels == person, 1, 1, 1] for person in model.classes_]
        np.testing.assert_allclose(1 / row, np.linalg.norm(probe - shares @ joint, axis=1), rtol=1e-3)


def test_extended_cnr_without_variations_is_cnr(faces):
    faces = faces._replace(gallery=faces.probes[5:10], labels=faces.truth[5:10], probes=faces.probes[:5])
    np.testing.assert_allclose(
        fit_and_score(fewface.ExtendedCNRClassifier(faces.shape, locality=0.1), faces),
        fit_and_score(fewface.PatchCNRClassifier(faces.shape, symmetric=False, blends=0), faces),
        rtol=1e-3,
    )


def test_generic_images_must_be_of_other_people_and_the_same_size(faces):
    model = fewface.ExtendedCNRClassifier(faces.shape)
    with pytest.raises(InputError, match="'bob' is in both"):
        fit_and_score(model, faces, generic=(faces.probes[:2], ["zed", "bob"]))
    with pytest.raises(InputError, match="resize them alike"):
        fit_and_score(model, faces, generic=(faces.probes[:2, :100], ["zed", "zed"]))
