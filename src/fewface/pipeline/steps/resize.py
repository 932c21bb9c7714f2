"""Bring the faces to the size that an input asks for."""

from pathlib import Path

from fewface.imaging.resize import resize_images
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    arrays.save(out, samples=resize_images(arrays.load(job.input("faces")), tuple(job.settings["size"])))
