"""Users' own files are never harmed, and what they delete leaves no trace."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from fewface.cli import main
from fewface.datasets.catalog import list_dataset
from fewface.errors import InputError
from fewface.pipeline.publishing import snapshots, summary
from fewface.pipeline.publishing.report_folder import copy_report, report_folder_for

from support import (
    CNR,
    SEARCH,
    accuracies,
    plan_of,
    results,
    run_here,
    sh,
    tracked,
    write_params,
    write_photos,
)


def clean(folder, *arguments):
    with chdir(folder):
        result = CliRunner().invoke(main, ["clean", *arguments], catch_exceptions=False)
    return result.output


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def put(tmp_path, tmp_path_factory, monkeypatch):
    """Publish a made-up report for a params file, and return its folder."""
    monkeypatch.chdir(tmp_path)

    def put(params, *more):
        write(tmp_path, {params: ""})
        names = ["results.csv", "report.html", "tables/a.csv", "private/faces.html", *more]
        write(source := tmp_path_factory.mktemp("report"), dict.fromkeys(names, params))
        folder = report_folder_for(tmp_path / params)
        copy_report(source, tmp_path / params, folder)
        return folder.relative_to("reports").as_posix()

    return put


def test_each_params_file_has_a_folder_of_its_own(put, tmp_path):
    names = ["params.yaml", "a/exp.yaml", "b/exp.yaml", "exp.yml", "tables.yaml", "a/params.yaml", "...yaml"]
    folders = [put(name) for name in names]
    assert folders == [".", "exp", "b-exp", "exp-2", "tables-2", "params", "-2"]
    assert [put(name) for name in reversed(names)] == folders[::-1]
    assert [(tmp_path / "reports" / folder / "results.csv").read_text() for folder in folders] == names
    assert (tmp_path / "reports/tables/a.csv").read_text() == "params.yaml"


@pytest.mark.parametrize(
    "name", ["results.csv", "report.html", "metrics.json", "tables", "private/faces.html"]
)
def test_a_report_goes_elsewhere_if_a_file_of_the_users_is_in_its_place(put, tmp_path, monkeypatch, name):
    write(tmp_path / "reports", {name: "mine"})
    assert put("params.yaml") == put("params.yaml") == "params"
    assert (tmp_path / "reports" / name).read_text() == "mine"
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    with pytest.raises(InputError, match="DVC looks for the report"):
        put("params.yaml")


def test_a_report_drops_only_its_own_old_files_and_never_takes_a_new_one_of_the_users(put, tmp_path):
    put("params.yaml", "plots/old.png")
    write(tmp_path / "reports", {"plots/new.png": "mine"})
    put("params.yaml")
    assert [path.name for path in tmp_path.glob("reports/plots/*")] == ["new.png"]
    with pytest.raises(InputError, match=r"new.png is not fewface's"):
        put("params.yaml", "plots/new.png")


def test_git_gets_no_name_database_or_log_and_no_ignore_file_changes(tmp_path):
    write_photos(tmp_path / "photos", ["Ottoline", "Barnaby"])
    write_photos(tmp_path / "photos", ["Zebedee"], each=1, seed=5)
    project = tmp_path / 'Zoë\'s "project"'
    user_files = {
        f"{folder}.gitignore": "*.bak\r\n"
        for folder in ("", "work/", "work/logs/", "work/jobs/", "reports/private/")
    }
    write(project, user_files | {"work/logs/mine.log": "mine"})
    write_params(project, datasets={"mine": {"source": "../photos", "crop": "none"}})
    sh(project, "git init -q; fewface run --dry-run")
    run_here(project)
    report = plan_of(project).report
    with chdir(project):
        summary.main(project / "work" / report, project / "params.yaml", Path("reports"))
    assert len(tracked(project / "mlflow.db")) == 2
    assert {name: (project / name).read_bytes().decode() for name in user_files} == user_files
    staged = set(sh(project, "git add -A; git ls-files").splitlines()) - user_files.keys()
    assert {name for name in staged if not name.startswith("reports/")} == {
        "params.yaml",
        "work/logs/mine.log",
    }
    assert not [name for name in staged if "private" in name or b"Zebedee" in (project / name).read_bytes()]


def traces_of(project, person, hashes):
    files = (path for path in project.rglob("*") if path.is_file() and "photos" not in path.parts[-3:-1:2])
    words = [person.encode(), *(sha256.encode() for sha256 in hashes)]
    return [path for path in files if any(word in bytes(path) + path.read_bytes() for word in words)]


@pytest.mark.parametrize("gone", ["Zebedee", "all but one", "the folder", "the params file too"])
def test_deleting_photos_and_cleaning_leaves_nothing_of_them(tmp_path, gone):
    photos = write_photos(tmp_path / "faces", ["ann", "bob", "Zebedee"])
    shutil.copy(photos / "Zebedee/0.png", photos / "Zebedee/copy.png")  # The private page names copies.
    project, others = tmp_path / "project", write_photos(tmp_path / "others", seed=3)
    write(project, {"params.yaml": "train: {epochs: 3}"})  # It is another tool's.
    datasets = {"a": {"source": str(photos), "crop": "none"}, "b": {"source": str(others), "crop": "none"}}
    write_params(project, "mine.yaml", datasets=datasets)
    run_here(project, "mine.yaml")
    hashes = [
        r.sha256 for r in list_dataset(str(photos), project, tmp_path / "c").records if r.person == "Zebedee"
    ]
    assert {path.relative_to(project).parts[0] for path in traces_of(project, "Zebedee", hashes)} == {
        "work",
        "reports",
    }
    for name in {"Zebedee": ["Zebedee"], "all but one": ["Zebedee", "bob"]}.get(gone, ["."]):
        shutil.rmtree(photos / name)
    if gone == "the params file too":
        (project / "mine.yaml").unlink()
    assert "Removed" in clean(project)
    assert traces_of(project, "Zebedee", hashes) == []
    assert (project / "reports/mine/results.csv").exists()
    crops = [len(np.load(path)) for path in project.glob("work/crop/**/images.npy")]
    assert crops == ([] if gone == "the params file too" else [24])


def test_clean_keeps_what_any_params_file_needs_and_all_else_of_the_users(project):
    write_params(project, "other.yaml", methods={"cnr": CNR | {"grid": {"ridge": [7]}}})
    run_here(project, "other.yaml"), run_here(project)
    (project / "photos/ann/3.png").unlink()
    run_here(project, "other.yaml"), run_here(project)
    user_files = (
        "work/notes.txt",
        "work/report/mine.txt",
        "work/sources/downloads/orl",
        f"work/mine/{'0' * 20}",
    )
    write(project, dict.fromkeys([*user_files, "people.gallery"], "mine"))
    others = {path for path in project.rglob("*") if not path.is_relative_to(project / "work")}
    expected = accuracies(project)
    assert "Would remove" in clean(project, "-n")
    assert len(list(project.glob("work/results/*.npz"))) == 6
    clean(project)
    assert len(list(project.glob("work/results/*.npz"))) == 3
    assert len(list(project.glob("work/photos/*/*/*.npz"))) == 23
    assert all(path.exists() for path in others)
    assert {(project / name).read_text() for name in user_files} == {"mine"}

    text = (project / "other.yaml").read_text()
    write(project, {"other.yaml": "methods: [", "never-run.yaml": "methods: ["})
    assert "Nothing was removed" in clean(project, "never-run.yaml")
    assert "other.yaml cannot run as it is" in clean(project)
    write(project, {"other.yaml": text})
    assert run_here(project) == run_here(project, "other.yaml") == []
    assert accuracies(project) == expected


def test_a_report_follows_results_that_another_file_computed_again(project):
    write_params(project, "other.yaml", report={"title": "Other"})
    run_here(project)
    next(project.glob("work/results/*.npz")).unlink()
    run_here(project, "other.yaml")
    assert run_here(project) == ["report"]
    assert results(project) == results(project, "reports/other")


def test_a_report_drops_the_plots_of_methods_that_are_gone(project):
    write_params(project, methods={"cnr": CNR, "ann": SEARCH})
    run_here(project)
    assert list(project.glob("reports/plots/*distances*"))
    write_params(project)
    run_here(project)
    assert not list(project.glob("reports/plots/*distances*"))
    record = json.loads((project / "reports/provenance.json").read_text())
    assert (record["seed"], record["versions"]["numpy"]) == (0, np.__version__)


def test_a_set_that_left_the_params_leaves_dvcs_folder_and_is_not_lost(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"data/snapshots/ar.zip": "licensed", "data/snapshots/notes.txt": "mine"})
    snapshots.export_snapshots([])
    assert [path.name for path in tmp_path.glob("data/snapshots/*")] == ["notes.txt"]
    assert (tmp_path / "work/sources/downloads/ar").read_text() == "licensed"
