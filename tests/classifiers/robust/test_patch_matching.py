"""The compiled patch search, checked against patches that are cut out one at a time."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewface.classifiers.robust.features import gradient_maps, to_frame
from fewface.classifiers.robust.patch_matching import PatchMatcher, quantize_maps, shift_agreement

ROUNDING = 5e-4  # The error that quantizing the maps may cause in a cosine.


def random_maps(rng):
    return rng.standard_normal((32, 32, 4), np.float32), rng.standard_normal((64, 64, 2), np.float32)


def unit_patch(image, patch, shift=(0, 0)):
    cell = len(image) // 8
    rows, columns = (cell * np.array(divmod(patch, 7)) + shift)[:, None] + np.arange(2 * cell)
    inside = np.outer(np.isin(rows, range(len(image))), np.isin(columns, range(len(image))))
    values = (image[np.ix_(rows % len(image), columns % len(image))] * inside[..., None]).ravel()
    return values / np.sqrt(values @ values + 2500 * (np.sum(image**2) + 400) / 32_000**2)


def shifts_within(reach):
    return np.array(list(product(range(-reach, reach + 1), repeat=2)))


def matcher_of(images, reach):
    return PatchMatcher.from_maps(tuple(map(np.stack, zip(*images, strict=True))), reach)


def quantized(one_map):
    return quantize_maps(one_map[None])[0]


def mirrored(one_map):
    return one_map[:, ::-1] * np.float32([-1, 1, 1, -1][: one_map.shape[2]])


def test_mirroring_an_image_reverses_the_rows_of_its_quantized_map():
    frame = to_frame(np.random.default_rng(0).uniform(0, 255, (64, 64)))
    for plain, flipped in zip(
        *(gradient_maps(image, True) for image in (frame, frame[:, ::-1])), strict=True
    ):
        np.testing.assert_allclose(mirrored(plain), flipped, atol=1e-4)
        np.testing.assert_allclose(quantized(plain)[:, ::-1], quantized(flipped), atol=1)


@pytest.mark.parametrize("reach", [0, 1, 4, 6, 16])
def test_search_finds_the_best_shift_of_each_patch(reach):
    rng = np.random.default_rng(reach)
    images, probe, chosen = (
        [random_maps(rng) for _ in range(12)],
        random_maps(rng)[0],
        rng.permutation(12)[:9],
    )
    targets = [change(images[image][0]) for change in (np.array, mirrored) for image in chosen]
    matches, shifts = matcher_of(images, reach).search(quantized(probe), chosen)
    assert matches.shape == (49, 18)
    for patch, target in [(0, 0), (6, 8), (17, 9), (42, 12), (48, 17)]:
        candidates = np.array([unit_patch(targets[target], patch, shift) for shift in shifts_within(reach)])
        expected = candidates @ unit_patch(probe, patch) - 0.001 * (shifts_within(reach) ** 2).sum(axis=1)
        assert matches[patch, target] == pytest.approx(expected.max(), abs=ROUNDING)
        np.testing.assert_array_equal(shifts[:, patch, target], shifts_within(reach)[expected.argmax()])


@pytest.mark.parametrize(("reach", "scale", "slack"), [(6, 0, 0), (6, 1, 1), (0, 1, 0)])
def test_compare_gives_the_products_of_the_matched_patches(reach, scale, slack):
    rng = np.random.default_rng(0)
    images, probe = [random_maps(rng) for _ in range(6)], random_maps(rng)[scale]
    chosen, flips = np.array([3, 0, 2, 5, 1]), np.array([0, 1, 1, 0, 0])
    targets = [(np.array, mirrored)[flip](images[i][scale]) for i, flip in zip(chosen, flips, strict=True)]
    shifts = rng.choice([-reach, 0, reach], (2, 49, 5))
    cosines, grams = matcher_of(images, reach).compare(quantized(probe), chosen, flips, shifts)
    for patch in range(0, 49, 6):
        y, atoms = unit_patch(probe, patch), []
        for number, target in enumerate(targets):
            near = (scale + 1) * shifts[:, patch, number] + shifts_within(slack)
            atoms.append(max((unit_patch(target, patch, shift) for shift in near), key=y.dot))
        np.testing.assert_allclose(cosines[patch], np.dot(atoms, y), atol=ROUNDING)
        np.testing.assert_allclose(grams[patch], np.inner(atoms, atoms), atol=ROUNDING)


@settings(max_examples=10)
@given(st.integers(-6, 6), st.integers(-6, 6))
def test_a_moved_map_is_found_where_it_came_from(down, across):
    image = random_maps(np.random.default_rng(0))
    probe = quantized(np.roll(image[0], (-down, -across), axis=(0, 1)))
    matches, shifts = matcher_of([image], 6).search(probe, np.arange(1))
    assert shifts[:, 24, 0].tolist() == [down, across]
    assert matches[24, 0] == pytest.approx(1 - 0.001 * (down**2 + across**2), abs=ROUNDING)


@pytest.mark.parametrize(
    ("shift", "is_tried"), [((0, 0), True), ((4, -2), True), ((1, 0), False), ((0, 6), False)]
)
def test_a_sparse_search_tries_only_short_even_shifts(shift, is_tried):
    image = random_maps(np.random.default_rng(0))
    probe = quantized(np.roll(image[0], np.negative(shift), axis=(0, 1)))
    _, shifts = matcher_of([image], 6).search(probe, np.arange(1), sparse=True)
    assert (tuple(shifts[:, 24, 0]) == shift) == is_tried


def test_a_flat_patch_matches_nothing_and_stays_in_place():
    matcher = matcher_of([random_maps(np.random.default_rng(0))], 6)
    matches, shifts = matcher.search(quantized(np.zeros((32, 32, 4), np.float32)), np.arange(1))
    assert not matches.any()
    assert not shifts.any()


def test_a_map_that_is_all_in_one_pixel_does_not_overflow():
    image = [0 * one_map for one_map in random_maps(np.random.default_rng(0))]
    image[0][13, 13] = 1e4
    matches, _ = matcher_of([image], 6).search(quantized(image[0]), np.arange(1))
    assert matches[24, 0] == pytest.approx(1, abs=ROUNDING)


def test_agreement_is_the_mean_gaussian_of_the_distances_to_the_neighbours_shifts():
    shifts = np.random.default_rng(0).integers(-3, 4, (2, 49, 3))
    neighbours_of_corner = [1, 2, 7, 8, 9, 14, 15]
    gaps = ((shifts[:, neighbours_of_corner] - shifts[:, :1]) ** 2).sum(axis=0)
    np.testing.assert_allclose(shift_agreement(shifts)[0], np.exp(-gaps / 8).mean(axis=0), rtol=1e-5)
