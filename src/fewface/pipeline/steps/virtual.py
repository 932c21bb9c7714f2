"""Extend each repeat's gallery with symmetric and blended samples."""

from pathlib import Path

import numpy as np

from fewface.evaluation.protocols import Role
from fewface.imaging.virtual import add_virtual_samples
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    faces, person = arrays.load(job.input("faces")), arrays.load(job.input("split"), "person")
    galleries = arrays.load(job.input("split"), "roles") == Role.GALLERY
    samples, labels = zip(
        *(add_virtual_samples(faces[gallery], person[gallery], **job.settings) for gallery in galleries),
        strict=True,
    )
    repeat = np.repeat(np.arange(len(labels)), [len(part) for part in labels])
    arrays.save(out, samples=np.concatenate(samples), person=np.concatenate(labels), repeat=repeat)
