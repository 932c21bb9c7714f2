"""Rule `virtual`: add mirrored and blended faces to each split's gallery, and compute its feature vectors."""

from pathlib import Path

import numpy as np

from fewface.evaluation.splits.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import VirtualSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.galleries import select_across


def run(job: Job[VirtualSpec], out: Path) -> None:
    """Save each repeat's vectors as ``rows-<repeat>``, and their labels as ``person-<repeat>``."""
    spec = job.spec
    datasets = [
        arrays.load(job.path(output), "images") for output in spec.upstream_outputs("faces", "distractors")
    ]
    roles, person = arrays.load_each(job.path(spec.split), "roles", "person")
    for repeat, in_gallery in enumerate(roles == Role.GALLERY):
        parts = [
            spec.input.gallery_with_virtual_samples(faces, person[photos])
            for faces, photos in select_across(datasets, in_gallery)
        ]
        vectors, labels = map(np.concatenate, zip(*parts, strict=True))
        arrays.save(out, **{f"rows-{repeat}": vectors, f"person-{repeat}": labels})
