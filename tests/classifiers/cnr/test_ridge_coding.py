import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fewface.classifiers.cnr import ridge_coding
from fewface.classifiers.cnr.ridge_coding import Dictionary


def assert_close(codes, expected):
    errors = np.linalg.norm(codes - expected, axis=1)
    assert (errors <= 1e-4 * np.linalg.norm(expected, axis=1)).all()


def problem(kind, n_atoms, length, seed=0):
    """Return atoms and six probes, of which one equals an atom and one nearly does."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_atoms + 6, length))
    if kind == "grey":
        rows = rng.uniform(50, 200, length) + 10 * rows
    elif kind == "unit":
        rows = (rows + 4) / np.linalg.norm(rows + 4, axis=1, keepdims=True)
    elif kind == "ill-conditioned":
        rows = rows * np.geomspace(1, 1e-9, length) @ rng.normal(size=(length, length))
    elif kind == "uneven":
        rows *= 10 ** rng.uniform(-3, 3, (len(rows), 1))
    elif kind == "blended":
        rows[3:n_atoms] = (rng.dirichlet(np.ones(3), len(rows)) @ rows[:3])[3:n_atoms].astype(np.float32)
    rows[-2:] = rows[0], rows[0] + 1e-2 * rows[-1]
    return rows[:n_atoms], rows[n_atoms:]


@pytest.mark.parametrize("kind", ["signed", "grey", "unit", "ill-conditioned", "uneven", "blended"])
@settings(max_examples=60)
@example(n_atoms=6, length=13, ridge=1e-5, locality=10, seed=0)  # λ is far below the other penalties.
@given(
    n_atoms=st.integers(1, 60),
    length=st.integers(1, 60),
    ridge=st.sampled_from([1e-3, 1e-5, 0.1, 100]),
    locality=st.sampled_from([0.1, 0, 1e-6, 1e-3, 10]),
    seed=st.integers(0, 1000),
)
def test_codes_solve_the_formula(direct_codes, kind, n_atoms, length, ridge, locality, seed):
    atoms, probes = problem(kind, n_atoms, length, seed)
    assert_close(
        Dictionary(atoms).encode(probes, ridge, locality), direct_codes(atoms, probes, ridge, locality)
    )


@pytest.mark.parametrize("locality", [0, 0.1])
@pytest.mark.parametrize("n_atoms", [10, 50])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_without_a_ridge_at_any_scale(direct_codes, locality, n_atoms, scale):
    atoms, probes = problem("grey", n_atoms, 30)
    atoms[1] = atoms[0]
    codes = Dictionary(scale * atoms).encode(scale * probes, 0, locality)
    assert_close(codes, direct_codes(atoms, probes, 0, locality))


def test_unfinished_iteration_falls_back_to_the_direct_solve(direct_codes, monkeypatch):
    monkeypatch.setattr(ridge_coding, "_MAX_STEPS", 1)
    atoms, probes = problem("unit", 50, 30)
    assert_close(Dictionary(atoms).encode(probes, 1e-3, 0.1), direct_codes(atoms, probes, 1e-3, 0.1))


@pytest.mark.parametrize("kind", ["unit", "blended"])
def test_ordinary_probes_need_no_direct_solve(direct_codes, monkeypatch, kind):
    atoms, probes = problem(kind, 120, 64)
    monkeypatch.delattr(np.linalg, "solve")
    assert_close(Dictionary(atoms).encode(probes[:4], 1e-3, 0.1), direct_codes(atoms, probes[:4], 1e-3, 0.1))


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("locality", [0, 0.1])
def test_black_atoms_and_probes_give_zero_codes(ridge, locality):
    assert not Dictionary(np.zeros((3, 4))).encode(np.ones((2, 4)), ridge, locality).any()
    assert not Dictionary(np.tri(3, 4, -1)).encode(np.zeros((2, 4)), ridge, locality).any()
