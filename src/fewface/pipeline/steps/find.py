"""Decode and search one shard of a dataset's photos, and leave each one's crops in the cache."""

from dataclasses import replace
from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import FindSpec
from fewface.pipeline.steps.fetch import SNAPSHOT
from fewface.pipeline.steps.shared.face_detection import detector_of, files_of
from fewface.recognition.preprocessing.photo_cache import PhotoCache


def run(job: Job[FindSpec], out: Path) -> None:
    """Files that cannot be read are left for the crop job, which names all of them at once."""
    spec, shard = job.spec, job.spec.shard
    if shard.builtin:
        shard = replace(shard, location=job.path(spec.photos) / SNAPSHOT)
    with detector_of(job, files_of(shard)) as detector:
        PhotoCache(shard, spec.depth, job.path(spec.cache), detector).facts()
