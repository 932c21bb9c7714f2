from typing import NamedTuple

import numpy as np
import pytest


class Faces(NamedTuple):
    gallery: np.ndarray
    labels: np.ndarray
    probes: np.ndarray
    truth: np.ndarray


@pytest.fixture(scope="session")
def make_faces():
    """Return a factory of shuffled histograms of people who vary along a few directions, with empty bins."""

    def make(n_people=30, photos_per_person=4, n_features=75, n_probes=41, seed=0):
        rng = np.random.default_rng(seed)
        people = np.exp(rng.normal(size=(n_people, 6)) @ rng.normal(size=(6, n_features)) / 4)
        people *= rng.random(people.shape) > 0.1
        labels = rng.permutation(np.repeat(np.arange(n_people), photos_per_person))
        truth = rng.integers(n_people, size=n_probes)
        gallery, probes = (people[y] * rng.lognormal(0, 0.3, (len(y), n_features)) for y in (labels, truth))
        return Faces(gallery.astype(np.float32), labels, probes.astype(np.float32), truth)

    return make


@pytest.fixture(scope="session")
def faces(make_faces):
    return make_faces()


@pytest.fixture(scope="session")
def assert_same():
    """Return a function that asserts that two sequences of arrays are equal, array by array."""

    def check(actual_arrays, expected_arrays):
        for actual, expected in zip(actual_arrays, expected_arrays, strict=True):
            np.testing.assert_array_equal(actual, expected)

    return check
