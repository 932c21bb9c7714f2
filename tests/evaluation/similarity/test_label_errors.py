import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fewface.evaluation.similarity.impostor_distribution import ImpostorDistribution
from fewface.evaluation.similarity.label_errors import _score_shortlists, _shortlist_others, find_label_errors
from fewface.evaluation.similarity.reference_matcher import ReferenceMatcher

from support import run_here, write_orl, write_params

# Cosines of random directions in 100 dimensions are normal, with a standard deviation of 0.1.
COSINE = ReferenceMatcher(ImpostorDistribution("", "", [0.5, 0.1, 0.01, 0.001], [0, 0.128, 0.233, 0.309]))


def make_embeddings(people, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(max(people) + 1, 100))[people] + 0.5 * rng.normal(size=(len(people), 100))


@given(st.integers(3, 30), st.integers(2, 8), st.integers(0, 99))
def test_exactly_the_planted_label_errors_are_found(n, each, seed):
    labels = np.repeat(np.arange(n), each)
    assert find_label_errors(COSINE, make_embeddings(labels, seed), labels) == ({}, [])
    truth, labels = np.r_[labels, 0, 2, 2], np.r_[labels, 1, n, n]
    assert find_label_errors(COSINE, make_embeddings(truth, seed), labels) == ({n * each: 0}, [(2, n)])


@given(st.lists(st.integers(1, 15), min_size=2, max_size=30), st.integers(0, 99))
def test_shortlists_are_those_of_a_full_ranking(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    faces = make_embeddings(
        np.random.default_rng(seed).permutation(labels) if seed % 2 else labels // 3, seed
    )
    rows = COSINE.global_descriptors(faces)
    rankings = np.argsort(-rows @ rows.T, axis=1, kind="stable")[:, 1:]
    for photo, shortlist in _score_shortlists(COSINE, faces, labels, 0):
        same = labels[rankings[photo]] == labels[photo]
        expected = [*rankings[photo][same][:6], *_shortlist_others(rankings[photo][~same], labels)]
        assert sorted(shortlist.photos) == sorted(expected)


def test_two_swapped_photos_do_not_make_two_people_one():
    labels = np.array([0, 0, 0, 1, 1, 1, 2])
    assert find_label_errors(COSINE, make_embeddings([0, 0, 1, 1, 1, 0, 2], 0), labels) == ({2: 1, 5: 0}, [])


def test_people_who_all_look_alike_in_one_light_are_not_label_errors():
    labels = np.repeat(np.arange(6), 2)
    faces = make_embeddings(labels, 0)
    faces[::2] += 3 * np.random.default_rng(1).normal(size=100)
    assert find_label_errors(COSINE, faces, labels) == ({}, [])


def test_a_run_names_the_suspected_photos_only_in_private_files(tmp_path):
    write_orl(tmp_path / "photos", ["Ada", "Bob", "Cyd", "Dee"], photos=range(3))
    write_orl(tmp_path / "photos", ["Ada"], photos=[3], first=2)
    write_params(tmp_path, datasets=["photos"])
    run_here(tmp_path)
    public, private = (
        (tmp_path / "reports" / name).read_text() for name in ("report.html", "private/faces.html")
    )
    assert "1 photo matches another person far better" in public
    assert "looks like" not in public
    assert "Ada/3.png looks like Bob" in private
