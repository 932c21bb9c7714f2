"""Decode the photos, and frame their faces. A dataset of vectors has its rows in their place."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewface.datasets.content import read_rows
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CropSpec
from fewface.pipeline.steps.fetch import fetched
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.face_detection import detector_of, files_of
from fewface.recognition.preprocessing.dataset import Crops, Faces


def run(job: Job[CropSpec], out: Path) -> None:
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
        arrays.save(out, images=faces.images)
    else:
        with detector_of(job, files_of(listing)) as detector:
            crops = Crops(
                listing, spec.crop, job.path(spec.cache), [spec.view], detector, fixed_size=spec.fixed_size
            )
            faces = crops.about(spec.view)
            arrays.stream(out, "images", len(hashes), crops.images(spec.view))
        if faces.crop == "detect":
            name = "your own" if spec.trace else spec.detector
            faces = faces._replace(why=f"{faces.why} The detector is {name}.")
    arrays.save(
        out, hashes=hashes, **{name: own for name, own in faces._asdict().items() if name != "images"}
    )
