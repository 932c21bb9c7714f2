import json
from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewface import RobustCNRClassifier
from fewface.classifiers.robust.features import gradient_maps, to_frame
from fewface.classifiers.robust.global_descriptors import DescriptorSearch, global_descriptors
from fewface.classifiers.robust.patch_matching import PatchMatcher
from fewface.datasets.catalog import list_dataset
from fewface.errors import InputError
from fewface.gallery.storage.fitted_scorer import scorer_from_arrays, scorer_to_arrays
from fewface.imaging.occlusion import occlude
from fewface.recognition.preprocessing.dataset import load_faces

PEOPLE = np.arange(8)


def patterns(seed, count):
    """Return stand-ins for faces: a structure that all share, plus a weaker individual one."""
    shared = np.random.default_rng(0).normal(size=(64, 64))
    individual = np.random.default_rng(seed).normal(size=(count, 64, 64))
    return (128 + 120 * gaussian_filter(shared + 0.7 * individual, (0, 1, 1))).clip(0, 255)


GALLERY = patterns(1, len(PEOPLE))


def rows(images):
    return np.reshape(images, (len(images), -1))


def fitted(gallery=GALLERY, labels=PEOPLE, **params):
    return RobustCNRClassifier(**params).fit(rows(gallery), labels)


def margin(model, probes):
    """Return the smallest lead of a genuine score over the best impostor's, as a share of the former."""
    scores = model.class_scores(rows(probes))
    return (1 - np.where(np.eye(len(scores)), -1, scores).max(axis=1) / scores.diagonal()).min()


def turned(image):
    down, across = np.indices(image.shape)
    return map_coordinates(
        image, [down + 5, across + 9 * np.sin(np.pi * across / 64)], order=1, mode="nearest"
    )


def occluded(images, occluder):
    return np.where(np.arange(64)[:, None] < 38, images, occluder)


# The checks enroll hundreds of rows, and need no wide search in them.
@parametrize_with_checks([RobustCNRClassifier(max_shift=0.0, mirror=False, shortlist=3)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scales", ["both", "coarse", "fine"])
def test_scores_follow_from_the_cnr_code_of_each_patch(direct_codes, scales):
    def patch(image, row, column):
        maps = gradient_maps(to_frame(image), light_invariant=True)
        parts = []
        for part in {"both": maps, "coarse": maps[:1], "fine": maps[1:]}[scales]:
            cell = len(part) // 8
            values = part[cell * row : cell * (row + 2), cell * column : cell * (column + 2)].ravel()
            parts.append(values / np.linalg.norm(values))
        return np.concatenate(parts) / np.sqrt(len(parts))

    gallery, labels, probe = GALLERY[:4], np.array([1, 0, 1, 2]), (GALLERY[0] + patterns(2, 1)[0]) / 2
    expected = np.zeros(3)
    for place in np.ndindex(7, 7):
        code = direct_codes([patch(image, *place) for image in gallery], [patch(probe, *place)], 0.2, 0.7)[0]
        evidence = np.bincount(labels, code - code.sum() / 5)
        expected += evidence.clip(0) / 49
    model = fitted(gallery, labels, ridge=0.2, locality=0.7, scales=scales, max_shift=0.0, mirror=False)
    np.testing.assert_allclose(model.class_scores(rows([probe]))[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "part_off"),
    [(turned, {"max_shift": 0.0}), (np.fliplr, {"mirror": False})],
)
def test_a_pose_is_identified_only_with_the_step_that_handles_it(change, part_off):
    probes = [change(image) for image in GALLERY]
    assert margin(fitted(), probes) > 0.8
    assert margin(fitted(**part_off), probes) < 0


def test_light_invariance_keeps_the_score_under_hard_shadows():
    probes = rows(GALLERY * gaussian_filter(np.where(np.arange(64) % 32 < 16, 0.1, 1), 2))
    on, off = (fitted(light_invariant=flag).class_scores(probes).diagonal() for flag in (True, False))
    assert on.min() > 1.5 * off.max()


@pytest.mark.parametrize("occluder", [0, 128, np.random.default_rng(0).uniform(0, 255, (64, 64))])
def test_an_occluder_is_ignored(occluder):
    assert margin(fitted(), occluded(GALLERY, occluder)) > 0.8


def test_reliability_silences_chance_matches_and_keeps_true_ones():
    probes = rows([GALLERY[0], np.random.default_rng(0).uniform(0, 255, (64, 64))])
    on, off = (fitted(reliability=flag).class_scores(probes).max(axis=1) for flag in (True, False))
    assert on[0] == pytest.approx(off[0])
    assert on[1] < 0.3 * off[1]


def test_coding_discounts_what_a_look_alike_shares():
    gallery = np.stack([GALLERY[0], 0.7 * GALLERY[0] + 0.3 * GALLERY[1], *GALLERY[2:]])
    assert margin(fitted(gallery), gallery) > 0.5
    assert margin(fitted(gallery, coding=False), gallery) < 0.3


@pytest.mark.parametrize("enrolled", [1, 2, 8])
def test_one_threshold_separates_the_enrolled_from_strangers(enrolled):
    model = fitted(GALLERY[:enrolled], PEOPLE[:enrolled])
    known, strangers = (
        model.class_scores(rows([turned(image) for image in images])).max(axis=1)
        for images in (GALLERY[:enrolled], patterns(2, 4))
    )
    assert known.min() > 1.3 * strangers.max()


def test_many_images_of_one_person_do_not_outvote_the_right_one():
    model = fitted([*GALLERY, *patterns(2, 12)], [*PEOPLE, *[0] * 12])
    assert margin(model, [turned(image) for image in GALLERY]) > 0.6


def test_people_off_the_shortlist_follow_in_order_of_similarity():
    probe = np.tensordot([0.5, 0.1, 0.4], GALLERY[[5, 0, 2]], 1)
    scores = fitted(shortlist=1).class_scores(rows([probe]))[0]
    assert np.argsort(-scores)[:2].tolist() == [5, 2]
    assert len(set(scores)) == len(PEOPLE)


def test_in_a_large_gallery_the_fast_search_keeps_the_right_image_and_orders_the_rest():
    gallery = patterns(1, 60)
    moved = np.roll(gallery[:8], 1, axis=1)
    probes = rows([*moved, *occluded(moved, 128), *moved[:, :, ::-1]])
    model = fitted(gallery, np.arange(60), shortlist=4, candidates=8)
    scores = model.class_scores(probes)
    assert scores.argmax(axis=1).tolist() == 3 * list(range(8))
    assert all(len(set(row)) == 60 for row in scores)
    with mock.patch.object(PatchMatcher, "search", autospec=True, side_effect=PatchMatcher.search) as search:
        model.predict(probes[:1])
    assert len(search.call_args.args[2]) == 8


def test_screening_finds_a_face_that_has_moved_too_far_for_the_global_descriptors(monkeypatch):
    gallery = patterns(1, 60)
    model = fitted(gallery, np.arange(60), shortlist=4, candidates=20)
    probes = rows(np.roll(gallery[:20], (7, -4), axis=(1, 2)))
    assert model.score(probes, np.arange(20)) == 1
    monkeypatch.setattr("fewface.classifiers.robust.scorer._SCREENED_PER_CANDIDATE", 1)
    assert model.score(probes, np.arange(20)) < 0.8


def test_global_descriptors_are_the_same_for_a_mirror_image_and_tolerate_a_small_shift():
    def descriptors(images):
        return global_descriptors(fitted(images, np.arange(len(images))).scorer_.matcher.coarse)

    gallery = patterns(1, 60)
    enrolled = descriptors(gallery)
    np.testing.assert_allclose(descriptors(gallery[:, :, ::-1]), enrolled, atol=1e-4)
    search = DescriptorSearch.fit(enrolled)
    nearest = [search.cosines(moved).argmax() for moved in descriptors(np.roll(gallery, 2, axis=1))]
    assert np.mean(nearest == np.arange(60)) > 0.9


def test_a_stored_search_of_the_former_signed_descriptors_is_dropped():
    arrays = scorer_to_arrays(fitted(shortlist=3, candidates=4).scorer_, PEOPLE)
    layout = json.loads(arrays["fitted/layout"].tobytes())
    search = layout["scorer"]["fields"]["search"]
    search["fields"] = dict(zip(("mean", "whitening", "rows"), search["fields"].values(), strict=True))
    arrays["fitted/layout"] = np.frombuffer(json.dumps(layout).encode(), np.uint8)
    assert scorer_from_arrays(arrays, PEOPLE) is None


def test_a_shortlist_is_never_cut_by_the_candidates():
    scores = [fitted(shortlist=8, candidates=n).class_scores(rows(GALLERY)) for n in (2, 8)]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("n_probes", [1, 9])
def test_threads_give_the_same_scores(monkeypatch, n_probes):
    monkeypatch.setattr("fewface.kernels.jit._WORK_PER_BLOCK", 1000)
    gallery, scores = patterns(1, 40), []
    for count in (1, 3):
        monkeypatch.setattr("numba.get_num_threads", lambda count=count: count)
        scores.append(fitted(gallery, np.arange(40), candidates=30).class_scores(rows(patterns(2, n_probes))))
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("candidates", [4, 384])
def test_a_scorer_comes_back_from_its_arrays_unless_they_are_misshapen(candidates):
    model, probes = fitted(shortlist=3, candidates=candidates), rows(patterns(2, 3))
    scorer = scorer_from_arrays(scorer_to_arrays(model.scorer_, PEOPLE), PEOPLE)
    np.testing.assert_array_equal(scorer.class_scores(probes), model.class_scores(probes))
    for name, maps in scorer.matcher._asdict().items():
        for misshapen in (maps[:-1], maps[:, :-1], maps[:, :, :-1]):
            with pytest.raises(ValueError, match="do not have the shapes"):
                replace(scorer, matcher=scorer.matcher._replace(**{name: misshapen}))
    with pytest.raises(ValueError, match="do not have the shapes"):
        replace(scorer, shadings=scorer.shadings[:-1])
    if search := scorer.search:
        for misshapen in (np.vstack([search.rows] * 2), search.rows[:, None]):
            with pytest.raises(ValueError, match="do not have the shapes"):
                replace(scorer, search=search._replace(rows=misshapen))


def test_a_stranger_gains_less_from_sharing_a_harsh_light():
    light = gaussian_filter(np.where(np.arange(64) < 20 + np.arange(64)[:, None] // 3, 1, 0.04), 1)
    gallery, probes = np.stack([GALLERY[0] * light, *GALLERY[1:]]), rows(patterns(2, 6) * light)
    on, off = (fitted(gallery, shared_light=share).class_scores(probes)[:, 0] for share in (0.15, 0))
    assert (on < off - 0.02).all()
    np.testing.assert_allclose(
        fitted().class_scores(probes), fitted(shared_light=0).class_scores(probes), atol=1e-4
    )
    assert fitted(gallery).predict(rows([turned(GALLERY[0]) * light])) == 0


def test_generic_people_count_by_how_many_show_a_variation():
    def with_generic(n, each, **params):
        faces = np.repeat(patterns(3, n), each, axis=0) + patterns(4, n * each) / 4
        generic = rows(faces).clip(0, 255), 100 + np.repeat(np.arange(n), each)
        return RobustCNRClassifier(**params).fit(rows(GALLERY), PEOPLE, generic).class_scores(rows(GALLERY))

    plain = fitted().class_scores(rows(GALLERY))
    np.testing.assert_array_equal(with_generic(20, 1), plain)
    np.testing.assert_array_equal(with_generic(20, 2, generic_weight=0), plain)
    few, many = (
        (with_generic(n, 2, mirror=False) - fitted(mirror=False).class_scores(rows(GALLERY))).diagonal()
        for n in (3, 100)
    )
    np.testing.assert_allclose([few, many], [[0.18 * 3 / 303] * 8, [0.18 * 100 / 400] * 8], rtol=0.01)


@pytest.mark.parametrize("shape", [(32, 32), (112, 92), (192, 168), (40, 300)])
def test_any_image_size_is_accepted(shape):
    def resized(images):
        return [cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA) for image in images]

    assert margin(fitted(resized(GALLERY), image_shape=list(shape)), resized(map(turned, GALLERY))) > 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("params", [{}, {"light_invariant": False, "max_shift": 0.5, "locality": 0.0}])
def test_flat_and_repeated_images_give_finite_scores(params):
    images = [np.zeros((64, 64)), np.full((64, 64), 255), GALLERY[0], GALLERY[0]]
    scores = fitted(images, range(4), **params).class_scores(rows(images))
    np.testing.assert_allclose(scores[:2], 0, atol=1e-6)
    assert scores[2, 2] == pytest.approx(scores[2, 3])
    assert scores[2, 2] > 0.2


SCALES = {
    "8 bits": lambda x: x,
    "12 bits": lambda x: (x * 16).astype(np.uint16),
    "16 bits": lambda x: (x * 257).astype(np.uint16),
    "0 to 1": lambda x: x / 255,
    "unit length": lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    "-1 to 1": lambda x: x / 127.5 - 1,
    "standardized": lambda x: (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True),
}


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_gallery_and_probes_may_each_be_on_any_scale(scale):
    gallery, probes = rows(GALLERY), rows([turned(image) for image in GALLERY])
    expected = fitted(gallery).class_scores(probes)
    cases = (scale(gallery), scale(probes)), (gallery, scale(probes)), (scale(gallery), probes)
    for gallery_rows, probe_rows in cases:
        scores = fitted(gallery_rows).class_scores(probe_rows)
        np.testing.assert_allclose(scores, expected, atol=0.1 * expected.max())


def test_images_on_a_scale_from_0_to_1_may_exceed_1():
    expected = fitted().class_scores(rows(GALLERY))
    np.testing.assert_allclose(fitted(GALLERY / 240).class_scores(rows(GALLERY / 240)), expected, atol=0.02)


def test_a_probes_scale_does_not_depend_on_its_batch():
    model, probes = fitted(), np.vstack([scale(rows(GALLERY[:1])) for scale in SCALES.values()])
    np.testing.assert_array_equal(model.class_scores(probes), [model.class_scores([p])[0] for p in probes])


@pytest.mark.parametrize("image", [GALLERY[0], GALLERY[0] / 200, GALLERY[0] // 128, 0 * GALLERY[0]])
def test_grey_levels_are_left_alone_however_dark(image):
    np.testing.assert_array_equal(
        to_frame(image, fitted().scorer_.settings.unit_limit), image.astype(np.float32)
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_shift": 12}, "max_shift"),
        ({"ridge": 0}, "ridge"),
        ({"scales": "course"}, "Did you mean 'coarse'"),
        ({"image_shape": (32, 32)}, "set image_shape"),
    ],
)
def test_bad_parameters_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        fitted(**params)


@pytest.mark.parametrize(("name", "every", "target"), [("orl", 1, 0.85), ("yaleb", 9, 0.95)])
def test_real_faces_from_one_image_with_and_without_a_scarf(real_data, tmp_path, name, every, target):
    listing = list_dataset(name, real_data, tmp_path, download=False)
    images = load_faces(listing, "none", tmp_path).images
    labels = np.array([record.person for record in listing.records])
    first = np.unique(labels, return_index=True)[1]
    rest = np.delete(np.arange(len(labels)), first)[::every]
    model, rng = fitted(images[first], labels[first], image_shape=images.shape[1:]), np.random.default_rng(0)
    clear = model.score(rows(images[rest]), labels[rest])
    scarved = model.score(rows([occlude(image, "scarf", 0.4, rng) for image in images[rest]]), labels[rest])
    assert clear >= target
    assert scarved >= clear - 0.1


def test_on_yale_b_harsh_gallery_photos_draw_few_of_the_others(real_data, tmp_path):
    listing = list_dataset("yaleb", real_data, tmp_path, download=False)
    images, names = load_faces(listing, "none", tmp_path).images, [record.name for record in listing.records]
    first, labels = np.unique(
        [record.person for record in listing.records], return_index=True, return_inverse=True
    )[1:]
    harsh = np.array(["A+085E" in name or "A-085E" in name for name in names])
    for person in (1, 3, 5, 7):
        first[person] = np.flatnonzero(harsh & (labels == person))[person // 2]
    probes = np.flatnonzero(harsh & (labels % 2 == 0))
    on, off = (
        fitted(images[first], labels[first], image_shape=images.shape[1:], shared_light=share).score(
            rows(images[probes]), labels[probes]
        )
        for share in (0.15, 0)
    )
    assert on >= 0.95
    assert off < 0.85
