import json

import pytest
from click.testing import CliRunner

from fewface.cli import main


class GalleryCommands:
    """Runs a command on the gallery `g` in this process, and gives all that it printed."""

    def __call__(self, *arguments, fails=False):
        result = self._run(*arguments)
        assert bool(result.exit_code) == fails, result.output
        return result.stdout + result.stderr

    def identify(self, *arguments):
        result = self._run("identify", *arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout, parse_constant=pytest.fail)

    def labels(self, *arguments):
        return [answer["label"] for answer in self.identify(*arguments)]

    def _run(self, *arguments):
        arguments = [*map(str, arguments), *["--gallery", "g"] * ("--gallery" not in arguments)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(scope="session")
def fewface():
    return GalleryCommands()


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """Return an empty folder, which is made the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
