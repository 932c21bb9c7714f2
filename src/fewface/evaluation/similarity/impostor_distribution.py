"""What different people score against each other, as numbers that ship with fewface or come from a cohort."""

import json
import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

KNOWN = Path(__file__).with_name("known")


class KnownScores(NamedTuple):
    """Scores between different people, for the model whose files have the digest `weights`.

    The share `tails[i]` of pairs exceed `levels[i]`.
    """

    weights: str
    source: str
    tails: Sequence[float]
    levels: Sequence[float]

    def level(self, tail: float) -> float:
        """The score that this share of pairs exceed."""

        def between(share: float) -> float:
            return float(np.interp(-math.log(share), -np.log(self.tails), self.levels))

        return extended(between, tail, self.tails[-1])


@cache
def known_for(weights: str) -> KnownScores | None:
    tables = (KnownScores(**json.loads(file.read_bytes())) for file in sorted(KNOWN.glob("*.json")))
    return next((table for table in tables if table.weights == weights), None)


def extended(level: Callable[[float], float], tail: float, last: float) -> float:
    """The score that the share `tail` exceed. Past the share `last`, each tenfold adds what the last did.

    >>> extended(lambda tail: 1 - tail, 0.001, 0.01)
    1.08
    """
    if tail >= last:
        return level(tail)
    return level(last) + (level(last) - level(10 * last)) * math.log10(last / tail)
