from pathlib import Path

import pytest

from fewface.datasets.catalog import list_dataset
from fewface.pipeline.publishing.data_versions import dataset_paths, dvc_files_tracking, unversioned_data_note

from support import sh, write_photos


@pytest.fixture
def listing_of(tmp_path, monkeypatch):
    """Return a function that lists a dataset from a project whose photos lie beside it, in one repository."""
    write_photos(tmp_path / "repository/photos", ["ann", "bob"], each=1)
    (project := tmp_path / "repository/project").mkdir()
    (project / "list.csv").write_text("path,person\n../photos/ann/0.png,ann\n../photos/bob/0.png,bob\n")
    sh(project, "git init -q ..; git add list.csv")
    monkeypatch.chdir(project)
    return lambda source: list_dataset(source, project, tmp_path / "cache")


@pytest.mark.parametrize("source", ["../photos", "list.csv"])
@pytest.mark.parametrize(
    "remedy", ["echo /photos > ../.gitignore", "echo '*.png' > ../.gitignore", "git add ../photos"]
)
def test_photos_that_git_would_take_are_pointed_out_until_the_user_decides(listing_of, source, remedy):
    assert "`dvc add ../photos`" in unversioned_data_note("mine", listing_of(source))
    sh(Path(), remedy)
    assert unversioned_data_note("mine", listing_of(source)) is None


def test_only_the_dvc_files_of_the_data_in_use_are_found(listing_of):
    write_photos(Path("sets/faces"), ["cy", "dee"], each=1)
    outs = {"sets.dvc": "sets", "renamed.dvc": "sets/faces/cy", "other.dvc": "sets/other", "broken.dvc": "["}
    for name, path in outs.items():
        Path(name).write_text(f"outs:\n- path: {path}\n")
    assert dvc_files_tracking(dataset_paths(listing_of("sets/faces"))) == ["renamed.dvc", "sets.dvc"]
