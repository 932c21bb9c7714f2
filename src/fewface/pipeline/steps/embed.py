"""Compute a costly input's rows for one shard of the faces, and leave each in the cache."""

from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import Embed
from fewface.pipeline.steps.extracting import timed_rows


def run(job: Job[Embed], out: Path) -> None:
    for _ in timed_rows(job, range(job.spec.first, job.spec.stop)):
        pass
