"""Decode the photos, and frame their faces. A dataset of vectors has its rows in their place."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewface.datasets.content import read_rows
from fewface.datasets.faces import Faces, load_faces
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Crop
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.fetch import fetched
from fewface.pipeline.steps.finding import detector_of


def run(job: Job[Crop], out: Path) -> None:
    spec, listing = job.spec, fetched(job.path(job.spec.photos))
    if not listing.builtin:  # users' photos are read where they lie
        listing = replace(listing, location=spec.location)
    hashes = np.array([record.sha256 for record in listing.records], "S")
    if spec.view == "rows":
        _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
        why, no_time = "The vectors are used as they are.", np.zeros(len(which))
        faces = Faces(
            read_rows(listing), np.ones(len(which), bool), first[which], "none", why, no_time, no_time
        )
    else:
        root = spec.location if spec.location.is_dir() else spec.location.parent
        with detector_of(
            job, [spec.location, *(root / record.name for record in listing.records)]
        ) as detector:
            faces = load_faces(listing, spec.crop, job.path(spec.cache), spec.view, detector)
        if faces.crop == "detect":
            name = "your own" if spec.trace else spec.detector
            faces = faces._replace(why=f"{faces.why} The detector is {name}.")
    arrays.save(out, hashes=hashes, **faces._asdict())
