"""Reading the gallery of each repeat."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Clusters, Distances, OnGalleries
from fewface.pipeline.steps import arrays


def galleries(job: Job[OnGalleries]) -> Iterator[tuple[NDArray[np.float32], NDArray[np.int64]]]:
    """The rows and labels that a method is fitted on."""
    spec, split = job.spec, job.path(job.spec.split)
    for repeat, gallery in enumerate(arrays.load(split, "roles") == Role.GALLERY):
        if spec.virtual:
            rows, person = (
                arrays.load(job.path(spec.virtual), f"{name}-{repeat}") for name in ("rows", "person")
            )
            yield arrays.take(rows, slice(None)), person.copy()
        else:
            yield (
                arrays.take(arrays.load(job.path(spec.rows), "rows"), gallery),
                arrays.load(split, "person")[gallery],
            )


def precompute(job: Job[Distances | Clusters], out: Path, function: Callable[..., NDArray[Any]]) -> None:
    for repeat, (rows, _) in enumerate(galleries(job)):
        arrays.save(out, **{str(repeat): function(rows, **job.spec.settings)})
