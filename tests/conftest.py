import bz2
import io
import os
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from fewface.datasets.catalog import list_dataset
from fewface.models.catalog import DLIB, SFACE

from support import dlib_weights, write_params, write_photos

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--thorough", action="store_true", help="run the whole fault and install tests, not a sample"
    )


@pytest.fixture(scope="session", autouse=True)
def _no_models(tmp_path_factory):
    """Hide the face models of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEWFACE_MODELS", str(tmp_path_factory.mktemp("models")))
        for name in ("FEWFACE_DLIB", "FEWFACE_SFACE", "FEWFACE_YUNET", "FEWFACE_ONNX"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def thorough(request):
    return request.config.getoption("--thorough")


@pytest.fixture(scope="session")
def real_data():
    """Return the folder of real dataset archives, or skip the test if there is none."""
    folder = os.environ.get("FEWFACE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real datasets: point FEWFACE_DATA at their archives")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def real_models(real_data):
    """Return the folder with YuNet, dlib's CNN detector, and a MobileFaceNet that stands in for SFace."""
    if not (real_data / "models").is_dir():
        pytest.skip("needs real face models in FEWFACE_DATA/models")
    return real_data / "models"


@pytest.fixture(scope="session")
def sface_weights(real_models, tmp_path_factory):
    """Return a folder with YuNet, and with the MobileFaceNet under the name of SFace."""
    folder, (yunet, sface) = tmp_path_factory.mktemp("sface"), SFACE.files
    (folder / yunet.name).symlink_to(real_models / yunet.name)
    (folder / sface.name).symlink_to(real_models / "mobilefacenet-raw-pixels.onnx")
    return str(folder)


@pytest.fixture(scope="session")
def published_dlib_weights(real_models, tmp_path_factory):
    """Return a folder with dlib's files as their maker publishes them. Our package has another detector."""
    folder, (*required, cnn) = tmp_path_factory.mktemp("dlib"), DLIB.files
    for file in required:
        (folder / file.name).symlink_to(Path(dlib_weights(), file.name))
    (folder / cnn.name).write_bytes(bz2.decompress((real_models / f"{cnn.name}.bz2").read_bytes()))
    return str(folder)


@pytest.fixture
def project(tmp_path):
    """Return a project folder with synthetic photos in ./photos, and a params file that runs CNR on them."""
    write_photos(tmp_path / "photos")
    write_params(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _forget_users_modules(tmp_path_factory):
    """Unload the modules that a test wrote, so that two tests may each have a mine.py."""
    path, before = list(sys.path), set(sys.modules)
    yield
    sys.path[:] = path
    for name in sys.modules.keys() - before:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(
            str(tmp_path_factory.getbasetemp())
        ):
            del sys.modules[name]


@pytest.fixture(scope="session")
def picture():
    """Return a function that makes the file content of a smooth picture, which depends on a name."""

    def make(name, kind="PNG", size=(24, 30), **options):
        coarse = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (6, 6), dtype=np.uint8)
        stream = io.BytesIO()
        Image.fromarray(coarse).resize(size).save(stream, kind, **options)
        return stream.getvalue()

    return make


@pytest.fixture(scope="session")
def write(picture):
    """Return a function that writes a picture for each name, or the contents of a dict, under a folder."""

    def files(folder, names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(names[name] if isinstance(names, dict) else picture(name))
        return folder

    return files


@pytest.fixture
def listed(tmp_path):
    """Return a function that lists a dataset, with its cache in the test's folder."""
    return lambda source, **options: list_dataset(str(source), tmp_path, tmp_path / "cache", **options)
