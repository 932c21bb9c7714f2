"""A gallery of each person's first photos, or of random ones."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from fewface.datasets.listing.records import Record
from fewface.evaluation.protocols.base import Protocol
from fewface.evaluation.splits.roles import Role


class Drawn(Protocol):
    """With one seed, a larger gallery contains the smaller ones."""

    gallery: Literal["first", "random", "first+random"] = "first"

    @model_validator(mode="after")
    def _repeats_differ(self) -> Self:
        if self.gallery == "first":
            self.require_different_repeats()
        return self

    def divide(self, photos: list[Record], size: int, rng: np.random.Generator) -> list[Role]:
        order = np.arange(len(photos))
        rng.shuffle(order[{"first": len(photos), "first+random": 1, "random": 0}[self.gallery] :])
        return [Role.GALLERY if place < size else Role.PROBE for place in np.argsort(order)]
