"""Rule `join`: concatenate the feature vectors of several inputs, for a fusion."""

from pathlib import Path

import numpy as np

from fewface.pipeline.job import Job
from fewface.pipeline.specs import JoinSpec
from fewface.pipeline.steps.shared import arrays


def run(job: Job[JoinSpec], out: Path) -> None:
    """Save the same arrays as a features job, and `widths`, the number of features in each part."""
    folders = [job.path(part) for part in job.spec.parts]
    shapes = [arrays.load(folder, "rows").shape for folder in folders]
    parts_by_photo = zip(*(arrays.iter_entries(folder, "rows") for folder in folders), strict=True)
    vectors = (np.concatenate(parts, dtype=np.float32) for parts in parts_by_photo)
    arrays.save_streamed(out, "rows", shapes[0][0], vectors)

    def seconds(name: str) -> list[np.ndarray]:
        """Return each part's times. An input that several members share counts once."""
        return [arrays.load(folder, name) for folder in dict.fromkeys(folders)]

    arrays.save(
        out,
        widths=[width for _, width in shapes],
        feature_seconds=np.sum(seconds("feature_seconds"), axis=0),
        # A photo is decoded and searched for faces only once for all its views.
        decoding_seconds=np.max(seconds("decoding_seconds"), axis=0),
        finding_seconds=np.max(seconds("finding_seconds"), axis=0),
    )
