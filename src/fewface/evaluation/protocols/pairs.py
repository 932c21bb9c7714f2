"""The verification protocol, which chooses genuine and impostor pairs of photos."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.protocols.base import BaseProtocol
from fewface.evaluation.splits.roles import number_people
from fewface.param_validation import Count, Fraction
from fewface.settings import OneOrMore

MAX_PAIRS = 2_000_000  # A safety limit on `max_pairs`.


class PairProtocol(BaseProtocol):
    """A verification protocol, over all pairs or over those in a file.

    A pair's first photo is enrolled, and its second is the probe. The fields are keys of the params file,
    which docs/verification.md describes.
    """

    pairs: Annotated[str, Field(min_length=1)]
    max_pairs: Annotated[Count, Field(ge=2, le=MAX_PAIRS)] = 100_000
    cohort: Count | None = None
    false_accept_rates: OneOrMore[Annotated[Fraction, Field(gt=0, lt=1)]] | None = None
    tagged: Literal["both", "either"] = "both"

    @model_validator(mode="after")
    def _refuse_max_pairs_for_file(self) -> Self:
        if self.pairs != "all" and self.max_pairs != type(self).model_fields["max_pairs"].default:
            raise ValueError("'max_pairs' is for 'pairs: all'. Every pair of a file is used")
        return self

    @model_validator(mode="after")
    def _refuse_occluded_photos(self) -> Self:
        if self.occludes_photos:
            raise ValueError("'before_detection' is for identification. Pairs are occluded after alignment")
        return self

    def split_settings(self) -> dict[str, Any]:
        """Return the settings that the pairs and their background galleries depend on, other than a file."""
        return self.model_dump(mode="json", include={"max_pairs", "cohort", "only"})

    def choose(
        self, records: tuple[Record, ...], picture: NDArray[np.int64], listed_pairs: Any, seed: int
    ) -> NDArray[np.int64]:
        """Return the pairs as (pairs, 3): the first photo, the second photo, and a listed fold or -1.

        `listed_pairs` are a pair file's rows in the same form. Photos with equal `picture` numbers are
        copies, of which ``pairs: all`` uses one.
        """
        person = number_people(records)[1]
        if self.pairs == "all":
            # Strangers are left out, since two of their photos may show one person.
            is_stranger = np.array([record.stranger for record in records])
            photos = np.flatnonzero(self.usable_photos(records, picture) & ~is_stranger)
            pairs = _sample_pairs(photos, person, self.max_pairs, np.random.default_rng(seed))
        else:
            usable = self.usable_photos(records, np.arange(len(records)))  # A file's pairs may use copies.
            pairs = np.array(listed_pairs, np.int64).reshape(-1, 3)
            pairs = pairs[usable[pairs[:, :2]].all(axis=1)]
        genuine = person[pairs[:, 0]] == person[pairs[:, 1]]
        if genuine.all() or not genuine.any():
            lacking = "two people" if genuine.any() else "two different photos of one person"
            raise InputError(f"no pair shows {lacking}, and verification needs both kinds of pair.")
        return pairs


def _sample_pairs(
    photos: NDArray[np.int64], person: NDArray[np.int64], max_pairs: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Return all pairs of some photos or, beyond `max_pairs`, uniform samples of genuine and impostor pairs.

    The rarer kind makes up as much as half of a sample. With the photos sorted by person, a photo's later
    genuine partners are one contiguous run, and its later impostor partners another.
    """
    photos = photos[np.argsort(person[photos], kind="stable")]
    genuine_starts = np.arange(len(photos)) + 1
    impostor_starts = np.searchsorted(person[photos], person[photos], "right")
    genuine_lengths = impostor_starts - genuine_starts
    impostor_lengths = len(photos) - impostor_starts
    n_genuine = min(int(genuine_lengths.sum()), max(max_pairs // 2, max_pairs - int(impostor_lengths.sum())))
    genuine = _sample_runs(genuine_starts, genuine_lengths, n_genuine, rng)
    impostor = _sample_runs(impostor_starts, impostor_lengths, max_pairs - n_genuine, rng)
    pairs = photos[np.concatenate([genuine, impostor])]
    swapped = rng.random(len(pairs)) < 0.5  # Otherwise the enrolled photos would mostly be people's first.
    pairs[swapped] = pairs[swapped, ::-1]
    return np.column_stack([pairs, np.full(len(pairs), -1)])


def _sample_runs(
    starts: NDArray[np.int64], lengths: NDArray[np.int64], n: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Return up to `n` different pairs (i, j), where j is among the `lengths[i]` positions from `starts[i]`.

    Each pair is computed from its serial number, so those that are not drawn are never listed.
    """
    total = int(lengths.sum())
    numbers = np.arange(total) if total <= n else np.sort(rng.choice(total, n, replace=False))
    ends = lengths.cumsum()
    first = np.searchsorted(ends, numbers, "right")
    second = starts[first] + numbers - (ends - lengths)[first]
    return np.column_stack([first, second])
