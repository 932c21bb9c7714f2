from dataclasses import replace

import pytest

from fewface.datasets.catalog import BUILTIN_DATASETS


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Hide the machine's own datasets, and remove the built-in sets' download addresses."""
    monkeypatch.delenv("FEWFACE_DATA", raising=False)
    for name, benchmark in BUILTIN_DATASETS.items():
        monkeypatch.setitem(BUILTIN_DATASETS, name, replace(benchmark, url=None))


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Return an empty folder that FEWFACE_DATA names."""
    (tmp_path / "sets").mkdir()
    monkeypatch.setenv("FEWFACE_DATA", str(tmp_path / "sets"))
    return tmp_path / "sets"
