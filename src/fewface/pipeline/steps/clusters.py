"""Cluster each gallery."""

from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import Clusters
from fewface.pipeline.steps.galleries import precompute
from fewface.search.clusters import cluster_gallery


def run(job: Job[Clusters], out: Path) -> None:
    precompute(job, out, cluster_gallery)
