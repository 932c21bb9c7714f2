"""DEM, the directed enumeration method, which section 2 of the D-ML-ANN paper describes."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewface.kernels.jit import as_read_only
from fewface.param_validation import Count, CountOrZero, Fraction, NonNegative
from fewface.search.dmlann.guided_search import GuidedSearch
from fewface.search.dmlann.kernels import SearchGuide
from fewface.search.metrics import Metric


class DEMClassifier(GuidedSearch):
    """Savchenko's directed enumeration.

    The search starts at a random image. Each iteration takes the nearest image r checked so far, and checks
    the unchecked images μ of least ``|P[μ, r] − ρ(x, r)|``, where P holds the distances between gallery
    images.

    Parameters
    ----------
    n_candidates : int
        Images checked in an iteration.
    threshold, false_accept_rate, max_iter, metric
        As in `DMLANNClassifier`.
    random_state : int
        Draws the first image, once, in ``fit``.

    Examples
    --------
    >>> DEMClassifier().fit([[9, 1], [5, 5], [1, 9]], ["ann", "bob", "cy"]).predict([[1, 8]]).tolist()
    ['cy']
    """

    def __init__(
        self,
        n_candidates: Count = 4,
        threshold: NonNegative | None = None,
        false_accept_rate: Fraction = 0.01,
        max_iter: CountOrZero | None = None,
        metric: Metric = "chi2",
        random_state: CountOrZero = 0,
    ) -> None:
        self.n_candidates = n_candidates
        self.threshold = threshold
        self.false_accept_rate = false_accept_rate
        self.max_iter = max_iter
        self.metric = metric
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, distances: np.ndarray | None = None) -> Self:
        """Store the gallery and compute P, unless `distances` gives the result of `gallery_distances`."""
        P = self._distance_matrix(self._store_gallery(X, y), distances)
        self.impostor_distances_ = self._nearest_impostor_distances(P)
        n = len(P)
        # DEM treats the whole gallery as one cluster, with a random seed and no priors.
        self.guide_ = SearchGuide(
            P,
            members=np.arange(n),
            cluster_starts=np.array([0, n]),
            seeds=np.random.default_rng(self.random_state).integers(n, size=1),
            prior_cost=as_read_only(np.zeros(n)),
            dem_candidates=int(self.n_candidates),
        )
        return self
