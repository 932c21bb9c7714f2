"""The protocol that uses the roles which a dataset lists for its photos."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from fewface.datasets.listing.records import Record
from fewface.evaluation.protocols.base import Protocol
from fewface.evaluation.splits.roles import Role


class ListedProtocol(Protocol):
    """A gallery of the photos whose listed role is "gallery", however many each person has.

    A photo without a role is a probe, and a person without a gallery photo is a stranger.
    """

    gallery: Literal["roles"]

    @model_validator(mode="after")
    def _check_repeats_differ(self) -> Self:
        self.require_different_repeats()
        return self

    def divide(self, photos: list[Record], size: int, rng: np.random.Generator) -> list[Role]:
        roles = [Role.GALLERY if photo.role == "gallery" else Role.PROBE for photo in photos]
        return roles if Role.GALLERY in roles else [Role.STRANGER] * len(photos)

    def duplicate_rank(self, photo: Record) -> int:
        return 0 if photo.role == "gallery" else 1

    @property
    def gallery_sizes(self) -> list[int]:
        return [1]

    def reported_gallery_size(self, size: int, largest: int) -> int:
        return largest
