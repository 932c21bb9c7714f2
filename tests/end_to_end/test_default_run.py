"""The shipped params.yaml, through Snakemake and MLflow themselves."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from support import (
    accuracies,
    browser_page,
    copy_checkout,
    free_port,
    mlflow_server,
    results,
    run_here,
    sh,
    steps_run,
    tracked,
)

# Loaded by every Python process of the run. It refuses and records any look-up of, or connection to, a host.
NO_NETWORK = """
import os, sys

def refuse(event, arguments):
    to_host = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    if to_host or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        with open(os.path.join(os.path.dirname(__file__), "attempts"), "a") as file:
            print(event, arguments, sys.argv, file=file)
        raise OSError("no network")

sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    (folder / "sitecustomize.py").write_text(NO_NETWORK)
    sh(
        folder,
        "python -c 'import socket; socket.create_connection((\"127.0.0.1\", 9))' 2>/dev/null",
        True,
        PYTHONPATH=str(folder),
    )
    (folder / "attempts").unlink()  # That the file exists shows that the guard works.
    return folder


@pytest.fixture(scope="module")
def project(tmp_path_factory, guard):
    folder = copy_checkout(tmp_path_factory.mktemp("default"))
    output = sh(folder, "snakemake --cores 2", PYTHONPATH=str(guard), CI="")
    chain = "fetch crop split virtual features distances clusters evaluate report"
    assert steps_run(output) == sorted(chain.split())
    assert "reports/report.html" in output
    return folder


def test_no_network_connection_is_opened(project, guard):
    assert not (guard / "attempts").exists(), (guard / "attempts").read_text()


def test_the_report_has_every_grid_point_and_plot(project):
    rows = results(project)
    assert len(rows) == 2 * (16 + 4 + 54 + 1)
    assert {(row["gallery_size"], row["n_probes"]) for row in rows} == {("1", "358"), ("5", "198")}
    one = {
        (row["method"], *json.loads(row["params"]).values()): row
        for row in rows
        if row["gallery_size"] == "1"
    }
    assert one["d-ml-ann", 1, 0, 50]["accuracy"] == one["nn",]["accuracy"]
    assert max(float(row["accuracy"]) for key, row in one.items() if key[0] == "cnr") > 0.7
    for plot in ("heatmap-cnr", "accuracy-against-distances", "virtual-samples"):
        assert len(list(project.glob(f"reports/plots/*{plot}.png"))) == 1


def test_one_process_gives_the_same_accuracies(project, tmp_path):
    (tmp_path / "params.yaml").write_bytes((project / "params.yaml").read_bytes())
    run_here(tmp_path)
    assert accuracies(tmp_path) == accuracies(project)


def test_a_rerun_computes_and_logs_nothing(project):
    before = tracked(project / "mlflow.db")
    assert sorted(float(accuracy) for *_, accuracy in before) == sorted(
        map(float, accuracies(project).values())
    )
    (project / "mlflow.db").touch()  # This invalidates the stamp, so MLflow itself is asked.
    assert steps_run(sh(project, "snakemake --cores 1")) == []
    assert tracked(project / "mlflow.db") == before


def test_mlflow_ui_compares_the_runs_and_shows_the_report_after_a_move(project, tmp_path):
    shutil.copy(project / "mlflow.db", tmp_path)
    shutil.copytree(project / "mlartifacts", tmp_path / "mlartifacts")
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        points = database.execute("select run_uuid from params where key = 'grid.log10.locality' limit 16")
        runs = json.dumps([run for (run,) in points])
        (top,) = database.execute("select run_uuid from tags where value = 'execution'").fetchone()
        assert database.execute("select count(*), count(distinct name) from runs").fetchone() == (159, 159)
    with mlflow_server(tmp_path, "ui", free_port()) as address, browser_page() as page:
        page.goto(f'{address}/#/compare-runs?runs={runs}&experiments=["1"]')
        for text in ("Parallel Coordinates Plot", "grid.log10.ridge", "accuracy", "data_digest"):
            page.get_by_text(text).first.wait_for(state="attached")
        page.goto(f"{address}/#/experiments/1/runs/{json.loads(runs)[0]}")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="this method's grid").click()
        opened.value.locator("img[src^='blob:']").first.wait_for()
        opened.value.close()
        page.goto(f"{address}/#/experiments/1/runs/{top}/artifacts/report.html")
        report = page.frame_locator("iframe")
        report.locator("nav").get_by_text("Data and versions").click()
        expect(report.get_by_role("heading", name="Data and versions")).to_be_in_viewport()


def test_an_edit_of_the_source_reruns_its_jobs_and_undoing_it_runs_none(project):
    source, before = project / "src/fewface/search/baselines/brute_force.py", accuracies(project)
    original = source.read_text()
    source.write_text(original.replace("argmin", "argmax"))
    output = sh(project, "snakemake --cores 2")
    assert "2 to compute" in output
    assert {key[4] for key, value in accuracies(project).items() if value != before[key]} == {"nn"}
    source.write_text(original)
    assert steps_run(sh(project, "snakemake --cores 2")) == []
    assert accuracies(project) == before


def test_bad_input_stops_before_any_job_and_a_dry_run_counts_them(project):
    text = (project / "params.yaml").read_text()
    (project / "a: 'b'.yaml").write_text(text.replace("locality: [", "localty: ["))
    output = sh(project, "fewface run \"a: 'b'.yaml\"", fails=True)
    assert "Did you mean 'locality'" in output
    assert steps_run(output) == []
    (project / "more.yaml").write_text(text.replace("threshold: [", "threshold: [0.5, "))
    output = sh(project, "fewface run more.yaml --dry-run")
    assert "36 to compute" in output
    assert re.search(r"evaluate +2\n.*total +5\n", output, re.DOTALL)
    assert not (project / "reports/more").exists()
