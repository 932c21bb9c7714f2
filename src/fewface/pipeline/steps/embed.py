"""Compute a costly input's rows for one shard of the faces, and leave each in the cache."""

from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import EmbedSpec
from fewface.pipeline.steps.shared.feature_extraction import timed_rows


def run(job: Job[EmbedSpec], out: Path) -> None:
    for _ in timed_rows(job, range(job.spec.first, job.spec.stop)):
        pass
