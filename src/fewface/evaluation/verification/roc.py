"""The errors of verification at every threshold."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Roc(NamedTuple):
    """A pair is accepted at a score of `threshold` or more. The curve runs from none accepted to all.

    A score of NaN means that a face is missing. Such a genuine pair is never accepted. Such an impostor
    pair is left out, since it would only dilute the false-match rate.

    >>> roc = Roc.of(np.array([4, 3, 2, 1, np.nan]), np.array([True, False, True, False, False]))
    >>> roc.eer, roc.auc, float(roc.tar[roc.at(0.4)])
    (0.5, 0.75, 0.5)
    """

    threshold: NDArray[np.float64]
    fmr: NDArray[np.float64]
    tar: NDArray[np.float64]

    @classmethod
    def of(cls, scores: NDArray[np.floating], genuine: NDArray[np.bool_]) -> Self:
        order = np.argsort(-scores, kind="stable")[: np.sum(~np.isnan(scores))]
        ranked, same = scores[order], genuine[order]
        last = np.r_[ranked[1:] != ranked[:-1], True]  # of equal scores
        fmr, tar = np.cumsum(~same)[last] / np.sum(~same), np.cumsum(same)[last] / genuine.sum()
        return cls(np.r_[np.inf, ranked[last], -np.inf], np.r_[0, fmr, 1], np.r_[0, tar, 1])

    @property
    def fnmr(self) -> NDArray[np.float64]:
        return 1 - self.tar

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.tar, self.fmr))

    @property
    def eer(self) -> float:
        """Where the two error rates cross, on the straight line between the thresholds around that."""
        return self.crossing(0)

    def crossing(self, gap: float) -> float:
        """The false-match rate where it is `gap` above the false-non-match rate."""
        return float(np.interp(gap, self.fmr - self.fnmr, self.fmr))

    @property
    def at_eer(self) -> int:
        """The position at which the two rates are closest."""
        return int(np.abs(self.fmr - self.fnmr)[:-1].argmin())

    def at(self, rate: float) -> int:
        """The last position with a false-match rate of at most `rate`."""
        return int(np.searchsorted(self.fmr[:-1], rate * (1 + 1e-12), "right")) - 1

    def best(self) -> tuple[float, float]:
        """The highest mean of the two kinds' accuracies, and a threshold for it midway between two scores."""
        accuracy = (self.tar + 1 - self.fmr)[:-1] / 2
        position = int(accuracy.round(12).argmax())
        above, below = self.threshold[position : position + 2]
        return float(accuracy[position]), float(above / 2 + below / 2 if position else above)
