"""Rule `features`: turn every face into a feature vector."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fewface.errors import InputError
from fewface.pipeline.job import Job
from fewface.pipeline.specs import FeaturesSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.feature_extraction import extract_features


def run(job: Job[FeaturesSpec], out: Path) -> None:
    """Save `rows`, of shape (photos, features), and the seconds that each photo has taken at each stage."""
    faces = job.path(job.spec.faces)
    n_photos = len(arrays.load(faces, "hashes"))
    feature_seconds = np.empty(n_photos)

    def vectors() -> Iterator[np.ndarray]:
        lengths = set()
        for i, (vector, seconds) in enumerate(extract_features(job, range(n_photos))):
            feature_seconds[i] = seconds
            lengths.add(len(vector))
            if len(lengths) > 1:
                raise InputError(
                    "all feature vectors must have the same length, "
                    f"and these have from {min(lengths)} to {max(lengths)} values."
                )
            yield vector

    arrays.save_streamed(out, "rows", n_photos, vectors())
    arrays.save(
        out,
        feature_seconds=feature_seconds,
        decoding_seconds=arrays.load(faces, "decoding_seconds"),
        finding_seconds=arrays.load(faces, "finding_seconds"),
    )
