"""The contract that every classifier built on the shared base keeps."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewface
from fewface.errors import InputError

CLASSES = [
    fewface.CNRClassifier,
    fewface.PatchCNRClassifier,
    fewface.NearestSubspaceClassifier,
    fewface.ModularLRCClassifier,
    fewface.TwoDPCAClassifier,
    fewface.VirtualFacesClassifier,
    fewface.SRCClassifier,
    fewface.MultiScaleCRCClassifier,
    fewface.ExtendedCNRClassifier,
    fewface.EigenfacesClassifier,
    fewface.LBPClassifier,
    fewface.CosineClassifier,
    fewface.PCANetClassifier,
    fewface.LTPClassifier,
    fewface.GradientfacesClassifier,
    fewface.TwoStepClassifier,
    fewface.ImprovedNNClassifier,
    fewface.LGCClassifier,
    fewface.MultiPhaseCRCClassifier,
    fewface.FuzzyMarginClassifier,
    fewface.AutoencoderClassifier,
    fewface.JointCRClassifier,
]
NEED_VARIATIONS = fewface.LGCClassifier, fewface.AutoencoderClassifier, fewface.JointCRClassifier
SMALL_PARAMS = {
    fewface.PCANetClassifier: {"n_filters": (3, 4)},
    fewface.LGCClassifier: {"n_variations": 1},
    fewface.AutoencoderClassifier: {"layers": (32,), "n_steps": 3, "sparsity": 0.05},
    fewface.MultiPhaseCRCClassifier: {"min_people": 3},
    fewface.JointCRClassifier: {"grid": (2, 2)},
}
# Hundreds of atoms in a plane take SRC thousands of steps, and scikit-learn's checks need no exact codes.
FAST_PARAMS = SMALL_PARAMS | {
    fewface.SRCClassifier: {"max_steps": 40},
    fewface.LGCClassifier: {"n_variations": 1, "max_steps": 1},
    fewface.AutoencoderClassifier: {"layers": (4,), "n_steps": 1, "sparsity": 1},
    fewface.FuzzyMarginClassifier: {"symmetric": False, "blends": 0},
}


@pytest.fixture(params=CLASSES)
def model(request, faces):
    model = request.param(**SMALL_PARAMS.get(request.param, {}))
    return model.set_params(image_shape=list(faces.shape)) if "image_shape" in model.get_params() else model


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([cls(**FAST_PARAMS.get(cls, {})) for cls in CLASSES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_people_are_identified_by_their_highest_score(model, faces):
    scores = model.fit(faces.gallery, faces.labels).class_scores(faces.probes)
    np.testing.assert_array_equal(model.classes_[scores.argmax(axis=1)], faces.truth)
    np.testing.assert_array_equal(model.predict(faces.probes), faces.truth)


def test_scores_do_not_depend_on_the_other_probes(model, faces):
    crowd = np.vstack([np.random.default_rng(0).uniform(0, 255, (250, faces.probes.shape[1])), faces.probes])
    scores = model.fit(faces.gallery, faces.labels).class_scores(crowd)
    np.testing.assert_allclose(model.class_scores(crowd[[251, -1]]), scores[[251, -1]], rtol=1e-4)


@pytest.mark.filterwarnings("error")
def test_black_flat_and_repeated_images_give_finite_scores(model, faces):
    degenerate = np.stack(
        [0 * faces.gallery[0], 0 * faces.gallery[0] + 255, faces.gallery[0], faces.gallery[1]]
    )
    model.fit(np.vstack([faces.gallery, degenerate]), [*faces.labels, "black", "white", "cy", "twin"])
    assert np.isfinite(model.class_scores(degenerate)).all()
    assert model.predict(degenerate[2:3]) == "cy"
    generic = {"generic": (degenerate[:2], ["zed", "zed"])} if isinstance(model, NEED_VARIATIONS) else {}
    assert np.isfinite(model.fit(degenerate[:1], ["black"], **generic).class_scores(degenerate)).all()


@pytest.mark.filterwarnings("error")
def test_one_image_per_person_raises_no_warning():
    assert fewface.CosineClassifier().fit(np.eye(30), np.arange(30)).score(np.eye(30), np.arange(30)) == 1


@pytest.mark.parametrize("image_shape", [None, (16, 16)])
def test_a_wrong_or_missing_image_shape_is_refused(faces, image_shape):
    with pytest.raises(InputError, match="set image_shape"):
        fewface.TwoDPCAClassifier(image_shape).fit(faces.gallery, faces.labels)


def test_parameters_are_checked(faces):
    with pytest.raises(InputError, match=r"fusion.*Did you mean 'vote'"):
        fewface.CNRClassifier(fusion="votes").fit(faces.gallery, faces.labels)
