"""What a gallery holds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.names import plain_name
from fewface.evaluation.fitted import Fitted
from fewface.evaluation.open_set import DEFAULT_RATE
from fewface.gallery.framing import Framing
from fewface.gallery.identifier import Identifier


class Calibration(NamedTuple):
    threshold: float | None  # None if nobody can be named
    check_score: float  # of a fixed probe, by which a change in the method's code shows
    why: str  # what the threshold rests on, or why there is none and how to mend that
    blind: bool = False  # no evidence could give this method a threshold
    scorer: Any = None  # the method as it was fitted then, if it has a `bare` form


@dataclass(frozen=True)
class Enrolled:
    """`labels` has a person for each of `samples`."""

    identifier: Identifier
    framing: Framing
    labels: list[str]
    samples: NDArray[Any]
    rate: float = DEFAULT_RATE  # the share of strangers that may get a name
    calibration: Calibration | None = None  # None until the next use sets it
    witness: NDArray[np.float32] | None = None  # what a user's feature function made of fixed faces
    partial_weights: bool = False  # the digest of the model may lack files at its end

    @cached_property
    def people(self) -> list[str]:
        return sorted(set(self.labels))

    @cached_property
    def numbers(self) -> NDArray[np.int64]:
        """Each label's position in `people`."""
        return _numbered(self.labels)

    @cached_property
    def individuals(self) -> NDArray[np.int64]:
        """Like `numbers`, but names that look alike share one, since they may be one person."""
        return _numbered([plain_name(label) for label in self.labels])

    @property
    def threshold(self) -> float | None:
        return self.calibration.threshold if self.calibration else None

    @property
    def foreign_code(self) -> list[str]:
        return self.identifier.foreign_code + self.framing.foreign_code

    def only(self, people: set[str]) -> "Enrolled":
        """The gallery as if nobody else had ever been in it. Its threshold is yet to be set."""
        kept = [i for i, label in enumerate(self.labels) if label in people]
        labels = [self.labels[i] for i in kept]
        return replace(self, labels=labels, samples=self.samples[kept], calibration=None)

    def fit(self) -> Fitted:
        if self.calibration and self.calibration.scorer:
            return Fitted([], self.calibration.scorer, np.arange(len(self.people)))
        return self.identifier.fit(self.samples, self.numbers)


def _numbered(labels: list[str]) -> NDArray[np.int64]:
    positions = {person: i for i, person in enumerate(sorted(set(labels)))}
    return np.array([positions[label] for label in labels])
