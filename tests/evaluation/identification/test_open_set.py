"""The headline where there are strangers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.evaluation.identification import open_set
from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.splits.roles import Role


def probes_of(strangers, each, known=20):
    person = np.repeat(np.arange(known + strangers), each)
    roles = np.where(person < known, Role.PROBE, Role.STRANGER)[None]
    return Probes.of(roles, person, np.ones(len(person), bool), 0)


def case_of(probes, rates=(), **methods):
    """A method is a list of grid points, each with its confidences or None. Its best match is right."""
    sweeps = {}
    for name, points in methods.items():
        results = [{"answer": probes.person} | ({} if c is None else {"confidence": c}) for c in points]
        blank = [{}] * len(points)
        sweeps[name] = Sweep(name, None, "", blank, "", {}, blank, blank, results, probes)
    return Case("d", "p", 1, None, False, list(rates), 0, np.zeros((1, 1)), probes, {}, sweeps)


def test_the_headline_and_the_choice_of_settings_are_at_the_stated_rate():
    probes, rng = probes_of(300, 1, known=300), np.random.default_rng(0)
    noise = rng.random(600)
    sharp = noise + 0.55 * probes.known
    for rates, rate in (((), 0.05), ((0.2, 0.01), 0.2)):
        case = case_of(probes, rates, blunt=[noise], swept=[noise, sharp])
        first, second = case.ranking
        assert (case.rate, first.name, set(first.choice)) == (rate, "swept", {1})
        for sweep, scores in ((first, sharp), (second, noise)):
            expected = np.mean(scores[probes.known] > np.quantile(scores[probes.stranger], 1 - rate))
            assert case.accuracy(sweep).value == pytest.approx(expected, abs=0.02)
        assert case.strangers_named(first) == pytest.approx(rate, abs=0.015)
        assert case.estimate(first.closed.headline).value == 1
        assert case.compare("swept", "blunt").sign == 1


@given(st.integers(0, 99), st.integers(0, 4))
def test_a_folds_scores_set_neither_its_thresholds_nor_its_settings(seed, fold):
    probes = probes_of(40, 2)
    held, scores = probes.fold == fold, np.random.default_rng(seed).random((6, 120))
    changed = np.where(held & probes.stranger, np.arange(6)[:, None] % 2 * 9, scores)
    before, after = (case_of(probes, m=list(points)).sweeps["m"] for points in (scores, changed))
    assert (before.choice == after.choice)[held].all()
    assert (before.named == after.named)[:, held & probes.known].all()


@given(st.integers(30, 200), st.sampled_from([0.05, 0.1, 0.5]))
def test_with_one_photo_a_stranger_the_threshold_is_the_order_statistic(n, rate):
    probes = probes_of(n, 1)
    scores = np.random.default_rng(n).integers(0, 50, n + 20).astype(float)
    if open_set.supports(probes, rate):
        others = np.sort(scores[probes.stranger & (probes.fold != 0)])
        threshold = others[-int(rate * (len(others) + 1) + 1e-9)]
        assert (open_set.accepted(scores[None], probes, rate)[0][0] == (scores > threshold)).all()


def test_the_rate_holds_for_few_strangers_with_many_photos():
    probes, rng = probes_of(10, 30), np.random.default_rng(0)
    scores = rng.normal(size=(500, 30))[:, probes.person] + rng.normal(size=(500, 900))
    sweep = case_of(probes, m=list(scores)).sweeps["m"]
    assert 0.03 < sweep.named[:, probes.stranger].mean() < 0.055


@pytest.mark.parametrize(("strangers", "each"), [(1, 500), (3, 500), (15, 1)])
def test_too_few_strangers_give_no_headline(strangers, each):
    probes = probes_of(strangers, each)
    case = case_of(probes, m=[1.0 * probes.known])
    assert case.lacks_strangers
    assert case.accuracy(case.ranking[0]) is case.strangers_named(case.ranking[0]) is None


def test_probes_without_a_face_are_misses_and_dilute_no_rate():
    probes = probes_of(1000, 1, known=100)
    probes = replace(probes, found=np.arange(1100) % 10 == 0)
    case = case_of(probes, m=[np.random.default_rng(0).random(1100) + probes.known])
    assert case.accuracy(case.ranking[0]).value == 0.1
    assert 0.02 < case.ranking[0].named[0, probes.impostor].mean() < 0.08
    assert case.strangers_named(case.ranking[0]) == case.ranking[0].named[0, probes.impostor].mean()
    assert case_of(replace(probes, found=probes.known), m=[np.zeros(1100)]).lacks_strangers


def test_a_method_without_a_confidence_is_not_ranked_and_a_constant_one_names_nobody():
    probes = probes_of(50, 1)
    case = case_of(probes, mute=[None], constant=[np.ones(70)], good=[1.0 * probes.known])
    assert [sweep.name for sweep in case.ranking] == ["good", "constant", "mute"]
    assert [(found := case.accuracy(sweep)) and found.value for sweep in case.ranking] == [1, 0, None]
    assert list(case.pairs) == [("good", "constant")]
