import pytest

from support import write_params, write_photos


@pytest.fixture
def project(tmp_path):
    write_photos(tmp_path / "photos")
    write_params(tmp_path)
    return tmp_path
