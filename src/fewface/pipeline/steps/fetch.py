"""Fix a dataset's content: its list of photos and, for a built-in set, a copy of the usable files."""

from dataclasses import replace
from pathlib import Path

from fewface.datasets.listing import Listing
from fewface.datasets.snapshot import write_snapshot
from fewface.pipeline.job import Job

LISTING, SNAPSHOT = "listing.json", "images.zip"


def run(job: Job, out: Path) -> None:
    listing = Listing.from_json(job.context["listing"])
    if listing.builtin:
        write_snapshot(listing, out / SNAPSHOT)
    (out / LISTING).write_text(portable(listing).to_json())


def portable(listing: Listing) -> Listing:
    """A listing that does not say where the photos lie."""
    return replace(listing, location=Path(), source=listing.source if listing.builtin else "photos")


def fetched(job: Job, name: str = "fetch") -> Listing:
    """The listing that an upstream fetch job wrote."""
    listing = Listing.from_json((job.input(name) / LISTING).read_text())
    return replace(listing, location=job.input(name) / SNAPSHOT)
