"""The distribution of a reference matcher's impostor scores, from which its thresholds are read.

The distributions in `known/` are written by ``python -m benchmarks.impostor_scores``.
"""

import json
import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

DISTRIBUTIONS_FOLDER = Path(__file__).with_name("known")


class ImpostorDistribution(NamedTuple):
    """Quantiles of the scores between different people. The fields are the keys of the JSON files."""

    weights: str  # The digest of the files of the face model that gives these scores.
    source: str  # The photos on which they were measured.
    tails: Sequence[float]  # False-accept rates, in falling order.
    levels: Sequence[float]  # The share `tails[i]` of impostor pairs score above `levels[i]`.

    def score_at_far(self, far: float) -> float:
        """Return the score that the share `far` of impostor pairs exceed, interpolated in its logarithm."""

        def interpolate(share: float) -> float:
            return float(np.interp(-math.log(share), -np.log(self.tails), self.levels))

        return _extrapolate(interpolate, far, self.tails[-1])


@cache
def load_distribution(weights: str) -> ImpostorDistribution | None:
    """Return the distribution that ships for the model with this digest, or None if there is none."""
    for file in sorted(DISTRIBUTIONS_FOLDER.glob("*.json")):
        distribution = ImpostorDistribution(**json.loads(file.read_bytes()))
        if distribution.weights == weights:
            return distribution
    return None


def _extrapolate(score_at: Callable[[float], float], far: float, lowest_far: float) -> float:
    """Return the score at a false-accept rate, where `score_at` is measured only down to `lowest_far`.

    Below that, each tenfold fall of the rate raises the score by as much as the last measured one did.

    >>> _extrapolate(lambda far: 1 - far, 0.001, 0.01)
    1.08
    """
    if far >= lowest_far:
        return score_at(far)
    rise_per_decade = score_at(lowest_far) - score_at(10 * lowest_far)
    return score_at(lowest_far) + rise_per_decade * math.log10(lowest_far / far)
