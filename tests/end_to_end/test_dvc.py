"""One project's life under DVC, in order."""

import json

import pytest

from support import CNR, accuracies, copy_checkout, sh, steps_run, tracked, write_params


def with_ridge(folder, *values):
    inputs = {"patches": {"symmetric": False, "blends": 0}}
    write_params(
        folder,
        datasets=["orl-sample"],
        inputs=inputs,
        methods={"cnr": CNR | {"grid": {"ridge": list(values)}}},
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = copy_checkout(tmp_path_factory.mktemp("dvc") / "project")
    with_ridge(folder, 0.001)
    sh(
        folder,
        "git init -qb main; dvc remote add -d store ../remote; dvc repro; "
        "git add -A; git commit -qm first; git tag first",
    )
    return folder


def test_a_change_reruns_what_changed_and_shows_in_the_diffs(project):
    assert "Stage 'evaluate' didn't change" in sh(project, "dvc repro")
    first = accuracies(project)
    with_ridge(project, 1)
    output = sh(project, "dvc repro")
    assert "Stage 'data' didn't change" in output
    assert steps_run(output) == ["evaluate", "fingerprint", "report"]
    assert "methods.cnr.grid.ridge" in sh(project, "dvc params diff")
    change = json.loads(sh(project, "dvc metrics diff --json"))["reports/metrics.json"]
    change = change["orl-sample.one-photo.gallery_1.cnr.accuracy"]
    assert [change["old"], change["new"]] == [float(*first.values()), float(*accuracies(project).values())]
    sh(project, "dvc plots diff --out ../plots")
    assert "cmc.png" in (project.parent / "plots/index.html").read_text()

    sh(project, "git commit -qam second; git checkout -q first; dvc checkout")
    assert steps_run(sh(project, "snakemake --cores 2")) == []
    assert accuracies(project) == first
    sh(project, "git checkout -q main; dvc checkout --force")


def test_experiments_share_the_cache_and_queued_ones_run_their_own_source(project):
    output = sh(project, "dvc exp run --temp -n set -S 'methods.cnr.grid.ridge=[0.001,1]'")
    assert "2 results, 0 to compute" in output
    source = project / "src/fewface/imaging/patches.py"
    source.write_text(source.read_text().replace("return rows.reshape(", "return 0 * rows.reshape("))
    sh(project, "dvc exp run --queue -n blind; git checkout -q src; dvc exp run --run-all")
    shown = json.loads(sh(project, "dvc metrics diff HEAD blind --json"))["reports/metrics.json"]
    assert shown["orl-sample.one-photo.gallery_1.cnr.accuracy"]["new"] < 0.05
    keys = [key for key, status, _ in tracked(project / "mlflow.db") if status == "FINISHED"]
    assert len(keys) == len(set(keys)) == len(tracked(project / "mlflow.db"))


def test_the_data_reaches_a_clone_through_a_remote_and_not_through_git(project):
    sh(project, "dvc push; git clone -q . ../clone")
    clone, snapshot = project.parent / "clone", "data/snapshots/orl-sample.zip"
    assert not (clone / snapshot).exists()
    sh(clone, "dvc pull")
    assert (clone / snapshot).read_bytes() == (project / snapshot).read_bytes()
    assert "Stage 'evaluate' didn't change" in sh(clone, "dvc repro")
    sh(clone, "rm -r reports; snakemake --cores 2")
    assert accuracies(clone) == accuracies(project)
