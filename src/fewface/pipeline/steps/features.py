"""Turn every face into a row."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fewface.errors import InputError
from fewface.pipeline.job import Job
from fewface.pipeline.specs import FeaturesSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.feature_extraction import timed_rows


def run(job: Job[FeaturesSpec], out: Path) -> None:
    source = job.path(job.spec.faces)
    seconds = np.empty(len(arrays.load(source, "hashes")))

    def rows() -> Iterator[np.ndarray]:
        lengths = set()
        for i, (row, own) in enumerate(timed_rows(job, range(len(seconds)))):
            seconds[i] = own
            lengths.add(len(row))
            if len(lengths) > 1:
                raise InputError(
                    f"rows must have one length, and these have from {min(lengths)} to {max(lengths)} values."
                )
            yield row

    arrays.stream(out, "rows", len(seconds), rows())
    earlier = {name: arrays.load(source, name) for name in ("decoding_seconds", "finding_seconds")}
    arrays.save(out, feature_seconds=seconds, **earlier)
