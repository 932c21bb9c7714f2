"""Loading the gallery of each repeat of a split."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.splits.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import ClustersSpec, DistancesSpec, GalleryJobSpec
from fewface.pipeline.steps.shared import arrays


def load_galleries(job: Job[GalleryJobSpec]) -> Iterator[tuple[NDArray[np.float32], NDArray[np.int64]]]:
    """Yield, for each repeat, the feature vectors and the labels that a method is fitted on."""
    spec = job.spec
    split = job.path(spec.split)
    datasets = [
        arrays.load(job.path(output), "rows") for output in spec.upstream_outputs("features", "distractors")
    ]
    width, distractor_width = datasets[0].shape[1], datasets[-1].shape[1]
    if width != distractor_width:
        raise InputError(
            f"the dataset's feature vectors have {width:,} values, "
            f"and the distractors' have {distractor_width:,}. They must have the same length."
        )
    for repeat, in_gallery in enumerate(arrays.load(split, "roles") == Role.GALLERY):
        if spec.virtual:
            vectors, labels = arrays.load_each(job.path(spec.virtual), f"rows-{repeat}", f"person-{repeat}")
            yield arrays.writable_rows(vectors, slice(None)), labels.copy()
        else:
            parts = [selected for selected, _ in select_across(datasets, in_gallery)]
            vectors = np.concatenate(parts, dtype=np.float32)
            del parts  # They would double the memory that the gallery takes during the fit.
            yield vectors, arrays.load(split, "person")[in_gallery]


def select_across(
    datasets: list[NDArray[Any]], mask: NDArray[np.bool_]
) -> Iterator[tuple[NDArray[Any], NDArray[np.int64]]]:
    """Apply a mask to several arrays as if they were concatenated.

    Yield, for each array in which any are selected, the selected entries and their positions in the mask.
    """
    start = 0
    for entries in datasets:
        indices = np.flatnonzero(mask[start : start + len(entries)])
        if len(indices):
            yield entries[indices], start + indices
        start += len(entries)


def precompute(
    job: Job[DistancesSpec | ClustersSpec], out: Path, function: Callable[..., NDArray[Any]]
) -> None:
    """Call `function` on each repeat's gallery, and save its array under the repeat's number."""
    for repeat, (vectors, _) in enumerate(load_galleries(job)):
        arrays.save(out, **{str(repeat): function(vectors, **job.spec.settings)})
