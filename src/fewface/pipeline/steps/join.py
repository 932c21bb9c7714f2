"""Put the rows of several inputs side by side."""

from pathlib import Path

import numpy as np

from fewface.pipeline.job import Job
from fewface.pipeline.specs import JoinSpec
from fewface.pipeline.steps.shared import arrays


def run(job: Job[JoinSpec], out: Path) -> None:
    def of_each(name: str, parts: list[str]) -> list[np.ndarray]:
        return [arrays.load(job.path(part), name) for part in parts]

    rows, distinct = of_each("rows", job.spec.parts), list(dict.fromkeys(job.spec.parts))
    side_by_side = zip(*(arrays.entries(job.path(part), "rows") for part in job.spec.parts), strict=True)
    arrays.stream(out, "rows", len(rows[0]), (np.concatenate(own, dtype=np.float32) for own in side_by_side))
    arrays.save(
        out,
        widths=[own.shape[1] for own in rows],
        feature_seconds=np.sum(of_each("feature_seconds", distinct), axis=0),
        # One decoding and one search of a photo serve all its views.
        **{name: np.max(of_each(name, distinct), axis=0) for name in ("decoding_seconds", "finding_seconds")},
    )
