"""Cross-validated thresholds and accuracy in open-set identification."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.evaluation.identification import open_set
from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.splits.roles import Role


def make_probes(strangers, each, n_enrolled=20) -> Probes:
    person = np.repeat(np.arange(n_enrolled + strangers), each)
    roles = np.where(person < n_enrolled, Role.PROBE, Role.STRANGER)[None]
    return Probes.of(roles, person, np.ones(len(person), bool), 0)


def make_case(probes, rates=(), **methods) -> Case:
    """Return a case of methods whose best match is always correct.

    A method is a list of grid points, each an array of confidences or None.
    """
    sweeps = {}
    for name, points in methods.items():
        results = [{"answer": probes.person} | ({} if c is None else {"confidence": c}) for c in points]
        blank = [{}] * len(points)
        sweeps[name] = Sweep(name, None, "", blank, "", {}, blank, blank, results, probes)
    return Case("d", "p", 1, None, False, list(rates), 0, np.zeros((1, 1)), probes, {}, sweeps)


def test_accuracy_and_cross_validated_settings_are_at_the_target_fpir():
    probes, rng = make_probes(300, 1, n_enrolled=300), np.random.default_rng(0)
    noise = rng.random(600)
    sharp = noise + 0.55 * probes.mated
    for rates, rate in (((), 0.05), ((0.2, 0.01), 0.2)):
        case = make_case(probes, rates, blunt=[noise], swept=[noise, sharp])
        first, second = case.ranking
        assert (case.target_fpir, first.name, set(first.cross_validated_points)) == (rate, "swept", {1})
        for sweep, scores in ((first, sharp), (second, noise)):
            expected = np.mean(scores[probes.mated] > np.quantile(scores[probes.stranger], 1 - rate))
            assert case.accuracy(sweep).value == pytest.approx(expected, abs=0.02)
        assert case.measured_fpir(first) == pytest.approx(rate, abs=0.015)
        assert case.estimate(first.closed_set.cross_validated_hits).value == 1
        assert case.compare("swept", "blunt").sign == 1


@given(st.integers(0, 99), st.integers(0, 4))
def test_a_folds_scores_set_neither_its_thresholds_nor_its_settings(seed, fold):
    probes = make_probes(40, 2)
    held_out, scores = probes.fold == fold, np.random.default_rng(seed).random((6, 120))
    changed = np.where(held_out & probes.stranger, np.arange(6)[:, None] % 2 * 9, scores)
    before, after = (make_case(probes, m=list(points)).sweeps["m"] for points in (scores, changed))
    assert (before.cross_validated_points == after.cross_validated_points)[held_out].all()
    assert (before.accepted == after.accepted)[:, held_out & probes.mated].all()


@given(st.integers(30, 200), st.sampled_from([0.05, 0.1, 0.5]))
def test_with_one_photo_per_stranger_the_threshold_is_the_order_statistic(n, rate):
    probes = make_probes(n, 1)
    scores = np.random.default_rng(n).integers(0, 50, n + 20).astype(float)
    if open_set.has_enough_strangers(probes, rate):
        others = np.sort(scores[probes.stranger & (probes.fold != 0)])
        threshold = others[-int(rate * (len(others) + 1) + 1e-9)]
        assert (open_set.accepted_by_fold(scores[None], probes, rate)[0][0] == (scores > threshold)).all()


def test_the_rate_holds_for_few_strangers_with_many_photos():
    probes, rng = make_probes(10, 30), np.random.default_rng(0)
    scores = rng.normal(size=(500, 30))[:, probes.person] + rng.normal(size=(500, 900))
    sweep = make_case(probes, m=list(scores)).sweeps["m"]
    assert 0.03 < sweep.accepted[:, probes.stranger].mean() < 0.055


@pytest.mark.parametrize(("strangers", "each"), [(1, 500), (3, 500), (15, 1)])
def test_too_few_strangers_give_no_accuracy(strangers, each):
    probes = make_probes(strangers, each)
    case = make_case(probes, m=[1.0 * probes.mated])
    assert case.lacks_strangers
    assert case.accuracy(case.ranking[0]) is case.measured_fpir(case.ranking[0]) is None


def test_probes_without_a_face_are_misses_and_dilute_no_rate():
    probes = make_probes(1000, 1, n_enrolled=100)
    probes = replace(probes, has_face=np.arange(1100) % 10 == 0)
    case = make_case(probes, m=[np.random.default_rng(0).random(1100) + probes.mated])
    assert case.accuracy(case.ranking[0]).value == 0.1
    assert 0.02 < case.ranking[0].accepted[0, probes.stranger_with_face].mean() < 0.08
    assert (
        case.measured_fpir(case.ranking[0]) == case.ranking[0].accepted[0, probes.stranger_with_face].mean()
    )
    assert make_case(replace(probes, has_face=probes.mated), m=[np.zeros(1100)]).lacks_strangers


def test_a_method_without_a_confidence_is_not_ranked_and_a_constant_one_accepts_nobody():
    probes = make_probes(50, 1)
    case = make_case(probes, mute=[None], constant=[np.ones(70)], good=[1.0 * probes.mated])
    assert [sweep.name for sweep in case.ranking] == ["good", "constant", "mute"]
    good, constant, mute = (case.accuracy(sweep) for sweep in case.ranking)
    assert (good.value, constant.value, mute) == (1, 0, None)
    assert list(case.ranking_tests) == [("good", "constant")]
