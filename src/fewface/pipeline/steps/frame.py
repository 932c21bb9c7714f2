"""Find occluded faces anew, and frame them as face networks expect."""

from pathlib import Path

import numpy as np

from fewface.detectors.detect import find_face
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    frames = [find_face(np.dstack([face] * 3)).colour for face in arrays.load(job.input("faces"))]
    arrays.save(out, samples=np.stack(frames))
