"""Rule `clusters`: cluster each gallery, for D-ML-ANN."""

from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import ClustersSpec
from fewface.pipeline.steps.shared.galleries import precompute
from fewface.search.clusters import cluster_gallery


def run(job: Job[ClustersSpec], out: Path) -> None:
    precompute(job, out, cluster_gallery)
