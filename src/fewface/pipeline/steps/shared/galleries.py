"""Reading the gallery of each repeat."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.splits.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import ClustersSpec, DistancesSpec, OnGalleries
from fewface.pipeline.steps.shared import arrays


def galleries(job: Job[OnGalleries]) -> Iterator[tuple[NDArray[np.float32], NDArray[np.int64]]]:
    """The rows and labels that a method is fitted on."""
    spec, split = job.spec, job.path(job.spec.split)
    sets = [arrays.load(job.path(output), "rows") for output in spec.outputs("rows", "distractors")]
    if (ours := sets[0].shape[1]) != (theirs := sets[-1].shape[1]):
        raise InputError(f"the dataset's rows have {ours:,} values, and the distractors' have {theirs:,}.")
    for repeat, gallery in enumerate(arrays.load(split, "roles") == Role.GALLERY):
        if spec.virtual:
            rows, person = (
                arrays.load(job.path(spec.virtual), f"{name}-{repeat}") for name in ("rows", "person")
            )
            yield arrays.take(rows, slice(None)), person.copy()
        else:
            rows = np.concatenate([own for own, _ in across(sets, gallery)], dtype=np.float32)
            yield rows, arrays.load(split, "person")[gallery]


def across(
    sets: list[NDArray[Any]], chosen: NDArray[np.bool_]
) -> Iterator[tuple[NDArray[Any], NDArray[np.int64]]]:
    """The chosen entries of each array that has any, and their positions, counting on through the arrays."""
    start = 0
    for entries in sets:
        if len(own := np.flatnonzero(chosen[start : start + len(entries)])):
            yield entries[own], start + own
        start += len(entries)


def precompute(
    job: Job[DistancesSpec | ClustersSpec], out: Path, function: Callable[..., NDArray[Any]]
) -> None:
    for repeat, (rows, _) in enumerate(galleries(job)):
        arrays.save(out, **{str(repeat): function(rows, **job.spec.settings)})
