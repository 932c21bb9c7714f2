"""One project's life under DVC, in order."""

import json
import zipfile

import pytest

from support import (
    CNR,
    SEARCH,
    accuracies,
    copy_checkout,
    sh,
    steps_run,
    tracked,
    write_code,
    write_params,
    write_photos,
)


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
    assert steps_run(output) == ["archive", "evaluate", "fingerprint", "report"]
    assert "methods.cnr.grid.ridge" in sh(project, "dvc params diff")
    change = json.loads(sh(project, "dvc metrics diff --json"))["reports/metrics.json"]
    change = change["orl-sample.one-photo.gallery_1.cnr.accuracy"]
    assert [change["old"], change["new"]] == [float(*first.values()), float(*accuracies(project).values())]
    assert "orl-sample.one-photo.gallery_1.cnr.ms_total" in sh(project, "dvc metrics diff")
    plots = json.loads(sh(project, "dvc plots diff --json"))["data"]
    for name, x in ("cmc", "rank"), ("hyperparameters", "value"):
        points = plots[f"reports/curves/{name}.csv"][0]["content"]["data"]["values"]
        assert {point["rev"] for point in points} == {"HEAD", "workspace"}
        assert len({point[x] for point in points}) > 1
    sh(project, "dvc plots diff")
    assert "dvc_plots" not in sh(project, "git status --short")
    assert "cmc.png" in (project / "dvc_plots/index.html").read_text()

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


PEOPLE = ["Ottoline", "Barnaby", "Zebedee", "Wilhelmina", "Fitzgerald", "Marguerite"]
USER_METHOD = """
    from pathlib import Path
    from sklearn.neighbors import KNeighborsClassifier

    class Mine(KNeighborsClassifier):
        def fit(self, X, y):
            self.n_neighbors = int((Path(__file__).resolve().parent / "k.txt").read_text())
            return super().fit(X, y)
"""


def report_files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("reports/**/*.*")}


def remote_content(folder):
    """Return the bytes of all files in a DVC remote, and of the members of its archives."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    archives = [zipfile.ZipFile(path) for path in files if zipfile.is_zipfile(path)]
    return b"".join(
        [*(path.read_bytes() for path in files), *(z.read(n) for z in archives for n in z.namelist())]
    )


@pytest.fixture(scope="module")
def with_photos(tmp_path_factory):
    """Return a project from `fewface init` whose photos DVC tracks, with a method of the user's."""
    folder = write_photos(tmp_path_factory.mktemp("dvc") / "project/photos", PEOPLE).parent
    sh(folder, "fewface init; dvc remote add -d store ../remote; dvc add photos; echo 1 > k.txt")
    write_code(folder, mine=USER_METHOD)
    write_params(folder, methods={"cnr": CNR, "search": SEARCH, "mine": {"estimator": "mine.py:Mine"}})
    output = sh(folder, "dvc repro; git add -A; git commit -qm first; git tag first", FEWFACE_CORES="1")
    assert "Note:" not in output
    assert any(
        "Provided cores: 1" in log.read_text() and "rule evaluate" in log.read_text()
        for log in folder.glob(".snakemake/log/*")
    )
    return folder


def test_a_commit_holds_the_version_of_the_photos_that_gave_its_results(with_photos):
    project, first = with_photos, accuracies(with_photos)
    write_photos(project / "photos", ["Archibald"], seed=3)
    sh(project, "dvc repro; git commit -qam more")
    assert "nfiles: 28" in sh(project, "git show HEAD:photos.dvc")
    assert {key[-1] for key in accuracies(project)} == {"21"}
    assert "search.distances_per_probe" in sh(project, "dvc metrics diff first --all")
    sh(project, "git checkout -q first; dvc checkout")
    assert len(list(project.glob("photos/*/*"))) == 24
    assert accuracies(project) == first
    assert "Stage 'evaluate' didn't change" in sh(project, "dvc repro")


def test_applying_an_experiment_brings_back_its_whole_report(with_photos):
    project, first = with_photos, report_files(with_photos)
    sh(project, "dvc exp run -n pairs -S '+protocols={p: {pairs: all}}'")
    pairs = report_files(project)
    assert (project / "reports/verification.csv").read_text().count("\n") > 1
    sh(project, "git reset -q --hard; dvc checkout --force; dvc repro")
    assert report_files(project) == first
    assert "Stage 'evaluate' didn't change" in sh(project, "dvc exp apply pairs; dvc repro")
    assert report_files(project) == pairs
    sh(project, "git reset -q --hard; dvc checkout --force")


def test_a_colleague_gets_the_report_the_runs_and_the_scores_without_computing_them(with_photos):
    project, clone = with_photos, with_photos.with_name("clone")
    sh(project, "fewface export; dvc push dvc.yaml; git clone -q . ../clone")
    pushed = remote_content(project.with_name("remote")) + sh(project, "git log --all -p").encode()
    for private in (
        *map(str.encode, PEOPLE),
        str(project).encode(),
        (project / "photos/Barnaby/0.png").read_bytes(),
    ):
        assert private not in pushed

    sh(clone, "dvc pull dvc.yaml; fewface log-runs")  # The photos have not been pushed yet.
    public = {path: content for path, content in report_files(project).items() if "private" not in path.parts}
    assert report_files(clone) == public
    assert len(tracked(clone / "mlflow.db")) == 5
    sh(project, "dvc push")
    assert "Stage 'evaluate' didn't change" in sh(clone, "dvc pull; dvc repro")
    sh(clone, "fewface export")
    assert not list(clone.glob("work/evaluate/**/done.json"))
    scores = [
        {path.name: path.read_bytes() for path in folder.glob("scores/*/*.csv")}
        for folder in (project, clone)
    ]
    assert scores[0] == scores[1] != {}
    assert "5 results, 0 to compute" in sh(clone, "snakemake --cores 2")
    assert len(tracked(clone / "mlflow.db")) == 5
    assert "because k.txt has changed" in sh(clone, "echo 2 > k.txt; snakemake -n")


def test_a_study_without_plots_is_a_stage_too(with_photos):
    write_params(with_photos, methods={"search": {"estimator": "fewface.KDTreeClassifier", "input": "hog"}})
    sh(with_photos, "dvc repro; dvc plots show --json")
    assert not list(with_photos.glob("reports/plots/*"))
