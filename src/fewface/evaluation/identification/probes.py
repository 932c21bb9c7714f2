"""The probes of a protocol, all repeats end to end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.pooling import pools_of
from fewface.evaluation.splits.roles import Role, probes_of
from fewface.evaluation.stats.cross_validation import folds_by_person


@dataclass(frozen=True)
class Probes:
    """Parallel arrays, in the order in which results are stored."""

    repeat: NDArray[np.int64]
    image: NDArray[np.int64]
    person: NDArray[np.int64]
    stranger: NDArray[np.bool_]
    found: NDArray[np.bool_]
    fold: NDArray[np.int64]
    pool: NDArray[np.int64]  # a row of each probe's photos, of which `image` is the first

    @classmethod
    def of(
        cls, roles: NDArray[np.int8], person: NDArray[np.int64], found: NDArray[np.bool_], seed: int
    ) -> "Probes":
        """`person` and `found` have an entry for each image of the dataset."""
        repeat, image = np.nonzero(probes_of(roles))
        stranger = roles[repeat, image] == Role.STRANGER
        fold = folds_by_person(person[image], seed)
        pool = np.concatenate([pools_of(role, person) for role in roles])
        return cls(repeat, image, person[image], stranger, found[pool].any(axis=1), fold, pool)

    @property
    def known(self) -> NDArray[np.bool_]:
        return ~self.stranger

    @property
    def impostor(self) -> NDArray[np.bool_]:
        """The strangers who could get a name. Those without a face would only dilute a rate."""
        return self.stranger & self.found
