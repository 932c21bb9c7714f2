"""The ROC curve: the error rates of verification at every threshold."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Roc(NamedTuple):
    """An ROC curve, from no pair accepted to all. A pair is accepted at a score of `threshold` or more.

    A score of NaN means that a face is missing. Such a genuine pair is never accepted. Such an impostor
    pair is left out, since it would only dilute the false-match rate.

    >>> roc = Roc.of(np.array([4, 3, 2, 1, np.nan]), np.array([True, False, True, False, False]))
    >>> roc.eer, roc.auc, float(roc.tar[roc.index_at_fmr(0.4)])
    (0.5, 0.75, 0.5)
    """

    threshold: NDArray[np.float64]  # The distinct scores in falling order, between +inf and -inf.
    fmr: NDArray[np.float64]  # The false-match rate, or FAR, at each threshold.
    tar: NDArray[np.float64]  # The true-accept rate at each threshold.

    @classmethod
    def of(cls, scores: NDArray[np.floating], genuine: NDArray[np.bool_]) -> Self:
        """Return the curve of some pairs' scores, where `genuine` marks the pairs of one person."""
        order = np.argsort(-scores, kind="stable")[: np.sum(~np.isnan(scores))]  # NaN sorts last.
        sorted_scores, sorted_genuine = scores[order], genuine[order]
        last_of_tie = np.r_[sorted_scores[1:] != sorted_scores[:-1], True]
        fmr = np.cumsum(~sorted_genuine)[last_of_tie] / np.sum(~sorted_genuine)
        tar = np.cumsum(sorted_genuine)[last_of_tie] / genuine.sum()
        return cls(np.r_[np.inf, sorted_scores[last_of_tie], -np.inf], np.r_[0, fmr, 1], np.r_[0, tar, 1])

    @property
    def fnmr(self) -> NDArray[np.float64]:
        """Return the false-non-match rate at each threshold."""
        return 1 - self.tar

    @property
    def auc(self) -> float:
        """Return the area under the curve."""
        return float(np.trapezoid(self.tar, self.fmr))

    @property
    def eer(self) -> float:
        """Return the rate at which the two error rates cross, interpolated between two thresholds."""
        return self.fmr_at_gap(0)

    def fmr_at_gap(self, gap: float) -> float:
        """Return the false-match rate at the point where it is `gap` above the false-non-match rate."""
        return float(np.interp(gap, self.fmr - self.fnmr, self.fmr))

    @property
    def eer_index(self) -> int:
        """Return the index of the threshold at which the two error rates are closest."""
        return int(np.abs(self.fmr - self.fnmr)[:-1].argmin())

    def index_at_fmr(self, fmr: float) -> int:
        """Return the index of the lowest threshold with a false-match rate of at most `fmr`."""
        return int(np.searchsorted(self.fmr[:-1], fmr * (1 + 1e-12), "right")) - 1

    def best_accuracy_and_threshold(self) -> tuple[float, float]:
        """Return the best mean of the genuine and impostor accuracies, and a threshold that gives it.

        The threshold lies midway between two scores.
        """
        accuracy = (self.tar + 1 - self.fmr)[:-1] / 2
        index = int(accuracy.round(12).argmax())
        above, below = self.threshold[index : index + 2]
        return float(accuracy[index]), float(above / 2 + below / 2 if index else above)
