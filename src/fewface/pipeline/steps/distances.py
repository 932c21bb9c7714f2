"""Compute each gallery's distance matrix."""

from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.steps.galleries import precompute
from fewface.search.matrix import gallery_distances


def run(job: Job, out: Path) -> None:
    precompute(job, out, gallery_distances)
