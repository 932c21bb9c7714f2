import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewface import CNRClassifier, CosineClassifier, FusionClassifier
from fewface.classifiers.fusion.score_scaling import Closeness, NormalImpostorModel, surprisal_from_runners_up
from fewface.errors import InputError

WIDTH = 64
HALVES = slice(WIDTH), slice(WIDTH, None)


class Rescaled(CosineClassifier):
    """A method that ranks people as the cosine does, with scores in other units."""

    def _score(self, probes):
        return 40 * super()._score(probes) - 7


def fusion(first=None, second=None, **params):
    members = first or CosineClassifier(), second or CosineClassifier()
    return FusionClassifier(list(zip(members, HALVES, strict=True)), **params)


def people(n, seed=0):
    """Return one row per person. The rows share a mean, as embeddings do."""
    return 1.5 + np.random.default_rng(seed).normal(size=(n, 2 * WIDTH))


def photos(gallery, noise, useless=None, seed=1):
    """Return noisy probes of the gallery, in which the half with the index `useless` is random."""
    rng = np.random.default_rng(seed)
    probes = gallery + noise * rng.normal(size=gallery.shape)
    if useless is not None:
        probes[:, HALVES[useless]] = people(len(gallery), seed)[:, :WIDTH]
    return probes


@parametrize_with_checks([FusionClassifier([(CosineClassifier(), slice(None))] * 2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("useless", [0, 1])
@pytest.mark.parametrize(
    "members",
    [(), (Rescaled(), Rescaled()), (CNRClassifier(), LogisticRegression())],
    ids=["cosines", "other units", "other methods"],
)
def test_it_follows_whichever_member_has_useful_features(members, useless):
    gallery, labels = people(60), np.arange(60)
    model, probes = fusion(*members).fit(gallery, labels), photos(gallery, 0.6, useless)
    assert model.score(probes, labels) >= 0.93
    blind = CosineClassifier().fit(gallery[:, HALVES[useless]], labels)
    assert blind.score(probes[:, HALVES[useless]], labels) < 0.1


def test_the_members_units_change_no_answer():
    gallery, labels = people(40), np.arange(40)
    probes = np.vstack([photos(gallery, 1.8), people(40, 5)])
    plain, other = (
        fusion(*members).fit(gallery, labels).class_scores(probes) for members in ((), [Rescaled()] * 2)
    )
    np.testing.assert_array_equal(plain.argmax(axis=1), other.argmax(axis=1))
    np.testing.assert_allclose(40 * plain.max(axis=1) - 7, other.max(axis=1), rtol=1e-6)


def test_the_first_members_threshold_keeps_its_fpir_and_accepts_people_whom_only_the_second_knows():
    gallery, labels, strangers = people(60), np.arange(60), people(2000, 7)
    first = CosineClassifier().fit(gallery[:, :WIDTH], labels).class_scores(strangers[:, :WIDTH]).max(axis=1)
    threshold, model = np.quantile(first, 0.95), fusion().fit(gallery, labels)
    assert np.mean(model.class_scores(strangers).max(axis=1) > threshold) < 0.055
    assert np.mean(model.class_scores(photos(gallery, 0.3, useless=0)).diagonal() > threshold) > 0.8


@pytest.mark.parametrize("n", [1, 2, 3])
def test_with_too_few_people_the_first_member_decides(n):
    gallery, probes = people(n), people(5, 3)
    alone = CosineClassifier().fit(gallery[:, :WIDTH], range(n)).class_scores(probes[:, :WIDTH])
    np.testing.assert_array_equal(fusion().fit(gallery, range(n)).class_scores(probes), alone)


@pytest.mark.filterwarnings("error")
@given(n=st.integers(4, 30), each=st.integers(1, 3), alike=st.booleans(), seed=st.integers(0, 99))
def test_scores_are_finite_and_depend_on_no_other_probe(n, each, alike, seed):
    gallery = np.ones((n * each, 2 * WIDTH)) if alike else people(n * each, seed)
    model = fusion().fit(gallery, [f"p{i % n}" for i in range(n * each)])
    probes = np.vstack([gallery[:2], 0 * gallery[:1], -gallery[:1], people(2, seed + 1)])
    scores = model.class_scores(probes)
    assert np.isfinite(scores).all()
    if not alike:
        np.testing.assert_allclose(model.class_scores(probes[-1:]), scores[-1:], rtol=1e-6)
        assert model.predict(probes[:2]).tolist() == ["p0", "p1"]


def test_generic_people_reach_the_members_that_learn_from_them():
    class Learner(CosineClassifier):
        def fit(self, X, y, generic=None):
            self.generic_ = generic
            return super().fit(X, y)

    outside = people(6, 2)
    model = fusion(second=Learner()).fit(people(5), list("abcde"), generic=(outside, list("xxyyzz")))
    rows, labels = model.scorer_.members[1].scorer.generic_
    np.testing.assert_array_equal(rows, outside[:, WIDTH:])
    assert labels.tolist() == [5, 5, 6, 6, 7, 7]


@pytest.mark.parametrize("members", [[], [(SVC(decision_function_shape="ovo"), slice(None))]])
def test_members_must_score_every_person(members):
    with pytest.raises(InputError, match="class_scores"):
        FusionClassifier(members).fit(people(5), range(5))


def test_chance_scores_reach_a_surprisal_about_as_often_as_it_implies():
    top = surprisal_from_runners_up(np.random.default_rng(0).normal(3, 7, (20_000, 40))).max(axis=1)
    assert 0.02 < np.mean(top > np.log(20)) < 0.12
    assert np.mean(top > np.log(1000)) < 0.005


def test_a_scores_surprisal_follows_from_the_share_of_impostors_above_it():
    closeness = Closeness.from_self_scores(np.array([[1, 0.9, 0.7]]))
    scores = closeness.score(np.random.default_rng(0).normal(-0.5, 0.25, 50_000))
    impostors, level = (
        NormalImpostorModel.fit(closeness, scores),
        closeness.score(stats.norm(-0.5, 0.25).isf([0.01])),
    )
    assert impostors.surprisal(level) == pytest.approx(np.log(100), rel=0.03)
    assert impostors.score(impostors.surprisal(level)) == pytest.approx(level)
