"""Reading from a split job's output which probes show a face."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.pipeline.steps.shared import arrays


def probe_has_face(split: Path, occlusion_number: int) -> NDArray[np.bool_]:
    """Mark the photos in which a face is found when they are probes, under one of the occlusions."""
    if (split / "has_occluded_face.npy").exists():
        return arrays.load(split, "has_occluded_face")[occlusion_number]
    return arrays.load(split, "has_face")
