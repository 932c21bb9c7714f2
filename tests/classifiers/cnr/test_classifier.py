import numpy as np
import pytest

from fewface import CNRClassifier, PatchCNRClassifier
from fewface.errors import InputError
from fewface.imaging.patches import patch_rows
from fewface.imaging.virtual import add_virtual_samples


def test_patches_are_coded_alone_and_set_side_by_side(faces, direct_codes):
    codes = CNRClassifier(0.01, 0.05, n_patches=3).fit(faces.gallery, faces.labels).encode(faces.probes)
    patches = zip(np.hsplit(faces.gallery, 3), np.hsplit(faces.probes, 3), strict=True)
    np.testing.assert_allclose(
        codes, np.hstack([direct_codes(*pair, 0.01, 0.05) for pair in patches]), atol=1e-4
    )


@pytest.mark.parametrize("class_score", ["plain", "regularized"])
def test_scores_are_inverse_class_residuals(faces, class_score):
    model = CNRClassifier(class_score=class_score).fit(faces.gallery, faces.labels)
    for person, scores in zip(model.classes_, model.class_scores(faces.probes).T, strict=True):
        person_codes = model.encode(faces.probes) * (faces.labels == person)
        expected = np.linalg.norm(faces.probes - person_codes @ faces.gallery, axis=1)
        if class_score == "regularized":
            expected /= np.linalg.norm(person_codes, axis=1)
        np.testing.assert_allclose(1 / scores, expected)


@pytest.mark.parametrize("fusion", ["vote", "sum", "inverse-sum", "best"])
@pytest.mark.parametrize("class_score", ["plain", "regularized"])
def test_a_black_patch_leaves_the_decision_to_the_others(faces, fusion, class_score):
    probes = faces.probes.copy()
    probes[:, :90] = 0
    model = CNRClassifier(class_score=class_score, n_patches=3, fusion=fusion)
    assert model.fit(faces.gallery, faces.labels).score(probes, faces.truth) == 1


def test_rows_must_divide_into_the_patches(faces):
    with pytest.raises(InputError, match="4 equal patches"):
        CNRClassifier(n_patches=4).fit(faces.gallery, faces.labels)


@pytest.mark.parametrize(
    ("grid", "normalize", "virtual", "coding"),
    [
        ([2, 2], "unit", {}, {}),
        ((4, 1), "zscore", {"symmetric": False, "blends": 2, "blend_weight": 0.7}, {"fusion": "vote"}),
        ((1, 1), "unit", {"blends": 0}, {"ridge": 0.1, "locality": 0, "class_score": "regularized"}),
    ],
)
def test_the_whole_method_equals_its_steps(faces, grid, normalize, virtual, coding):
    whole = PatchCNRClassifier(faces.shape, grid, normalize, **virtual, **coding).fit(
        faces.gallery, faces.labels
    )
    images, labels = add_virtual_samples(faces.gallery.reshape(-1, *faces.shape), faces.labels, **virtual)
    steps = CNRClassifier(n_patches=grid[0] * grid[1], **coding).fit(
        patch_rows(images, grid, normalize), labels
    )
    probes = patch_rows(faces.probes.reshape(-1, *faces.shape), grid, normalize)
    np.testing.assert_array_equal(whole.encode(faces.probes), steps.encode(probes))
    np.testing.assert_array_equal(whole.class_scores(faces.probes), steps.class_scores(probes))
