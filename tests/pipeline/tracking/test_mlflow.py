import json
import os
import re
import shutil
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pytest
from ruamel.yaml import YAML

from fewface.pipeline.project import Project
from fewface.pipeline.publishing import summary
from fewface.pipeline.tracking.mlflow_store import TrackingError, mirror
from fewface.pipeline.tracking.outcome import ReportOutcome, TrackedRun

from support import CNR, plan_of, results, run_here, write_params, write_photos

COSINE = {"estimator": "fewface.CosineClassifier"}
GRID = {"ridge": [0.001, 1], "locality": [0, 0.1]}


def level(runs, name):
    return [run for run in runs if run.data.tags["fewface.level"] == name]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{tmp_path_factory.mktemp('server')}/shared.db")


def runs_in(server, name):
    return server.search_runs([server.get_experiment_by_name(name).experiment_id])


@pytest.fixture
def log(server, tmp_path, monkeypatch, request):
    """Mirror grid points from one of several projects, and return all that the experiment then has."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.tracking_uri)

    def log(project, **points):
        (tmp_path / project).mkdir(exist_ok=True)
        plain = {"description": "", "seconds": 1}
        children = [
            TrackedRun(level="grid point", key=k, name=k, metrics=m, **plain) for k, m in points.items()
        ]
        tree = TrackedRun(level="execution", key=str(points), name="all", children=children, **plain)
        with chdir(tmp_path / project):
            mirror(tree, {}, request.node.name, Project.here())
        return level(runs_in(server, request.node.name), "grid point")

    return log


def test_a_recomputed_result_shows_its_new_times_and_leaves_a_colleagues_alone(log):
    log("mine", a={"ms": 5})
    assert [run.data.metrics for run in log("mine", a={"ms": 2})] == [{"ms": 2}]
    assert len(log("moved", a={"ms": 2})) == 1
    assert sorted(run.data.metrics["ms"] for run in log("theirs", a={"ms": 9})) == [2, 9]


def test_only_a_projects_own_unfinished_runs_are_deleted(log, server):
    log("mine", a={})
    for run in log("theirs", b={}):
        server.update_run(run.info.run_id, "RUNNING")
    left = {run.data.tags["fewface.key"]: run.info.status for run in log("mine", c={})}
    assert left == {"b": "RUNNING", "c": "FINISHED"}


def latest(runs):
    return sorted(run.data.tags["fewface.key"] for run in runs if run.data.tags["fewface.latest"] == "true")


def test_each_project_has_its_own_latest_execution(log):
    log("theirs", x={})
    log("mine", a={}, b={})
    assert latest(log("mine", b={}, c={})) == ["b", "c", "x"]
    assert latest(log("mine", a={}, b={})) == ["a", "b", "x"]
    # A clone of an earlier state must not make that the original's latest execution.
    assert latest(log("clone", b={}, c={})) == ["a", "b", "b", "c", "x"]


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_restored_experiment_keeps_its_runs_deleted(log, server, interrupted):
    log("theirs", x={})
    experiment = log("mine", a={})[0].info.experiment_id
    server.delete_experiment(experiment)
    if interrupted:
        with mock.patch.object(type(server), "delete_run", side_effect=OSError), pytest.raises(TrackingError):
            log("mine", a={})
    assert [run.data.tags["fewface.key"] for run in log("mine", a={})] == ["a"]
    assert len(server.search_runs([experiment])) == 2


def test_subsets_stay_apart_whatever_their_names(log):
    names = ["age<30", "age>30", "age=30", "age_30", "age?30", "x" * 300, "x" * 301]
    (run,) = log("mine", a={f"accuracy.{name}": value for value, name in enumerate(names)})
    assert sorted(run.data.metrics.values()) == list(range(len(names)))
    assert run.data.metrics["accuracy.age_30"] == 3


def test_relabelled_data_has_another_digest(project):
    def digest():
        run_here(project)
        return ReportOutcome.load(project / "work" / plan_of(project).report).execution.datasets[0].digest

    write_params(project, methods={"cosine": COSINE})
    before = digest()
    (project / "photos/ann/3.png").rename(project / "photos/bob/4.png")
    assert digest() != before


@pytest.fixture(scope="module")
def published(server, tmp_path_factory):
    """Two executions, of which the second adds a method and is published twice."""
    project = write_photos(
        tmp_path_factory.mktemp("tree") / "photos", ["Ottoline", "bob", "cy", "dee"]
    ).parent
    # A note in the report will name her, for having a copied photo.
    shutil.copy(project / "photos/Ottoline/0.png", project / "photos/Ottoline/copy.png")
    variables = {"MLFLOW_TRACKING_URI": server.tracking_uri, "MLFLOW_EXPERIMENT_NAME": "chosen"}
    for methods in ({}, {"cosine": COSINE}, {"cosine": COSINE}):
        write_params(project, methods={"cnr": CNR | {"grid": GRID}} | methods)
        run_here(project)
        report = project / "work" / plan_of(project).report
        with chdir(project), mock.patch.dict(os.environ, variables):
            assert summary.main(report, Path("params.yaml"), Path("reports")) == 0
    return project, runs_in(server, "chosen")


def test_an_execution_holds_its_methods_and_they_their_grid_points(published):
    project, runs = published
    assert [len(level(runs, name)) for name in ("execution", "method", "grid point")] == [2, 3, 5]
    assert len({run.info.run_name for run in runs}) == len(runs)

    def under(parent):
        return [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]

    reported = json.loads((project / "reports/metrics.json").read_text())["mine"]["one-photo"]["gallery_1"]
    methods = {run.data.params["method"]: run for run in under(level(runs, "execution")[0])}
    assert methods.keys() == reported.keys()
    for name, method in methods.items():
        figures, rows = method.data.metrics, [row for row in results(project) if row["method"] == name]
        assert figures["accuracy_low"] < figures["headline_accuracy"] == reported[name]["accuracy"]
        points = under(method)
        assert sorted(run.data.metrics["ms_total"] for run in points) == sorted(
            float(r["ms_total"]) for r in rows
        )
        assert {run.data.tags["fewface.optimistic"] for run in points} == {"true"}
    assert {run.data.params["grid.log10.ridge"] for run in under(methods["cnr"])} == {"-3.0", "0.0"}
    for run in runs:
        assert (run.info.status, run.inputs.dataset_inputs[0].dataset.name) == ("FINISHED", "mine")
        assert run.data.tags["mlflow.note.content"]
        assert run.info.end_time > run.info.start_time


def test_artifacts_hold_the_report_and_nothing_private(published, server):
    project, runs = published

    def artifacts(run):
        root = Path(server.download_artifacts(run.info.run_id, ""))
        return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}

    kept = artifacts(level(runs, "execution")[0])
    assert kept.pop("params.yaml") == (project / "params.yaml").read_bytes()
    public = json.loads((project / "reports/.fewface.json").read_text())["files"]
    assert kept == {n: (project / "reports" / n).read_bytes() for n in public if not n.startswith("private/")}
    cnr = next(run for run in level(runs, "method") if run.data.params["method"] == "cnr")
    assert ["heatmap-cnr" in name for name in artifacts(cnr)] == [True]
    assert "Ottoline" in (project / "reports/private/faces.html").read_text()
    assert b"Ottoline" not in b"".join([*kept.values(), str(runs).encode()])


def test_the_manuals_filters_follow_a_changed_grid_and_its_return(project, server, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs/mlflow.md").read_text(encoding="utf-8")
    filters = [line for line in manual.splitlines() if line.startswith("tags.")]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.tracking_uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "filters")
    monkeypatch.chdir(project)

    def run_and_check(ridges):
        """Run CNR at these values, check what each filter finds, and return the selected value."""
        write_params(project, methods={"cnr": CNR | {"grid": {"ridge": ridges}}, "cosine": COSINE})
        run_here(project)
        summary.main(project / "work" / plan_of(project).report, Path("params.yaml"), Path("reports"))
        experiment = server.get_experiment_by_name("filters").experiment_id
        ranking, points, selected = (server.search_runs([experiment], line) for line in filters)
        reported = json.loads(Path("reports/metrics.json").read_text())["mine"]["one-photo"]["gallery_1"]
        assert [run.data.metrics["headline_accuracy"] for run in ranking] == sorted(
            (figures["accuracy"] for figures in reported.values()), reverse=True
        )
        assert sorted(float(run.data.params["ridge"]) for run in points) == ridges
        ridge = YAML().load(Path("reports/selected.yaml"))["methods"]["cnr"]["params"]["ridge"]
        (cnr,) = (run for run in ranking if run.data.params["method"] == "cnr")
        assert cnr.data.params["selected.ridge"] == str(ridge)
        assert sorted(run.data.params.get("ridge", "") for run in selected) == ["", str(ridge)]
        for point in points:
            links = re.findall(r"/runs/(\w+)/artifacts/([^)]+)", point.data.tags["mlflow.note.content"])
            assert [run_id for run_id, _ in links] == [cnr.info.run_id, cnr.data.tags["mlflow.parentRunId"]]
            assert all(Path(server.download_artifacts(*link)).is_file() for link in links)
        return ridge

    first = run_and_check([1, 100, 1000])
    others = [ridge for ridge in (1, 100, 1000) if ridge != first]
    assert run_and_check(others) != first  # A reused grid point becomes the selected one.
    assert run_and_check([1, 100, 1000]) == first
