"""Rule `distances`: compute each gallery's distance matrix, for D-ML-ANN and DEM."""

from pathlib import Path

from fewface.pipeline.job import Job
from fewface.pipeline.specs import DistancesSpec
from fewface.pipeline.steps.shared.galleries import precompute
from fewface.search.matrix import gallery_distances


def run(job: Job[DistancesSpec], out: Path) -> None:
    precompute(job, out, gallery_distances)
