"""Cut images into normalised patches."""

from pathlib import Path

from fewface.imaging.patches import patch_rows
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    grid, normalize = tuple(job.settings["grid"]), job.settings["normalize"]
    arrays.save(out, samples=patch_rows(arrays.load(job.input("faces")), grid, normalize))
