"""The roles that a dataset gives its own photos."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from fewface.datasets.listing.records import Record
from fewface.evaluation.protocols.base import Protocol
from fewface.evaluation.splits.roles import Role


class Listed(Protocol):
    """A photo without a role is a probe, and a person without a gallery photo is a stranger."""

    gallery: Literal["roles"]

    @model_validator(mode="after")
    def _repeats_differ(self) -> Self:
        self.require_different_repeats()
        return self

    def divide(self, photos: list[Record], size: int, rng: np.random.Generator) -> list[Role]:
        roles = [Role.GALLERY if photo.role == "gallery" else Role.PROBE for photo in photos]
        return roles if Role.GALLERY in roles else [Role.STRANGER] * len(photos)

    def precedence(self, photo: Record) -> int:
        return photo.role != "gallery"

    @property
    def sizes(self) -> list[int]:
        return [1]

    def size_shown(self, size: int, most: int) -> int:
        return most
