from contextlib import chdir

import pytest

from fewface.pipeline.outcome import Outcome, Run
from fewface.pipeline.project import Project
from fewface.pipeline.tracking import mirror

from support import plan_of, run_here, write_params


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{tmp_path_factory.mktemp('server')}/shared.db")


@pytest.fixture
def log(server, tmp_path, monkeypatch, request):
    """Mirror runs from one of several projects, and give all that the experiment then has."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.tracking_uri)

    def log(project, **runs):
        (tmp_path / project).mkdir(exist_ok=True)
        with chdir(tmp_path / project):
            logged = [Run(key, key, {}, metrics, {}) for key, metrics in runs.items()]
            mirror(logged, request.node.name, Project.here())
        experiment = server.get_experiment_by_name(request.node.name).experiment_id
        return server.search_runs([experiment], order_by=["attributes.start_time"])

    return log


def test_a_recomputed_result_shows_its_new_times_and_leaves_a_colleagues_alone(log):
    log("mine", a={"ms": 5})
    assert [run.data.metrics for run in log("mine", a={"ms": 2})] == [{"ms": 2}]
    assert len(log("moved", a={"ms": 2})) == 1
    assert [run.data.metrics for run in log("theirs", a={"ms": 9})] == [{"ms": 2}, {"ms": 9}]


def test_only_a_projects_own_unfinished_runs_are_deleted(log, server):
    log("mine", a={})
    for run in log("theirs", b={}):
        server.update_run(run.info.run_id, "RUNNING")
    assert {run.info.run_name: run.info.status for run in log("mine", c={})} == {
        "b": "RUNNING",
        "c": "FINISHED",
    }


def test_subsets_stay_apart_whatever_their_names(log):
    names = ["age<30", "age>30", "age=30", "age_30", "age?30", "x" * 300, "x" * 301]
    (run,) = log("mine", a={f"accuracy.{name}": value for value, name in enumerate(names)})
    assert sorted(run.data.metrics.values()) == list(range(len(names)))
    assert run.data.metrics["accuracy.age_30"] == 3


def test_relabelled_data_has_another_digest(project):
    def digest():
        run_here(project)
        return Outcome.load(project / "work" / plan_of(project).report).runs[0].tags["data_digest"]

    write_params(project, methods={"cosine": {"estimator": "fewface.CosineClassifier"}})
    before = digest()
    (project / "photos/ann/3.png").rename(project / "photos/bob/4.png")
    assert digest() != before
