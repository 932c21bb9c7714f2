"""Rule `occlude`: hide part of every face behind a synthetic occluder. The result serves only as probes."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.detectors.alignment import detect_and_align
from fewface.detectors.base import Detector
from fewface.imaging.occlusion import occlude
from fewface.pipeline.job import Job
from fewface.pipeline.specs import OccludeSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.face_detection import open_detector


def run(job: Job[OccludeSpec], out: Path) -> None:
    """Save the occluded `images`, and the other arrays of a crop job that a features job reads."""
    spec = job.spec
    grey_faces = job.path(spec.faces)
    finding_seconds = np.array(arrays.load(grey_faces, "finding_seconds"))
    # The occluder is drawn on the grey face, so a view of the aligned head needs that face aligned again.
    must_align = spec.view == "head" or (
        spec.view == "colour" and arrays.load(grey_faces, "crop") == "detect"
    )

    def occluded_images(detector: Detector | None) -> Iterator[np.ndarray]:
        for i, face in enumerate(arrays.iter_entries(grey_faces, "images")):
            rng = np.random.default_rng([spec.seed, i])
            image = occlude(face, spec.kind, spec.fraction, rng, spec.eye_level)
            if spec.view != "grey":
                image = np.dstack([image] * 3)
            if detector:
                start = perf_counter()
                image = detect_and_align(image, "none", detector).colour
                finding_seconds[i] = perf_counter() - start
            yield image

    with open_detector(job) if must_align else nullcontext() as detector:
        arrays.save_streamed(out, "images", len(finding_seconds), occluded_images(detector))
    arrays.save(
        out,
        hashes=arrays.load(grey_faces, "hashes"),
        decoding_seconds=arrays.load(grey_faces, "decoding_seconds"),
        finding_seconds=finding_seconds,
    )
