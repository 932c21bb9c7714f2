"""Precomputing one array for the gallery of each repeat."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.protocols import Role
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def galleries(job: Job) -> Iterator[tuple[NDArray[np.float32], NDArray[np.int64]]]:
    """The rows and labels that an estimator is fitted on, for each repeat."""
    samples = arrays.load(job.input("gallery"))
    if "virtual" in job.inputs:
        person, repeat = (arrays.load(job.input("virtual"), name) for name in ("person", "repeat"))
        chosen = repeat == np.unique(repeat)[:, None]
    else:
        person = arrays.load(job.input("split"), "person")
        chosen = arrays.load(job.input("split"), "roles") == Role.GALLERY
    for gallery in chosen:
        yield arrays.take(samples, gallery), person[gallery]


def precompute(job: Job, out: Path, function: Callable[..., NDArray[Any]]) -> None:
    for repeat, (rows, _) in enumerate(galleries(job)):
        arrays.save(out, **{str(repeat): function(rows, **job.settings)})
