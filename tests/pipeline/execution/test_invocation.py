from pathlib import Path

import pytest
from click.testing import CliRunner

from fewface.cli import main
from fewface.errors import InputError
from fewface.experiment.project import SNAKEFILE, WORKFLOW
from fewface.pipeline.execution.invocation import PARAMS_VARIABLE, params_path, require_shell_safe_folder

from support import CNR, write_params


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """Return a function that gives the params file of a call. By default the Snakefile is fewface's."""
    monkeypatch.chdir(tmp_path)
    write_params(tmp_path, methods={"cnr": CNR | {"grid": [{"ridge": [1]}]}})

    def chosen(named=None, typed=None, in_file=None, snakefile=WORKFLOW / "Snakefile"):
        if named:
            monkeypatch.setenv(PARAMS_VARIABLE, named)
        else:
            monkeypatch.delenv(PARAMS_VARIABLE, raising=False)
        files = [Path("file.yaml")] if in_file else []
        return str(params_path((in_file or {}) | (typed or {}), typed or {}, files, snakefile))

    return chosen


def test_every_way_to_name_a_params_file_runs_it(chosen):
    assert chosen() == "params.yaml"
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
def test_fewfaces_snakefile_ignores_nothing(chosen, given, message):
    with pytest.raises(InputError, match=message):
        chosen(**given)


@pytest.mark.parametrize("key", ["outdir", "seed", "parts", "my_params"])
def test_a_project_may_have_keys_once_its_snakefile_is_edited(chosen, key, capsys):
    Path("Snakefile").write_text(SNAKEFILE)
    with pytest.raises(InputError, match="Settings go into a params file"):
        chosen(typed={key: 1}, snakefile=Path("Snakefile"))
    Path("Snakefile").write_text(SNAKEFILE + "include: 'mine.smk'")
    for given in ({"typed": {key: 1}}, {"in_file": {key: 1}}):
        assert chosen(**given, snakefile=Path("Snakefile")) == "params.yaml"
        assert f"only your own rules see '{key}'" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["param", "parmas", "Params", "params_file"])
def test_a_misspelling_of_params_is_refused_in_any_project(chosen, key):
    Path("Snakefile").write_text(SNAKEFILE + "include: 'mine.smk'")
    with pytest.raises(InputError, match="Did you mean 'params'"):
        chosen(typed={key: 1}, snakefile=Path("Snakefile"))


def test_the_keys_of_a_snakefiles_configfile_directive_are_left_to_its_rules(monkeypatch):
    monkeypatch.delenv(PARAMS_VARIABLE, raising=False)
    assert params_path({"seed": 1}, {}, [], WORKFLOW / "Snakefile") == Path("params.yaml")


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
        require_shell_safe_folder()
