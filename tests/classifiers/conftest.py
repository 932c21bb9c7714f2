from typing import NamedTuple

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter


class PatternFaces(NamedTuple):
    gallery: np.ndarray
    labels: np.ndarray  # The person of each gallery row.
    probes: np.ndarray
    truth: np.ndarray  # The person of each probe.
    shape: tuple[int, int]  # The height and width of an image.


@pytest.fixture(scope="session")
def faces():
    """Return noisy copies of five smooth patterns, flattened. The gallery is unsorted and unbalanced."""
    rng, shape = np.random.default_rng(0), (18, 15)
    patterns = 128 + 120 * gaussian_filter(rng.normal(size=(5, *shape)), (0, 1, 1)).reshape(5, -1)
    names = np.array(["eve", "bob", "Åsa", "cy", "dan"])
    people = np.array([3, 0, 1, 0, 2, 4, 1, 0]), np.arange(15) % 5
    gallery, probes = (rng.normal(patterns[indices], 6).clip(0, 255).astype(np.uint8) for indices in people)
    return PatternFaces(gallery, names[people[0]], probes, names[people[1]], shape)


@pytest.fixture(scope="session")
def direct_codes():
    """Return a reference solver of CNR's Eq. 9, by least squares for each probe, which never forms DᵀD."""

    def solve(atoms, probes, ridge, locality):
        atoms, codes = np.asarray(atoms, dtype=float), []
        for probe in np.asarray(probes, dtype=float):
            penalties = ridge + locality * ((probe - atoms) ** 2).sum(axis=1)
            stacked = np.vstack([atoms.T, np.diag(np.sqrt(penalties))])
            codes.append(np.linalg.lstsq(stacked, np.pad(probe, (0, len(atoms))))[0])
        return np.array(codes)

    return solve
