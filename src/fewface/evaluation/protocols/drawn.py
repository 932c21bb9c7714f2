"""The protocols that enroll each person's first photos, or random ones."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from fewface.datasets.listing.records import Record
from fewface.evaluation.protocols.base import Protocol
from fewface.evaluation.splits.roles import Role


class DrawnProtocol(Protocol):
    """A gallery of the first photos, random ones, or the first one and random others. The rest are probes.

    With one seed, a larger gallery contains the smaller ones.
    """

    gallery: Literal["first", "random", "first+random"] = "first"

    @model_validator(mode="after")
    def _check_repeats_differ(self) -> Self:
        if self.gallery == "first":
            self.require_different_repeats()
        return self

    def divide(self, photos: list[Record], size: int, rng: np.random.Generator) -> list[Role]:
        n_unshuffled = {"first": len(photos), "first+random": 1, "random": 0}[self.gallery]
        order = np.arange(len(photos))
        rng.shuffle(order[n_unshuffled:])
        return [Role.GALLERY if position < size else Role.PROBE for position in np.argsort(order)]
