from pathlib import Path

import pytest
from click.testing import CliRunner

from fewface.cli import main
from fewface.errors import InputError
from fewface.pipeline.execution.invocation import NAMED, params_path, require_plain_folder


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    (tmp_path / "Snakefile").write_text('size = config.get("own")')

    def chosen(named=None, typed=None, in_file=None):
        monkeypatch.setenv(NAMED, named) if named else monkeypatch.delenv(NAMED, raising=False)
        files = [Path("file.yaml")] * bool(in_file)
        return str(params_path((in_file or {}) | (typed or {}), typed or {}, files, tmp_path / "Snakefile"))

    return chosen


def test_every_way_to_name_a_params_file_runs_it(chosen):
    assert chosen() == chosen(typed={"own": 1}) == "params.yaml"
    assert (
        chosen("a.yaml")
        == chosen(typed={"params": "a.yaml"})
        == chosen(in_file={"params": "a.yaml"})
        == "a.yaml"
    )
    assert chosen(in_file={"datasets": [], "methods": {}}) == "file.yaml"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"named": "a.yaml", "typed": {"x": 1}}, "'x' from --config would have no effect"),
        ({"typed": {"seed": 1}, "in_file": {"methods": {}}}, "'seed' from --config"),
        ({"typed": {"methods": 1}}, "'methods' from --config"),
        ({"in_file": {"seed": 1}}, "'seed' from file.yaml"),
        ({"named": "a.yaml", "typed": {"params": "b.yaml"}}, "Name one params file"),
        ({"named": "a.yaml", "in_file": {"methods": {}}}, "Name one params file"),
    ],
)
def test_nothing_is_passed_over(chosen, given, message):
    with pytest.raises(InputError, match=message):
        chosen(**given)


@pytest.mark.parametrize(
    ("line", "params", "options"),
    [
        ("other.yaml --set-threads crop=1", "other.yaml", "--set-threads crop=1"),
        ("--forceall other.yaml", "other.yaml", "--forceall"),
        ("--configfile other.yaml", None, "--configfile other.yaml"),
        ("--config params=other.yaml", None, "--config params=other.yaml"),
    ],
)
def test_run_finds_the_params_file_among_snakemakes_options(monkeypatch, line, params, options):
    calls = []
    monkeypatch.setattr("fewface.cli.run.run_workflow", lambda *arguments: calls.append(arguments))
    CliRunner().invoke(main, ["run", *line.split()], catch_exceptions=False)
    assert calls == [(params and Path(params), None, *options.split())]


def test_run_refuses_a_setting_that_nothing_reads():
    result = CliRunner().invoke(main, ["run", "other.yaml", "--config", "x=1"])
    assert (result.exit_code, "'x' from --config would have no effect" in result.output) == (1, True)


def test_a_folder_that_would_hang_a_cluster_is_refused(tmp_path, monkeypatch):
    (tmp_path / 'a "b"').mkdir()
    monkeypatch.chdir(tmp_path / 'a "b"')
    with pytest.raises(InputError, match="Rename the folder"):
        require_plain_folder()
