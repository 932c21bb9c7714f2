"""Verification metrics against PyEER, scikit-learn and naive implementations, and their intervals."""

import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeer import eer_stats
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from fewface.evaluation.stats.cluster_robust import ClusterRobustVariance
from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.evaluation.verification.groups import GroupAnalysis
from fewface.evaluation.verification.metrics import VerificationMetrics
from fewface.evaluation.verification.pairs import VerificationPairs
from fewface.evaluation.verification.roc import Roc

from support import ROOT

SIMULATION = runpy.run_path(str(ROOT / "docs/simulate.py"))
PAIRS: VerificationPairs = SIMULATION["make_trials"](SIMULATION["Design"](20, 4, 900, 0))
seeds = st.integers(0, 999)


def make_scores(seed, gap=2.0, digits=9):
    return (gap * PAIRS.genuine + np.random.default_rng(seed).normal(size=len(PAIRS.genuine))).round(digits)


def make_sweep(*scores_by_point, name="m") -> PairSweep:
    results = [{"score": scores} for scores in scores_by_point]
    return PairSweep(name, None, "", [], "", {}, [{}] * len(results), [""] * len(results), results, PAIRS)


@given(seed=seeds, digits=st.sampled_from([0, 1, 9]))
def test_the_curve_and_its_metrics_are_pyeers(seed, digits):
    scores, genuine = make_scores(seed, digits=digits), PAIRS.genuine
    roc = Roc.of(scores, genuine)
    thresholds, fmr, fnmr = eer_stats.calculate_roc(scores[genuine], scores[~genuine])
    for actual, expected in ((roc.threshold, thresholds), (roc.fmr, fmr), (roc.fnmr, fnmr)):
        assert actual[-2:0:-1] == pytest.approx(expected)
    _, low, high, _ = eer_stats.get_eer_values(fmr, fnmr)
    assert low - 1e-12 <= roc.eer <= high + 1e-12
    # PyEER's curve stops short of the corner at which nothing is accepted.
    assert roc.auc == pytest.approx(eer_stats.calculate_roc_auc(np.r_[fmr, 0], np.r_[fnmr, 1]))
    assert roc.auc == pytest.approx(roc_auc_score(genuine, scores))
    assert VerificationMetrics.of(PAIRS, scores).tar(0.1).value == pytest.approx(1 - fnmr[fmr <= 0.1].min())


@given(seed=seeds)
def test_metrics_do_not_depend_on_the_order_of_pairs_or_the_scale_of_scores(seed):
    scores, order = make_scores(seed, digits=1), np.random.default_rng(seed).permutation(len(PAIRS.genuine))
    a, b = (
        VerificationMetrics.of(PAIRS, scores),
        VerificationMetrics.of(PAIRS.select_pairs(order), 4 * scores[order]),
    )
    for original, changed in (
        (a.accuracy, b.accuracy),
        (a.eer, b.eer),
        (a.auc, b.auc),
        (a.tar(0.1), b.tar(0.1)),
    ):
        assert original == pytest.approx(changed)
        assert 0 <= original.low <= original.value <= original.high <= 1
    assert a.auc_influence.residuals.sum() == pytest.approx(0, abs=1e-9)


def test_accuracy_over_listed_folds_is_lfws():
    genuine, fold = np.tile([True] * 10 + [False] * 10, 5), np.repeat(np.arange(5), 20)
    photos = np.arange(200).reshape(-1, 2)
    people, folds = np.where(genuine[:, None], photos[:, :1], photos), np.column_stack([fold, fold])
    pairs = replace(PAIRS, photos=photos, people=people, no_face=photos < 0, folds=folds)
    scores, each = genuine + np.random.default_rng(0).normal(size=100), []
    for held_out in range(5):
        training, same = scores[fold != held_out], genuine[fold != held_out]
        ranked = np.sort(training)[::-1]
        best = max(
            (ranked[1:] + ranked[:-1]) / 2, key=lambda threshold: np.sum((training >= threshold) == same)
        )
        each.append(np.mean((scores[fold == held_out] >= best) == genuine[fold == held_out]))
    metrics = VerificationMetrics.of(pairs, scores)
    assert metrics.accuracy.value == pytest.approx(np.mean(each))
    assert metrics.fold_error == pytest.approx(np.std(each, ddof=1) / np.sqrt(5))


def test_nobody_helps_to_choose_for_their_own_pairs():
    rounds = list(PAIRS.cross_validation_rounds())
    assert (np.sum([held_out for held_out, _ in rounds], axis=0) == 1).all()
    for held_out, training in rounds:
        assert training.any()
        assert not set(PAIRS.people[held_out].flat) & set(PAIRS.people[training].flat)


def test_choosing_among_noise_earns_nothing_and_a_good_setting_is_found():
    noise = [10.0**seed * make_scores(seed, gap=0) for seed in range(12)]
    sweep = make_sweep(*noise)
    assert len(set(sweep.cross_validated_points)) > 1
    assert sweep.cross_validated_metrics.accuracy.value < max(
        sweep.metrics_at(n).accuracy.value for n in range(12)
    )
    assert sweep.cross_validated_metrics.auc.low < 0.5 < sweep.cross_validated_metrics.auc.high
    assert np.std(sweep.cross_validated_metrics.scores) == pytest.approx(1, abs=0.15)
    assert set(make_sweep(*noise[:3], make_scores(0)).cross_validated_points) == {3}


@given(seed=seeds)
def test_a_missing_face_never_helps(seed):
    scores = make_scores(seed, gap=20)
    lost = np.random.default_rng(seed).random(len(scores)) < 0.2
    metrics, genuine = VerificationMetrics.of(PAIRS, np.where(lost, np.nan, scores)), PAIRS.genuine
    assert metrics.accuracy.value == pytest.approx(1 - (lost[genuine].mean() + lost[~genuine].mean()) / 2)
    assert metrics.eer.value == pytest.approx(lost[genuine].mean())
    assert metrics.fmr(0).value == pytest.approx(np.mean(scores[~genuine & ~lost] >= 0))


def test_equal_scores_are_chance_and_too_few_pairs_give_no_metric():
    flat = VerificationMetrics.of(PAIRS, np.zeros(len(PAIRS.genuine)))
    assert (flat.accuracy.value, flat.eer.value, flat.auc.value, flat.tar(0.1).value) == (0.5, 0.5, 0.5, 0)
    assert flat.tar(0.001) is None  # 20 people make 190 pairs of people.
    three = (PAIRS.people < 3).all(axis=1)
    assert VerificationMetrics.of(PAIRS.select_pairs(three), make_scores(0)[three]).accuracy is None


@given(seed=seeds)
def test_the_variance_is_that_of_all_products_of_pairs_that_share_a_person(seed):
    rng = np.random.default_rng(seed)
    people, residuals = rng.integers(0, 8, (30, 2)), rng.random(30)
    pairs = product(zip(people, residuals, strict=True), repeat=2)
    plain, n = sum(r * s for (a, r), (b, s) in pairs if set(a) & set(b)), len(np.unique(people))
    assert ClusterRobustVariance(people).variance_of_sum(residuals).variance == pytest.approx(
        plain * n / (n - 2)
    )


@pytest.mark.parametrize("errors", [0, 20, 150])
def test_independent_pairs_get_about_the_exact_binomial_interval(errors):
    estimate = ClusterRobustVariance(np.arange(1000).reshape(-1, 2)).share(
        np.arange(500) < errors, np.ones(500, bool)
    )
    assert estimate[1:] == pytest.approx(tuple(binomtest(errors, 500).proportion_ci()), abs=0.002)


def test_intervals_cover_and_tests_keep_their_level_when_people_recur(thorough):
    for design in SIMULATION["DESIGNS"] if thorough else [SIMULATION["Design"](30, 4, 1500, 0.15)]:
        shares = SIMULATION["simulate"](design, 1000 if thorough else 200)
        naive = shares.pop("EER, as if independent")
        assert naive < (0.94 if design.people > 500 else 0.88)
        assert all(share < 0.08 if "false" in name else share > 0.91 for name, share in shares.items()), (
            shares
        )


def test_a_real_lead_is_found_and_a_copy_has_none():
    scores = {"good": make_scores(0, 3), "copy": make_scores(0, 3), "poor": make_scores(1, 1)}
    case = PairCase("d", "p", {name: make_sweep(scores[name], name=name) for name in scores}, [])
    for tests in (case.accuracy_tests, case.auc_tests):
        assert (tests["good", "poor"].sign, tests["good", "copy"][:2]) == (1, (0, 1))
        assert 0 < tests["good", "poor"].low < tests["good", "poor"].difference < tests["good", "poor"].high
        assert tests["good", "copy"].low <= 0 <= tests["good", "copy"].high


def test_groups_share_a_threshold_and_their_gap_is_found():
    old = PAIRS.people % 2 == 1
    tags = {"age:old": old, "age:young": ~old, "camera:a": PAIRS.photos % 2 == 0}
    pairs = replace(PAIRS, tags=tags, no_face=PAIRS.photos == 4)
    scores = make_scores(0, 5) - 4.5 * (old.all(axis=1) & pairs.genuine)
    scores[pairs.no_face.any(axis=1)] = np.nan
    groups = GroupAnalysis(VerificationMetrics.of(pairs, scores), 0.05)
    assert 0.045 < groups.rates["all"].fmr.value <= 0.05
    for tag, photos in tags.items():
        in_group, rates = photos.all(axis=1), groups.rates[tag]
        assert rates.fnmr.value == pytest.approx(
            1 - np.mean(scores[in_group & pairs.genuine] >= groups.threshold)
        )
        impostors = scores[in_group & ~pairs.genuine & ~np.isnan(scores)]
        assert rates.fmr.value == pytest.approx(np.mean(impostors >= groups.threshold))
    assert [groups.rates[tag].no_face.value for tag in tags] == [1 / 40, 0, 1 / 40]
    gaps = {gap.rate: gap for gap in groups.gaps()}
    assert (gaps["fnmr"].highest, gaps["fnmr"].lowest) == ("age:old", "age:young")
    assert gaps["fnmr"].size.low > 0 > gaps["fmr"].size.low
    either = replace(pairs, both_tagged=False).subsets["age:old"]
    assert (either == old.any(axis=1)).all()
