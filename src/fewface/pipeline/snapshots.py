"""Copying datasets to where DVC versions them: ``python -m fewface.pipeline.snapshots MANIFEST...``."""

import filecmp
import shutil
import sys
from pathlib import Path

from fewface.datasets.catalog import SNAPSHOTS
from fewface.datasets.listing import Listing
from fewface.files import replacing
from fewface.pipeline.steps.fetch import LISTING, SNAPSHOT


def export(fetched: list[Path]) -> None:
    """`fetched` are the output folders of fetch jobs."""
    SNAPSHOTS.mkdir(parents=True, exist_ok=True)
    if not (ignore := SNAPSHOTS.parent / ".gitignore").is_file():
        ignore.write_text(f"/{SNAPSHOTS.name}\n")
    for folder in fetched:
        target = SNAPSHOTS / f"{Listing.from_json((folder / LISTING).read_text()).source}.zip"
        if not (target.is_file() and filecmp.cmp(folder / SNAPSHOT, target, shallow=False)):
            with replacing(target) as temporary:
                shutil.copyfile(folder / SNAPSHOT, temporary)


if __name__ == "__main__":
    export([Path(manifest).parent for manifest in sys.argv[1:]])
