"""A case's splits and per-probe predictions as DataFrames, with the names of people and photos."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewface.datasets.listing.records import Record
from fewface.evaluation.identification.case import Sweep
from fewface.evaluation.splits.roles import Role


def splits_frame(records: Sequence[Record], roles: NDArray[np.int8]) -> pd.DataFrame:
    """Return a row for each photo that a split uses. `roles` has the shape (splits, photos)."""
    split, photo = np.nonzero(roles != Role.UNUSED)
    return pd.DataFrame(
        {
            "split": split,
            "photo": np.array([record.name for record in records], object)[photo],
            "person": np.array([record.person for record in records], object)[photo],
            "role": np.array([role.name.lower() for role in Role], object)[roles[split, photo]],
        }
    )


def predictions_frame(
    records: Sequence[Record], person: NDArray[np.int64], sweep: Sweep, point: int
) -> pd.DataFrame:
    """Return a row for each probe at one grid point. `person` has the number of each record's person."""
    probes, result = sweep.probes, sweep.results[point]
    name_of = dict(zip(person.tolist(), (record.person for record in records), strict=True))

    def measured(name: str, dtype: Any, known: NDArray[np.bool_]) -> pd.Series:
        """Return one of the result's arrays, with missing values where it has none or is not `known`."""
        if name not in result:
            return pd.Series([None] * len(known), dtype=dtype)
        return pd.Series(result[name], dtype=dtype).where(known)

    return pd.DataFrame(
        {
            "split": probes.repeat,
            "photo": [records[photo].name for photo in probes.image],
            "person": [name_of[number] for number in probes.person],
            "stranger": probes.stranger,
            "has_face": probes.has_face,
            "predicted": pd.Series([name_of.get(number) for number in result["answer"]]).where(
                probes.has_face
            ),
            "score": measured("confidence", float, probes.has_face),
            "accepted": sweep.accepted[point],
            "correct": sweep.correct[point],
            "rank": measured("rank", "Int64", probes.has_face & probes.mated),
            "n_distances": measured("n_distances", "Int64", probes.has_face),
        }
    )
