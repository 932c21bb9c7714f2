"""The contract of every input. A new kind is tested here as soon as its file exists."""

import numpy as np
import pytest

from fewface.features.base import INPUTS
from fewface.imaging.frames import COLOUR_CROP, GREY_CROP

from support import dlib_weights, save_model, write_code

SHAPES = {
    "grey": GREY_CROP.shape,
    "colour": (*GREY_CROP.shape, 3),
    "head": (*COLOUR_CROP.shape, 3),
    "rows": (7,),
}


@pytest.fixture(params=INPUTS.classes)
def spec(request, tmp_path):
    save_model(tmp_path / "m.onnx")
    write_code(tmp_path, user_features="def halves(faces): return faces[:, ::2] / 2")
    required = {
        "onnx": lambda: {"path": "m.onnx"},
        "dlib": lambda: {"weights": dlib_weights()},
        "sface": lambda: {"weights": request.getfixturevalue("sface_weights")},
        "joined": lambda: {"inputs": [{"kind": "hog"}, {"kind": "patches"}]},
        "features": lambda: {"function": "user_features.py:halves", "size": 8},
    }
    return INPUTS.build({"kind": request.param} | required.get(request.param, dict)())


@pytest.fixture
def faces(spec):
    faces = np.random.default_rng(0).integers(0, 256, (3, *SHAPES[spec.view]), np.uint8)
    faces.setflags(write=False)
    return faces


def test_each_face_gets_a_finite_row_that_depends_on_no_other(spec, faces, tmp_path):
    extract = spec.extractor(tmp_path)
    rows = extract(faces)
    assert (rows.ndim, len(rows), len(np.unique(rows, axis=0))) == (2, 3, 3)
    assert np.isfinite(rows).all()
    assert (extract(faces[2:]) == rows[2:]).all()

    layout = spec.row_layout
    assert (layout.rows == "image") == (layout.image_shape is not None)
    assert rows.shape[1] == np.prod(layout.image_shape or rows.shape[1])
    assert rows.shape[1] % (layout.n_patches or 1) == 0
    assert layout.rows != "histogram" or rows.min() >= 0
    if spec.n_virtual:
        gallery, labels = spec.gallery_with_virtual_samples(faces, np.arange(3))
        assert np.bincount(labels).tolist() == [1 + spec.n_virtual] * 3
        assert gallery[:3] == pytest.approx(rows)


def test_an_input_is_rebuilt_from_its_settings_and_its_model_files_exist(spec, tmp_path):
    assert INPUTS.build(spec.settings()) == spec
    assert spec.row_settings().items() <= spec.settings().items()
    assert all(file.is_file() for file in spec.model_files(tmp_path))
