"""Make the rows of each repeat's gallery, with its virtual samples."""

from pathlib import Path

from fewface.evaluation.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Virtual
from fewface.pipeline.steps import arrays


def run(job: Job[Virtual], out: Path) -> None:
    faces, split = arrays.load(job.path(job.spec.faces), "images"), job.path(job.spec.split)
    person = arrays.load(split, "person")
    for repeat, gallery in enumerate(arrays.load(split, "roles") == Role.GALLERY):
        rows, labels = job.spec.input.gallery(faces[gallery], person[gallery])
        arrays.save(out, **{f"rows-{repeat}": rows, f"person-{repeat}": labels})
