"""Rule `fetch`: store a dataset's listing and, for a built-in dataset, a snapshot of its usable files."""

from dataclasses import replace
from pathlib import Path

from fewface.datasets.listing.records import Listing
from fewface.datasets.snapshot import write_snapshot
from fewface.pipeline.job import Job
from fewface.pipeline.specs import FetchSpec

LISTING_FILE = "listing.json"
SNAPSHOT_FILE = "images.zip"


def run(job: Job[FetchSpec], out: Path) -> None:
    listing = job.spec.listing
    if listing.builtin:
        write_snapshot(listing, out / SNAPSHOT_FILE)
    (out / LISTING_FILE).write_text(replace(listing, location=Path(), notes=()).to_json())


def load_listing(folder: Path) -> Listing:
    """Return the listing in a fetch job's output. Its location is valid only for a built-in dataset."""
    return replace(Listing.from_json((folder / LISTING_FILE).read_text()), location=folder / SNAPSHOT_FILE)
