"""The probes of a case, with all repeats end to end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.pooling import group_probe_photos
from fewface.evaluation.splits.roles import Role, mark_probes
from fewface.evaluation.stats.cross_validation import folds_by_person


@dataclass(frozen=True)
class Probes:
    """Arrays with an entry for each probe, in the order in which results are stored."""

    repeat: NDArray[np.int64]  # The split that the probe belongs to.
    image: NDArray[np.int64]  # The index in the dataset of its first photo.
    person: NDArray[np.int64]
    stranger: NDArray[np.bool_]  # Whether its person is absent from that split's gallery.
    has_face: NDArray[np.bool_]  # Whether a face was found in any of its photos.
    fold: NDArray[np.int64]  # Its person's cross-validation fold.
    pool: NDArray[np.int64]  # All its photos, as (probes, pool size).

    @classmethod
    def of(
        cls, roles: NDArray[np.int8], person: NDArray[np.int64], has_face: NDArray[np.bool_], seed: int
    ) -> "Probes":
        """Collect the probes of `roles`, which is (splits, photos). The other arrays are by photo."""
        repeat, image = np.nonzero(mark_probes(roles))
        stranger = roles[repeat, image] == Role.STRANGER
        fold = folds_by_person(person[image], seed)
        pool = np.concatenate([group_probe_photos(role, person) for role in roles])
        return cls(repeat, image, person[image], stranger, has_face[pool].any(axis=1), fold, pool)

    @property
    def mated(self) -> NDArray[np.bool_]:
        """Mark the probes of enrolled people."""
        return ~self.stranger

    @property
    def stranger_with_face(self) -> NDArray[np.bool_]:
        """Mark the strangers' probes that could be accepted. Those without a face would dilute the FPIR."""
        return self.stranger & self.has_face
