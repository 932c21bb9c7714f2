"""Cover part of every face with a synthetic occluder. Only probes are taken from the result."""

from pathlib import Path

import numpy as np

from fewface.imaging.occlusion import occlude
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    seed, cover = job.settings["seed"], job.settings["cover"]
    faces = arrays.load(job.input("faces"))
    covered = [occlude(face, rng=np.random.default_rng([seed, i]), **cover) for i, face in enumerate(faces)]
    arrays.save(out, samples=np.stack(covered))
