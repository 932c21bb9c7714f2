"""Rule `data`: copy the built-in datasets in use to ``data/snapshots/``, where DVC versions them.

The rule runs this module with the manifests of their fetch jobs as arguments.
"""

import filecmp
import shutil
import sys
from pathlib import Path

from fewface.datasets.catalog import BUILTIN_DATASETS, SNAPSHOTS_FOLDER
from fewface.files.atomic import atomic_write, sha256_of
from fewface.files.gitignore import ignore_in_git
from fewface.pipeline.project import Project
from fewface.pipeline.steps.fetch import SNAPSHOT_FILE, load_listing


def export_snapshots(fetch_outputs: list[Path]) -> None:
    """Copy the snapshots from these output folders, and move any other dataset out of DVC's reach."""
    SNAPSHOTS_FOLDER.mkdir(parents=True, exist_ok=True)
    ignore_in_git(SNAPSHOTS_FOLDER.parent, SNAPSHOTS_FOLDER.name)
    in_use = {load_listing(folder).source: folder / SNAPSHOT_FILE for folder in fetch_outputs}
    for name, snapshot in in_use.items():
        _copy_if_changed(snapshot, SNAPSHOTS_FOLDER / f"{name}.zip")
    for name in BUILTIN_DATASETS:
        snapshot = SNAPSHOTS_FOLDER / f"{name}.zip"
        if name not in in_use and snapshot.is_file():
            _move_to_downloads(snapshot, name)


def _move_to_downloads(snapshot: Path, dataset: str) -> None:
    """Move a snapshot to the cache's downloads. It is not deleted, since it may be the user's only copy."""
    target = Project.here().store.sources / "downloads" / dataset
    if target.exists() and not filecmp.cmp(snapshot, target, shallow=False):
        target = target.with_name(f"{dataset}.{sha256_of(snapshot)[:8]}.zip")
    _copy_if_changed(snapshot, target)
    snapshot.unlink()


def _copy_if_changed(source: Path, target: Path) -> None:
    if not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
        with atomic_write(target) as temporary:
            shutil.copyfile(source, temporary)


if __name__ == "__main__":
    export_snapshots([Path(manifest).parent for manifest in sys.argv[1:]])
