"""Fix a dataset's content: its list of photos and, for a built-in set, a copy of the usable files."""

from dataclasses import replace
from pathlib import Path

from fewface.datasets.listing.records import Listing
from fewface.datasets.snapshot import write_snapshot
from fewface.pipeline.job import Job
from fewface.pipeline.specs import FetchSpec

LISTING, SNAPSHOT = "listing.json", "images.zip"


def run(job: Job[FetchSpec], out: Path) -> None:
    listing = job.spec.listing
    if listing.builtin:
        write_snapshot(listing, out / SNAPSHOT)
    (out / LISTING).write_text(replace(listing, location=Path(), notes=()).to_json())


def fetched(folder: Path) -> Listing:
    """The listing that a fetch job wrote."""
    return replace(Listing.from_json((folder / LISTING).read_text()), location=folder / SNAPSHOT)
