"""Rule `embed`: compute a costly input's feature vectors for one shard of the faces."""

from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import EmbedSpec
from fewface.pipeline.steps.shared.feature_extraction import extract_features


def run(job: Job[EmbedSpec], out: Path) -> None:
    """Leave each vector in the per-photo cache, where the features job finds it. Nothing goes into `out`."""
    for _ in extract_features(job, range(job.spec.start, job.spec.stop)):
        pass
