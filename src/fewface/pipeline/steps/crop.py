"""Decode the photos, and find and crop the faces if asked to."""

from dataclasses import replace
from pathlib import Path

from fewface.datasets.faces import load_faces
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.fetch import fetched


def run(job: Job, out: Path) -> None:
    listing = fetched(job)
    if not listing.builtin:  # users' photos are read where they lie
        listing = replace(listing, location=Path(job.context["location"]))
    cache = job.store.root / job.context["photos"]
    faces = load_faces(listing, job.settings["crop"], cache, colour=job.settings["colour"])
    arrays.save(out, samples=faces.images, found=faces.found, picture=faces.picture)
