import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fewface.errors import InputError
from fewface.evaluation.identification import open_set
from fewface.evaluation.stats.by_person import (
    accuracy_bounds,
    accuracy_interval,
    correct_family,
    holm_correction,
    sign_flip_tests,
)
from fewface.evaluation.stats.cross_validation import cross_validate_points, folds_by_person
from fewface.recognition.estimators.predictions import Predictions, true_ranks
from fewface.reporting.document import format_p_clause

PERSON = np.repeat(np.arange(30), 20)


def test_intervals_cover_when_people_differ_and_a_binomial_one_does_not():
    rng = np.random.default_rng(0)
    by_person, naive = [], []
    for _ in range(400):
        correct = rng.random(600) < rng.beta(1.4, 0.6, 30)[PERSON]  # The mean is 0.7.
        low, high = accuracy_interval(correct, PERSON, 600)
        by_person.append(low <= 0.7 <= high)
        naive.append(abs(correct.mean() - 0.7) <= 1.96 * np.sqrt(0.21 / 600))
    assert 0.93 <= np.mean(by_person) <= 0.99
    assert np.mean(naive) < 0.6


GROUPS = {  # The number of different photos of each person, and how often each is a probe.
    "one": lambda rng, shape: (np.full(shape, 1), 1),
    "sixty": lambda rng, shape: (np.full(shape, 60), 1),
    "unequal": lambda rng, shape: (rng.integers(1, 61, shape), 1),
    "skewed": lambda rng, shape: (np.minimum(rng.zipf(1.8, shape), 60), 1),
    "reused": lambda rng, shape: (np.full(shape, 4), 5),
}


def simulate_intervals(accuracy, people, groups, correlation, failing, draws=1000):
    """Return the coverage and mean width of the intervals. The share `failing` of people miss every probe."""
    rng, shape = np.random.default_rng(0), (draws, people)
    counts, repeats = GROUPS[groups](rng, shape)
    person_accuracy = accuracy
    if correlation:
        person_accuracy = rng.beta(*np.array([accuracy, 1 - accuracy]) * (1 / correlation - 1), shape)
    hits = rng.binomial(counts, person_accuracy * (rng.random(shape) >= failing))
    low, high = accuracy_bounds(repeats * hits, repeats * counts, counts.sum(axis=1))
    truth = accuracy * (1 - failing)
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


@pytest.mark.parametrize("groups", GROUPS)
def test_intervals_cover_in_every_cell(groups):
    cells = itertools.product((0.5, 0.9, 0.97, 0.999), (5, 15, 40, 200), [groups], (0, 0.3), (0, 0.01, 0.1))
    assert {cell: share for cell in cells if (share := simulate_intervals(*cell)[0]) < 0.93} == {}


@pytest.mark.parametrize(("people", "groups", "photos"), [(40, "sixty", 60), (200, "reused", 4)])
def test_at_middling_accuracy_intervals_are_little_wider_than_the_true_variance_needs(people, groups, photos):
    least = 2 * 1.96 * np.sqrt(0.7 * 0.3 * (0.3 + 0.7 / photos) / people)
    assert simulate_intervals(0.7, people, groups, 0.3, 0)[1] < 1.2 * least


def test_with_one_probe_per_person_it_is_clopper_pearson():
    exact = stats.binomtest(150, 200).proportion_ci()
    assert accuracy_interval(np.arange(200) < 150, np.arange(200), 200) == pytest.approx(exact, abs=1e-3)


def test_a_perfect_score_is_not_certain_and_repeats_add_no_certainty():
    once = accuracy_interval(np.ones(600, bool), PERSON, 600)
    assert once[0] < once[1] == 1
    assert accuracy_interval(np.ones(6000, bool), np.tile(PERSON, 10), 600) == pytest.approx(once)
    assert once == pytest.approx(stats.binomtest(30, 30).proportion_ci())


def test_paired_test_matches_an_exact_permutation_of_people():
    rng = np.random.default_rng(1)
    person, differences = PERSON[:240], rng.choice([-1.0, 0, 1], (1, 240), p=[0.2, 0.5, 0.3])
    exact = stats.permutation_test((np.bincount(person, differences[0]),), np.sum, permutation_type="samples")
    assert sign_flip_tests(differences, person, 0)[0].p == pytest.approx(exact.pvalue, abs=0.01)


def test_a_paired_interval_covers_and_leaves_out_zero_exactly_when_the_test_does():
    rng = np.random.default_rng(0)
    gain = rng.uniform(0.3, 0.8, (200, 30))[:, PERSON]  # The mean difference is 2 * 0.55 - 1.
    tests = sign_flip_tests(np.where(rng.random(gain.shape) < gain, 1.0, -1), PERSON, 0)
    assert 0.91 <= np.mean([test.low <= 0.1 <= test.high for test in tests]) <= 0.99
    assert {test.sign for test in tests} == {0, 1}
    for test in tests:
        assert test.low <= test.difference <= test.high
        assert (test.low > 0) == (test.sign > 0) == (test.swapped().high < 0)


def test_five_people_bound_no_difference():
    (test,) = sign_flip_tests(np.ones((1, 100)), PERSON[:100], 0)
    assert (test.low, test.high, test.p_is_bound) == (-1, 1, False)


def test_the_least_p_value_of_the_flips_is_printed_as_a_bound():
    differences = np.zeros((276, 600))  # All pairs of 24 methods.
    differences[0], differences[1, ::4] = 1, 1
    large, small, none, *_ = correct_family(sign_flip_tests(differences, PERSON, 0))
    assert [format_p_clause(test) for test in (large, small, none)] == ["p < 0.014", "p < 0.014", "p = 1.000"]
    assert small.high < large.low


def test_a_clear_gain_stays_significant_among_a_thousand_tests():
    assert correct_family(sign_flip_tests(np.ones((1001, 30)), np.arange(30), 0))[0].sign == 1


def test_a_gain_on_one_person_alone_is_no_evidence():
    assert sign_flip_tests((PERSON == 0)[None] * 1.0, PERSON, 0)[0].p == 1


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_holm_lies_between_the_raw_value_and_bonferroni(values):
    p = np.array(values)
    assert (p <= holm_correction(p)).all()
    assert (holm_correction(p) <= np.minimum(p * len(p), 1)).all()
    assert holm_correction(p).min() == min(p.min() * len(p), 1)


@given(seed=st.integers(0, 999), held=st.integers(0, 4))
def test_the_choice_for_a_fold_ignores_that_folds_results(seed, held):
    correct, cost = np.random.default_rng(seed).random((6, 600)) < 0.5, np.zeros((6, 600))
    fold = folds_by_person(PERSON, seed)
    assert all(len(set(fold[who == PERSON])) == 1 for who in range(30))
    before = cross_validate_points(dict.fromkeys(range(5), correct), cost, fold)
    correct[:, fold == held] = np.arange(6)[:, None] == (before[fold == held] + 1) % 6
    assert (cross_validate_points(dict.fromkeys(range(5), correct), cost, fold) == before)[fold == held].all()


def test_ties_count_against_the_right_person():
    answers = Predictions(
        np.array([0, 0, 0, 0]), scores=np.array([[3.0, 3, 3], [3, 3, 3], [3, 2, 1], [3, 2, 1]])
    )
    assert true_ranks(answers, np.arange(3), np.array([0, 1, 1, 7])).tolist() == [1, 3, 2, 0]


def test_a_rate_that_needs_more_strangers_is_refused():
    with pytest.raises(InputError, match=r"needs 99 probes .* there are 98"):
        open_set.require_strangers(98, 0.01)
