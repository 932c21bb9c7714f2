"""Tests of each rival against a plain, slow transcription of its definition, and of what all must do."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import rel_entr
from scipy.stats import rankdata, zscore
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import fewface
from fewface.classifiers.rivals.autoencoder import AutoencoderLayer, loss_gradient
from fewface.classifiers.rivals.joint_cr import region_features
from fewface.classifiers.rivals.pcanet import filter_responses
from fewface.classifiers.rivals.shortlist import encode_among, shortlist
from fewface.errors import InputError
from fewface.imaging.virtual import add_virtual_samples
from fewface.recognition.estimators.abilities import Abilities

LEARNERS = [
    fewface.LGCClassifier(n_variations=2),
    fewface.AutoencoderClassifier(layers=(16, 8), n_steps=3, sparsity=0.05),
    fewface.JointCRClassifier(grid=(1, 1)),
]
RIVALS = [
    fewface.PCANetClassifier(n_filters=(2, 3)),
    fewface.PCANetClassifier(n_filters=(2, 3), n_components=9),
    fewface.LTPClassifier(),
    fewface.GradientfacesClassifier(),
    fewface.TwoStepClassifier(),
    fewface.FuzzyMarginClassifier(),
    fewface.MultiPhaseCRCClassifier(min_people=2),
    *LEARNERS,
]


@pytest.fixture(scope="module")
def tiny():
    """Return five gallery images, their four people, three probes, and six generic images, all 8x6."""
    gallery, probes, generic = np.split(np.random.default_rng(0).uniform(0, 255, (14, 48)), [5, 8])
    return gallery, np.array([2, 0, 1, 0, 3]), probes, (generic, np.array([9, 8, 9, 8, 9, 8]))


def least_distance_by_person(distances, labels):
    return np.column_stack([distances[:, labels == person].min(axis=1) for person in np.unique(labels)])


def ridge_code(atoms, probe, ridge):
    return np.linalg.solve(atoms @ atoms.T + ridge * np.eye(len(atoms)), atoms @ probe)


def residuals_and_code_lengths(atoms, labels, probe, people, ridge):
    """Return the residual and the code's length of each of `people`, when coding over their atoms alone."""
    atoms, labels = atoms[np.isin(labels, people)], labels[np.isin(labels, people)]
    codes = ridge_code(atoms, probe, ridge) * (labels == np.array(people)[:, None])
    return np.linalg.norm(probe - codes @ atoms, axis=1), np.linalg.norm(codes, axis=1)


def centred_windows(image):
    padded = np.pad(image, 1)
    windows = np.array([padded[y : y + 3, x : x + 3].ravel() for y, x in np.ndindex(image.shape)])
    return windows - windows.mean(axis=1, keepdims=True)


def pcanet_features(model, rows, n_learned):
    """Return the block histograms. Also check that the filters are the first rows' principal axes."""
    maps = (rows / rows.max(axis=1, keepdims=True)).reshape(-1, 1, 8, 6)
    for filters in model.filters_:
        filters = filters.reshape(-1, 9)
        windows = np.array([[centred_windows(each) for each in image] for image in maps])
        axes = np.linalg.svd(windows[:n_learned].reshape(-1, 9), full_matrices=False).Vh[: len(filters)]
        np.testing.assert_allclose(np.abs(filters @ axes.T), np.eye(len(filters)), atol=1e-4)
        maps = (windows @ filters.T).mT.reshape(len(rows), -1, 8, 6)
    hashed = np.einsum("nlkyx,k->nlyx", maps.reshape(len(rows), 2, 3, 8, 6) > 0, [1, 2, 4])
    blocks = [hashed[:, :, y : y + 4, x : x + 3, None] for y in (0, 4) for x in (0, 3)]
    return np.hstack([(block == range(8)).sum(axis=(2, 3)).reshape(len(rows), -1) for block in blocks])


def test_pcanet_is_chi_square_between_block_histograms_of_hashed_signs(tiny):
    gallery, labels, probes, _ = tiny
    model = fewface.PCANetClassifier((8, 6), 3, (2, 3), (4, 3)).fit(gallery, labels)
    b, a = np.split(pcanet_features(model, np.vstack([gallery, probes]), 5) / 12, [5])
    distances = ((a[:, None] - b) ** 2 / np.maximum(a[:, None] + b, 1e-30)).sum(axis=2) / 8
    np.testing.assert_allclose(
        -model.class_scores(probes), least_distance_by_person(distances, labels), atol=1e-6
    )


@pytest.mark.parametrize("n_components", [4, 1000])
def test_pcanet_whitens_the_roots_of_the_gallery_and_generic_people(tiny, n_components):
    gallery, labels, probes, generic = tiny
    model = fewface.PCANetClassifier((8, 6), 3, (2, 3), (4, 3), n_components).fit(gallery, labels, generic)
    roots = np.sqrt(pcanet_features(model, np.vstack([gallery, generic[0], probes]), 11))
    whitened = PCA(min(n_components, 10), whiten=True).fit(roots[:11]).transform(roots)
    expected = least_distance_by_person(cdist(whitened[11:], whitened[:5], "cosine"), labels)
    np.testing.assert_allclose(1 - model.class_scores(probes), expected, atol=1e-6)


@pytest.mark.parametrize("radius", [1, 2])
def test_ltp_sums_distances_to_the_nearest_like_pattern(tiny, radius):
    gallery, labels, probes, _ = tiny
    places = np.indices((8, 6)).reshape(2, -1)
    uniform = [code for code in range(256) if f"{code:08b}{code >> 7}".count("01") <= 1]

    def patterns(row):
        image = row.reshape(8, 6) ** 0.2
        image = gaussian_filter(image, 1, mode="nearest") - gaussian_filter(image, 2, mode="nearest")
        image /= np.mean(np.abs(image) ** 0.1) ** 10
        image /= np.mean(np.minimum(10, np.abs(image)) ** 0.1) ** 10
        image = 10 * np.tanh(image / 10)
        points = [places + radius * np.array([[np.sin(a)], [np.cos(a)]]) for a in np.arange(8) * np.pi / 4]
        around = np.array([map_coordinates(image, point, order=1, mode="nearest") for point in points])
        codes = 2 ** np.arange(8) @ np.array([around >= image.ravel() + 0.3, around <= image.ravel() - 0.3])
        return np.where(np.isin(codes, uniform), codes, -1)

    pixel_distances = np.minimum(cdist(places.T, places.T) / 3, 1)
    gallery_features, probe_features = (
        np.array([patterns(row) for row in rows]) for rows in (gallery, probes)
    )

    def distance(a, b):
        return np.where(a[:, :, None] == b[:, None], pixel_distances, 1).min(axis=2).mean()

    distances = np.array([[distance(a, b) for b in gallery_features] for a in probe_features])
    model = fewface.LTPClassifier((8, 6), radius=radius, threshold=0.3, reach=3).fit(gallery, labels)
    np.testing.assert_allclose(
        -model.class_scores(probes), least_distance_by_person(distances, labels), atol=1 / 510
    )


def test_gradientfaces_is_the_mean_angle_between_gradients(tiny):
    gallery, labels, probes, _ = tiny
    steps = np.arange(-3, 4)
    bell = np.exp(-(steps**2) / (2 * 0.75**2))

    def filtered(image, kernel):
        padded = np.pad(image, 3, mode="edge")
        return sum(kernel[y, x] * padded[y : y + 8, x : x + 6] for y, x in np.ndindex(7, 7))

    def gradients(rows):
        kernel = np.outer(bell, steps * bell) + 1j * np.outer(steps * bell, bell)
        return np.array([filtered(filtered(row.reshape(8, 6), np.outer(bell, bell)), kernel) for row in rows])

    distances = np.abs(np.angle(gradients(probes)[:, None] / gradients(gallery))).mean(axis=(2, 3))
    model = fewface.GradientfacesClassifier((8, 6)).fit(gallery, labels)
    np.testing.assert_allclose(
        -model.class_scores(probes), least_distance_by_person(distances, labels), atol=1e-4
    )


def test_opposite_gradients_are_half_a_turn_apart():
    model = fewface.GradientfacesClassifier((1, 3)).fit([[1, 2, 3]], ["ann"])
    np.testing.assert_allclose(model.class_scores([[3, 2, 1]]), -np.pi)


@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 12))
def test_coding_among_some_atoms_is_coding_without_the_rest(seed, n_atoms, length):
    rng = np.random.default_rng(seed)
    probes, atoms = np.split(rng.normal(size=(3 + n_atoms, length)), [3])
    allowed = shortlist(rng.random((3, n_atoms)), 0.6)
    expected = [ridge_code(atoms * mask[:, None], y, 0.1) for y, mask in zip(probes, allowed, strict=True)]
    np.testing.assert_allclose(encode_among(atoms, probes, allowed, 0.1), expected, atol=1e-9)


def test_a_ridge_that_cannot_separate_equal_atoms_is_explained():
    with pytest.raises(InputError, match=r"ridge.*Raise it"):
        encode_among(np.eye(2)[[0, 0]], np.ones((1, 2)), np.ones((1, 2), bool), 1e-300)


@pytest.mark.parametrize("weight", [0.7, 1])
def test_two_step_fuses_the_second_residuals_of_original_and_symmetric_faces(tiny, weight):
    gallery, labels, probes, _ = tiny
    images = gallery.reshape(-1, 8, 6)
    mirrored = np.vstack([images[:, :, [0, 1, 2, 2, 1, 0]], images[:, :, [5, 4, 3, 3, 4, 5]]]).reshape(10, -1)
    expected = np.zeros((3, 4))
    for rows, people, share in ((gallery, labels, weight), (mirrored, np.tile(labels, 2), 1 - weight)):
        for row, probe in zip(expected, normalize(probes), strict=True):
            kept = residuals_and_code_lengths(normalize(rows), people, probe, range(4), 0.01)[0].argsort()[:3]
            second = np.ones(4)
            second[kept] = residuals_and_code_lengths(normalize(rows), people, probe, kept, 0.01)[0]
            row += share * second
    model = fewface.TwoStepClassifier((8, 6), keep=0.6, original_weight=weight).fit(gallery, labels)
    np.testing.assert_allclose(1 / model.class_scores(probes), expected)


def test_improved_nn_finds_the_nearest_weighted_image(tiny):
    gallery, labels, probes, _ = tiny
    atoms = normalize(gallery)
    distances = [cdist([y], ridge_code(atoms, y, 0.01)[:, None] * atoms)[0] for y in normalize(probes)]
    model = fewface.ImprovedNNClassifier().fit(gallery, labels)
    np.testing.assert_allclose(
        1 / model.class_scores(probes), least_distance_by_person(np.array(distances), labels)
    )


def test_lgc_is_src_on_the_predicted_variations(tiny):
    gallery, labels, probes, (generic, _) = tiny
    left = np.arange(48) % 6 < 3
    neutral = generic[:2]
    kinds = [[neutral * left, neutral * (left + 0.1)], [neutral * ~left]]  # The first kind occurs twice.
    mixtures = np.array([ridge_code(normalize(neutral), face, 0.01) for face in normalize(gallery)])
    changes = [np.mean([normalize(rows) for rows in kind], axis=0) - normalize(neutral) for kind in kinds]
    samples = np.vstack([normalize(gallery) + mixtures @ change for change in (0 * neutral, *changes)])
    src = fewface.SRCClassifier((8, 6), sparsity=0.01, fusion="sum", tol=1e-7).fit(
        samples, np.tile(labels, 3)
    )
    model = fewface.LGCClassifier((8, 6), n_variations=2, tol=1e-7)
    model.fit(gallery, labels, (np.vstack([neutral, *kinds[0], *kinds[1]]), [9, 8] * 4))
    np.testing.assert_allclose(model.class_scores(probes), src.class_scores(probes), rtol=1e-4)


@pytest.mark.parametrize(("phases", "min_people"), [([4], 1), ([4, 3, 2], 1), ([4, 3], 3)])
def test_multiphase_blocks_vote_among_ever_fewer_people(tiny, phases, min_people):
    gallery, labels, probes, _ = tiny
    padded = np.pad(gallery.reshape(-1, 8, 6), ((0, 0), (1, 1), (1, 1)), mode="edge")
    model = fewface.MultiPhaseCRCClassifier(
        (8, 6), 4, 2, n_phases=3 if phases[1:] else 1, keep=0.55, min_people=min_people
    )
    for probe, actual in zip(probes, model.fit(gallery, labels).class_scores(probes), strict=True):
        expected = np.zeros(4)
        for phase, count in enumerate(phases):
            people, lengths = np.argsort(-expected)[:count], []
            for y, x in product((0, 2, 4), (0, 2)):
                around = [padded[:, y + i : y + i + 4, x + j : x + j + 4] for i, j in np.ndindex(3, 3)]
                atoms = normalize(np.reshape(around, (45, 16)))
                patch = normalize(probe.reshape(8, 6)[y : y + 4, x : x + 4].reshape(1, 16))[0]
                lengths.append(
                    np.divide(*residuals_and_code_lengths(atoms, np.tile(labels, 9), patch, people, 0.001))
                )
            votes = np.bincount(np.argmin(lengths, axis=1), minlength=count)
            expected[people] = phase + (votes + 1 / (1 + np.mean(lengths, axis=0))) / 7
        np.testing.assert_allclose(actual, expected)


def test_fuzzy_margin_projects_on_the_leading_axes_of_the_difference_of_scatters(tiny, monkeypatch):
    monkeypatch.setattr("fewface.classifiers.rivals.fuzzy_margin._BLOCK_SIZE", 7)
    gallery, labels, probes, _ = tiny
    images, people = add_virtual_samples(gallery.reshape(-1, 8, 6), labels, blends=1)
    rows = normalize(images.reshape(20, -1).astype(float))
    order = cdist(rows, rows).argsort(axis=1)[:, 1:]
    membership = 0.51 + 0.49 * (people[order[:, :3]] == people[:, None]).mean(axis=1)

    def scatter(within):
        edges = {
            (min(i, j), max(i, j))
            for i in range(20)
            for j in [j for j in order[i] if (people[i] == people[j]) == within][:3]
        }
        products = [np.outer(rows[i] - rows[j], rows[i] - rows[j]) for i, j in edges]
        return np.average(products, axis=0, weights=[membership[i] * membership[j] for i, j in edges])

    axes = np.linalg.eigh(scatter(False) - 2 * scatter(True)).eigenvectors[:, -3:]
    model = fewface.FuzzyMarginClassifier((8, 6), 3, n_neighbors=3, compactness=2, blends=1)
    expected = least_distance_by_person(cdist(normalize(probes) @ axes, rows @ axes), people)
    np.testing.assert_allclose(-model.fit(gallery, labels).class_scores(probes), expected, rtol=1e-5)


def autoencoder_loss(layer, neutral, varied, likeness, activity_penalty):
    codes = [np.tanh(rows @ layer.weights + layer.encoder_bias) for rows in (neutral, varied)]
    reconstructed = np.tanh(codes[1] @ layer.weights.T + layer.decoder_bias)
    activity = (np.mean(codes, axis=1) + 1) / 2
    divergence = (rel_entr(0.05, activity) + rel_entr(0.95, 1 - activity)).sum()
    errors = ((neutral - reconstructed) ** 2).sum() + likeness * ((codes[0] - codes[1]) ** 2).sum()
    return errors / len(neutral) + activity_penalty * divergence


@settings(max_examples=10)
@given(st.integers(0, 99), st.floats(0, 5), st.floats(0, 1))
def test_the_autoencoders_gradient_is_that_of_its_loss(seed, likeness, activity_penalty):
    rng = np.random.default_rng(seed)
    values, problem = rng.normal(0, 0.5, 19), (*rng.uniform(-1, 1, (2, 5, 4)), likeness, activity_penalty)

    def layer(values):
        return AutoencoderLayer(values[:12].reshape(4, 3), values[12:15], values[15:])

    expected = approx_fprime(values, lambda values: autoencoder_loss(layer(values), *problem))
    actual = np.concatenate([part.ravel() for part in loss_gradient(layer(values), *problem)])
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("equalize", [False, True])
def test_each_autoencoder_learns_from_the_one_below_and_src_reads_the_last(tiny, equalize):
    gallery, labels, probes, generic = tiny
    model = fewface.AutoencoderClassifier((8, 6), equalize, (24, 12), n_steps=100, learning_rate=0.02)
    rows = np.vstack([generic[0], gallery, probes])
    rows = 0.3 * zscore(rankdata(rows, axis=1) if equalize else rows, axis=1)
    for layer in model.fit(gallery, labels, generic).layers_:
        neutral = rows[[0, 1, 0, 1]]
        # This is the least loss of a layer that cannot tell the people apart.
        constant_output_loss = neutral.var(axis=0).sum()
        assert autoencoder_loss(layer, neutral, rows[2:6], 1, 0) < constant_output_loss / 2
        rows = np.tanh(rows @ layer.weights + layer.encoder_bias)
    src = fewface.SRCClassifier(fusion="sum").fit(rows[6:11], labels)
    np.testing.assert_allclose(model.class_scores(probes), src.class_scores(rows[11:]), rtol=1e-4)


def test_region_features_pool_the_rectified_directions_of_the_responses():
    rng = np.random.default_rng(0)
    images, filters = rng.random((2, 12, 8)), rng.normal(size=(3, 3, 3)).astype(np.float32)
    maps = filter_responses(images, filters)
    maps /= np.linalg.norm(maps, axis=1, keepdims=True)
    cells = np.hstack([maps.clip(0), (-maps).clip(0)]).reshape(2, 6, 6, 2, 4, 2).mean(axis=(3, 5))
    expected = [normalize(cells[:, :, top : top + 4].reshape(2, -1)) for top in (0, 2)]
    np.testing.assert_allclose(list(region_features(images, filters, (2, 1))), expected, atol=1e-5)


@pytest.mark.parametrize("agreement", [0, 0.5])
def test_jcr_solves_all_regions_as_one_least_squares_problem(tiny, agreement):
    gallery, labels, probes, generic = tiny
    model = fewface.JointCRClassifier((8, 6), (3, 1), 3, 2, 0.01, 0.2, agreement).fit(
        gallery, labels, generic
    )
    gallery_features, probe_features, others = (
        np.array(list(region_features(rows.reshape(-1, 8, 6), model.filters_, (3, 1))))
        for rows in (gallery, probes, generic[0])
    )
    atoms, is_gallery_atom = (
        np.hstack([gallery_features, others[:, 2:] - others[:, [0, 1, 0, 1]]]),
        np.arange(9) < 5,
    )
    system = np.kron(np.eye(3), np.diag(np.where(is_gallery_atom, 0.01, 0.2)))
    system += agreement * np.kron(np.eye(3) - 1 / 3, np.diag(is_gallery_atom))
    for k in range(3):
        system[9 * k : 9 * k + 9, 9 * k : 9 * k + 9] += atoms[k] @ atoms[k].T
    used = np.array([np.r_[labels == person, [True] * 4] for person in range(4)])
    for y, actual in zip(probe_features.swapaxes(0, 1), model.class_scores(probes), strict=True):
        codes = np.linalg.solve(system, (atoms @ y[:, :, None]).ravel()).reshape(3, 1, 9)
        residuals = np.linalg.norm(y[:, None] - (codes * used) @ atoms, axis=2)
        np.testing.assert_allclose(1 / actual, residuals.mean(axis=0), rtol=1e-5)


@pytest.mark.parametrize("model", LEARNERS, ids=repr)
def test_a_learner_of_variations_says_what_it_needs(model, tiny):
    gallery, labels, _, (generic, _) = tiny
    assert Abilities.of(model).learns_generic
    for rows, people, outside in ((gallery, range(5), None), (gallery, labels, (generic, range(10, 16)))):
        with pytest.raises(InputError, match="set `generic_people`"):
            clone(model).fit(rows, people, outside)
    with pytest.raises(InputError, match="0 is in both"):
        clone(model).fit(gallery, labels, (generic, [0] * 6))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fewface.PCANetClassifier(filter_size=3, n_filters=(9, 2)), "8 filters at most"),
        (fewface.PCANetClassifier(n_filters=(8, 40)), "n_filters"),
        (fewface.LTPClassifier(sigmas=(2, 1)), "first must be the smaller"),
        (fewface.TwoStepClassifier(keep=0), "keep"),
        (fewface.AutoencoderClassifier(layers=()), "layers"),
        (fewface.JointCRClassifier(grid=(9, 1)), "does not fit"),
    ],
)
def test_impossible_settings_are_explained(model, message, tiny):
    with pytest.raises(InputError, match=message):
        model.set_params(image_shape=(8, 6)).fit(*tiny[:2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", RIVALS, ids=repr)
@settings(max_examples=5)
@given(st.tuples(st.integers(1, 14), st.integers(4, 14)), st.sampled_from([2.0**-8, 2.0**8]), st.booleans())
def test_scores_are_the_same_on_any_grey_scale_for_any_shape(model, shape, scale, transposed):
    rows = np.random.default_rng(0).integers(0, 256, (8, shape[0] * shape[1]))
    model = clone(model).set_params(image_shape=shape[::-1] if transposed else shape)
    expected, actual = (
        model.fit(rows[:5] * factor, [0, 1, 2, 0, 1]).class_scores(rows[5:] * factor) for factor in (1, scale)
    )
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-7)
