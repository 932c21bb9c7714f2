"""Make the rows of each repeat's gallery, with its virtual samples."""

from pathlib import Path

import numpy as np

from fewface.evaluation.splits.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import VirtualSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.galleries import across


def run(job: Job[VirtualSpec], out: Path) -> None:
    spec, split = job.spec, job.path(job.spec.split)
    sets = [arrays.load(job.path(output), "images") for output in spec.outputs("faces", "distractors")]
    person = arrays.load(split, "person")
    for repeat, gallery in enumerate(arrays.load(split, "roles") == Role.GALLERY):
        parts = [spec.input.gallery(faces, person[which]) for faces, which in across(sets, gallery)]
        rows, labels = map(np.concatenate, zip(*parts, strict=True))
        arrays.save(out, **{f"rows-{repeat}": rows, f"person-{repeat}": labels})
