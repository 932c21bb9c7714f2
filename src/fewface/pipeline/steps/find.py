"""Rule `find`: preprocess one shard of a large dataset's photos."""

from dataclasses import replace
from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import FindSpec
from fewface.pipeline.steps.fetch import SNAPSHOT_FILE
from fewface.pipeline.steps.shared.face_detection import dataset_files, open_detector
from fewface.recognition.preprocessing.occluded_photos import occluding_reader
from fewface.recognition.preprocessing.photo_cache import PhotoCache


def run(job: Job[FindSpec], out: Path) -> None:
    """Leave each photo's crops in the per-photo cache, for the crop job. Nothing goes into `out`.

    An unreadable file is no error here, so that the crop job can name those of all shards at once.
    """
    spec = job.spec
    shard = spec.shard
    if spec.photos:
        shard = replace(shard, location=job.path(spec.photos) / SNAPSHOT_FILE)
    with open_detector(job, untraced=dataset_files(shard)) as detector:
        read = occluding_reader(spec.occlusion, detector)
        PhotoCache(shard, spec.depth, job.path(spec.cache), detector, read=read).preprocess_all()
