from pathlib import Path

import pytest
from click.testing import CliRunner

from fewface.cli import main
from fewface.errors import InputError
from fewface.experiment.project import WORKFLOW
from fewface.pipeline.execution.invocation import NAMED, params_path, require_shell_safe_folder

from support import CNR, write_params


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """Return a function that gives the params file of a call. By default the Snakefile is fewface's."""
    monkeypatch.chdir(tmp_path)
    write_params(tmp_path, methods={"cnr": CNR | {"grid": [{"ridge": [1]}]}})

    def chosen(named=None, typed=None, in_file=None, snakefile=WORKFLOW / "Snakefile"):
        if named:
            monkeypatch.setenv(NAMED, named)
        else:
            monkeypatch.delenv(NAMED, raising=False)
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


@pytest.mark.parametrize("key", ["outdir", "threads", "size", "parts", "my_params"])
def test_a_users_project_may_have_keys_for_its_own_rules(chosen, key):
    for given in ({"typed": {key: 1}}, {"in_file": {key: 1}}):
        assert chosen(**given, snakefile=Path("Snakefile")) == "params.yaml"


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        *((key, "Settings go into a params file") for key in ("seed", "gallery_size", "cnr", "ridge")),
        *((key, "Did you mean 'params'") for key in ("param", "parmas", "Params", "params_file")),
    ],
)
def test_a_users_project_refuses_a_key_that_is_meant_for_fewface(chosen, key, advice):
    with pytest.raises(InputError, match=f"'{key}' from --config would have no effect. {advice}.*rename it"):
        chosen(typed={key: 1}, snakefile=Path("Snakefile"))


def test_the_keys_of_a_snakefiles_configfile_directive_are_left_to_its_rules(monkeypatch):
    monkeypatch.delenv(NAMED, raising=False)
    assert params_path({"seed": 1}, {}, [], Path("Snakefile")) == Path("params.yaml")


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
