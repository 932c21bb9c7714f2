"""Find occluded faces anew, and frame them as face networks expect."""

from pathlib import Path

import numpy as np

from fewface.detectors.framing import frame
from fewface.detectors.haar import detect
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    frames = [frame(np.dstack([face] * 3), "none", detect).colour for face in arrays.load(job.input("faces"))]
    arrays.save(out, samples=np.stack(frames))
