from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from fewface import CNRClassifier, ExtendedCNRClassifier, LBPClassifier
from fewface.errors import InputError
from fewface.features.base import INPUTS, FeatureLayout
from fewface.recognition.estimators.building import build_estimator_chain
from fewface.recognition.estimators.chain import EstimatorChain, Step
from fewface.recognition.estimators.recipe import Recipe

PATCHES, IMAGE = FeatureLayout("patches", n_patches=4), FeatureLayout("image", (16, 4))
ROWS, PEOPLE = np.random.default_rng(0).uniform(0, 255, (72, 64)), np.arange(72) % 3


def fitted(estimator, layout=IMAGE, **options):
    return EstimatorChain(list(Step(estimator).unpacked()), layout).fit(ROWS.copy(), PEOPLE, **options)


@pytest.mark.parametrize(
    ("transformer", "n_patches"),
    [(StandardScaler(), 4), (FunctionTransformer(np.sqrt), 4), ("passthrough", 4), (PCA(8), 1), (PCA(64), 1)],
)
def test_a_layout_passes_only_the_transformers_that_keep_the_columns(transformer, n_patches):
    assert fitted(make_pipeline(transformer, CNRClassifier()), PATCHES).classifier.n_patches == n_patches


def test_a_layout_does_not_reach_behind_a_transformer_in_a_wrapped_pipeline():
    search = GridSearchCV(make_pipeline(PCA(8), CNRClassifier()), {}, cv=2)
    assert fitted(search, PATCHES).classifier.best_estimator_[-1].n_patches == 1


def test_what_the_params_set_is_left_alone():
    recipe = Recipe(estimator="fewface.CNRClassifier", params={"n_patches": 2})
    assert (
        build_estimator_chain(recipe, INPUTS.build({"kind": "patches"}), Path())
        .fit(ROWS, PEOPLE)
        .classifier.n_patches
        == 2
    )


@pytest.mark.parametrize(
    ("estimator", "layout"),
    [
        (LBPClassifier(), PATCHES),
        (LBPClassifier(image_shape=(8, 8)), PATCHES),
        (LBPClassifier(), FeatureLayout("histogram")),
        (LBPClassifier(), FeatureLayout("vector")),
        (make_pipeline(PCA(64), LBPClassifier()), IMAGE),
    ],
)
def test_an_image_method_gets_nothing_but_images(estimator, layout):
    with pytest.raises(InputError, match="takes images"):
        fitted(estimator, layout)


def test_vectors_may_be_declared_images_and_a_method_may_declare_its_rows():
    assert (
        fitted(LBPClassifier((8, 8), (2, 2)), FeatureLayout("vector"))
        .predict_with_scores(ROWS)
        .label.tolist()
        == PEOPLE.tolist()
    )
    with pytest.raises(InputError, match="takes histograms, and would get images"):
        fitted(type("Fussy", (SVC,), {"accepts": ["histogram"]})())


def test_generic_people_pass_through_the_transformers():
    model = make_pipeline(PCA(8), ExtendedCNRClassifier(image_shape=(2, 4)))
    generic = ROWS[:6] ** 2 / 255, np.array([7, 7, 7, 8, 8, 8])
    with_them, without = (
        fitted(model, generic=given).predict_with_scores(ROWS).scores for given in (generic, None)
    )
    assert not np.allclose(with_them, without)


@pytest.mark.parametrize("scorer", ["class_scores", "decision_function", "predict_proba"])
@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda n: np.where(np.eye(n, 3), np.nan, 1), "NaN"),
        (lambda n: np.ones((n, 2)), r"shape \(72, 2\), not \(72, 3\)"),
        (lambda n: np.ones((3, n)), "shape"),
        (lambda n: np.ones(n), "shape"),
    ],
)
def test_scores_that_cannot_be_ranked_are_refused(scorer, scores, message):
    members = {
        "fit": lambda self, X, y: self,
        "predict": lambda _, X: PEOPLE,
        scorer: lambda _, X: scores(len(X)),
    }
    with pytest.raises(InputError, match=f"{scorer} gave .*{message}"):
        fitted(type("Odd", (BaseEstimator,), members)()).predict_with_scores(ROWS)


def test_scores_of_pairs_of_people_are_not_taken_for_scores_of_people():
    assert fitted(SVC(decision_function_shape="ovo")).predict_with_scores(ROWS).scores is None
    assert fitted(SVC()).predict_with_scores(ROWS).scores.shape == (72, 3)
