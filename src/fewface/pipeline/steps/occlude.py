"""Cover part of every face with a synthetic occluder. Only probes are taken from the result."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.detectors.alignment import frame
from fewface.detectors.base import Detector
from fewface.imaging.occlusion import occlude
from fewface.pipeline.job import Job
from fewface.pipeline.specs import OccludeSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.face_detection import detector_of


def run(job: Job[OccludeSpec], out: Path) -> None:
    spec, clean = job.spec, job.path(job.spec.faces)
    seconds = np.array(arrays.load(clean, "finding_seconds"))
    # For a head, the covered face is framed anew.
    reframe = spec.view == "head" or (spec.view == "colour" and arrays.load(clean, "crop") == "detect")

    def covered(detector: Detector | None) -> Iterator[np.ndarray]:
        for i, face in enumerate(arrays.entries(clean, "images")):
            image = occlude(
                face, spec.kind, spec.fraction, np.random.default_rng([spec.seed, i]), spec.eye_level
            )
            if spec.view != "grey":
                image = np.dstack([image] * 3)
            if detector:
                start = perf_counter()
                image = frame(image, "none", detector).colour
                seconds[i] = perf_counter() - start
            yield image

    with detector_of(job) if reframe else nullcontext() as detector:
        arrays.stream(out, "images", len(seconds), covered(detector))
    arrays.save(out, finding_seconds=seconds)
    arrays.save(out, **{name: arrays.load(clean, name) for name in ("hashes", "decoding_seconds")})
