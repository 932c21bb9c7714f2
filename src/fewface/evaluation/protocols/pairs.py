"""Verification: pairs of photos, each of one person or of two."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewface.datasets.listing.records import Record
from fewface.errors import InputError
from fewface.evaluation.protocols.base import Conditions
from fewface.evaluation.splits.roles import number_people
from fewface.param_validation import Count, Fraction
from fewface.settings import Many

MAX_PAIRS = 2_000_000


class Pairs(Conditions):
    """`pairs` is ``all`` or a file. A pair's first photo is enrolled, and its second is the probe."""

    pairs: Annotated[str, Field(min_length=1)]
    max_pairs: Annotated[Count, Field(ge=2, le=MAX_PAIRS)] = 100_000
    cohort: Count | None = None
    false_accept_rates: Many[Annotated[Fraction, Field(gt=0, lt=1)]] | None = None
    tagged: Literal["both", "either"] = "both"

    @model_validator(mode="after")
    def _file_is_whole(self) -> Self:
        if self.pairs != "all" and self.max_pairs != type(self).model_fields["max_pairs"].default:
            raise ValueError("'max_pairs' is for 'pairs: all'. Every pair of a file is used")
        return self

    def split_settings(self) -> dict[str, Any]:
        """Those of the settings that the pairs and their galleries depend on, besides a file's content."""
        return self.model_dump(mode="json", include={"max_pairs", "cohort", "only"})

    def choose(
        self, records: tuple[Record, ...], picture: NDArray[np.int64], listed: Any, seed: int
    ) -> NDArray[np.int64]:
        """Rows of two photos and a fold, which is -1 unless the `listed` pairs of a file give it."""
        person = number_people(records)[1]
        if self.pairs == "all":
            # Two photos of strangers may show one person.
            usable = self.usable(records, picture) & ~np.array([record.stranger for record in records])
            pairs = _all_pairs(np.flatnonzero(usable), person, self.max_pairs, np.random.default_rng(seed))
        else:
            pairs = np.array(listed, np.int64).reshape(-1, 3)
            pairs = pairs[self.usable(records, np.arange(len(records)))[pairs[:, :2]].all(axis=1)]
        genuine = person[pairs[:, 0]] == person[pairs[:, 1]]
        if genuine.all() or not genuine.any():
            lacking = "two people" if genuine.any() else "two different photos of one person"
            raise InputError(f"no pair shows {lacking}, and verification needs both kinds of pair.")
        return pairs


def _all_pairs(
    photos: NDArray[np.int64], person: NDArray[np.int64], most: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """All pairs or a uniform sample of each kind, where the rarer kind has up to half of the places.

    In order of person, a photo's later partners of either kind are one run. So a pair is found from its
    number, without listing the others.
    """
    photos = photos[np.argsort(person[photos], kind="stable")]
    after, others = np.arange(len(photos)) + 1, np.searchsorted(person[photos], person[photos], "right")
    runs = [(after, others - after), (others, len(photos) - others)]
    totals = [int(lengths.sum()) for _, lengths in runs]
    n_genuine = min(totals[0], max(most // 2, most - totals[1]))
    parts = []
    for (starts, lengths), total, n in zip(runs, totals, (n_genuine, most - n_genuine), strict=True):
        numbers = np.arange(total) if total <= n else np.sort(rng.choice(total, n, replace=False))
        ends = lengths.cumsum()
        first = np.searchsorted(ends, numbers, "right")
        second = starts[first] + numbers - (ends - lengths)[first]
        parts.append(np.column_stack([photos[first], photos[second]]))
    pairs = np.concatenate(parts)
    swapped = rng.random(len(pairs)) < 0.5  # or people's first photos would mostly be the enrolled ones
    pairs[swapped] = pairs[swapped, ::-1]
    return np.column_stack([pairs, np.full(len(pairs), -1)])
