"""Cover part of every face with a synthetic occluder. Only probes are taken from the result."""

from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.detectors.framing import frame
from fewface.imaging.occlusion import occlude
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Occlude
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.finding import detector_of


def run(job: Job[Occlude], out: Path) -> None:
    spec, clean = job.spec, job.path(job.spec.faces)
    seconds = np.array(arrays.load(clean, "finding_seconds"))
    images = [
        occlude(face, spec.kind, spec.fraction, np.random.default_rng([spec.seed, i]), spec.eye_level)
        for i, face in enumerate(arrays.load(clean, "images"))
    ]
    if spec.view != "grey":
        images = [np.dstack([face] * 3) for face in images]
    if spec.view == "head" or (spec.view == "colour" and arrays.load(clean, "crop") == "detect"):
        with detector_of(job) as detector:  # the head is framed anew, around the covered face
            for i, face in enumerate(images):
                start = perf_counter()
                images[i] = frame(face, "none", detector).colour
                seconds[i] = perf_counter() - start
    arrays.save(out, images=np.stack(images), finding_seconds=seconds)
    arrays.save(out, **{name: arrays.load(clean, name) for name in ("hashes", "decoding_seconds")})
