"""Copying datasets to where DVC versions them. Rule `data` runs this module with their manifests."""

import filecmp
import shutil
import sys
from pathlib import Path

from fewface.datasets.catalog import BUILTIN, SNAPSHOTS
from fewface.files.atomic import replacing, sha256_of
from fewface.files.gitignore import ignore
from fewface.pipeline.project import Project
from fewface.pipeline.steps import fetch


def export(fetched: list[Path]) -> None:
    """`fetched` are the output folders of fetch jobs. No other set stays where DVC would push it."""
    SNAPSHOTS.mkdir(parents=True, exist_ok=True)
    ignore(SNAPSHOTS.parent, SNAPSHOTS.name)
    sources = {f"{fetch.fetched(folder).source}.zip": folder / fetch.SNAPSHOT for folder in fetched}
    for name, source in sources.items():
        _copy(source, SNAPSHOTS / name)
    for name in BUILTIN:
        if (snapshot := SNAPSHOTS / f"{name}.zip").name not in sources and snapshot.is_file():
            kept = Project.here().store.sources / "downloads" / name  # it may be the user's only copy
            if kept.exists() and not filecmp.cmp(snapshot, kept, shallow=False):
                kept = kept.with_name(f"{name}.{sha256_of(snapshot)[:8]}.zip")
            _copy(snapshot, kept)
            snapshot.unlink()


def _copy(source: Path, target: Path) -> None:
    if not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
        with replacing(target) as temporary:
            shutil.copyfile(source, temporary)


if __name__ == "__main__":
    export([Path(manifest).parent for manifest in sys.argv[1:]])
