from dataclasses import replace

import pytest

from fewface.datasets.catalog import BUILTIN


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No test sees the machine's data unasked, or knows an owner's address."""
    monkeypatch.delenv("FEWFACE_DATA", raising=False)
    for name, benchmark in BUILTIN.items():
        monkeypatch.setitem(BUILTIN, name, replace(benchmark, url=None))


@pytest.fixture
def data(tmp_path, monkeypatch):
    """An empty FEWFACE_DATA."""
    (tmp_path / "sets").mkdir()
    monkeypatch.setenv("FEWFACE_DATA", str(tmp_path / "sets"))
    return tmp_path / "sets"
