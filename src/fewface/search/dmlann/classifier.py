"""D-ML-ANN: maximum-likelihood approximate nearest neighbour over clusters of the gallery."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fewface.errors import InputError
from fewface.kernels.jit import as_read_only, can_run_parallel_kernel
from fewface.param_validation import Count, CountOrZero, Flag, Fraction, NonNegative
from fewface.search.clusters import cluster_gallery
from fewface.search.dmlann.guided_search import GuidedSearch
from fewface.search.dmlann.kernels import SearchGuide, search_probes, search_probes_with_parallel_clusters
from fewface.search.metrics import Metric, distances_between


class DMLANNClassifier(GuidedSearch):
    """Aghazadeh and Amirmazlaghani's distributed maximum-likelihood approximate nearest neighbour.

    To *check* a gallery image is to compute its distance to the probe x. The search checks one seed in each
    cluster. Then, in each iteration, every cluster checks its
    ``⌈largest mean distance of any cluster / its mean distance⌉`` unchecked images μ of least cost

        ``Σ_r (ρ(x, r) − P[μ, r])² / P[μ, r] − ln p_μ``,

    where r runs over all images checked so far and P holds the distances between gallery images.
    ``n_clusters=1, start="random"`` is Savchenko's ML-ANN.

    Parameters
    ----------
    n_clusters : int
        K, the number of K-means clusters.
    threshold : float or None
        ρ₀: the search stops at the first image nearer than this. None calibrates it on the gallery.
    false_accept_rate : float
        The quantile, of each gallery image's distance to the nearest other person, that calibrates ρ₀.
    max_iter : int or None
        The iteration limit, not counting the seeds. None means no limit.
    start : {"centroid", "random"}
        A cluster's seed: its image nearest to the centroid, or one drawn in ``fit``.
    priors : sequence of float or None
        p, one weight for each person in the order of `classes_`. None weighs all alike.
    metric : {"chi2", "cosine"}
        ρ: χ² for histograms, or one minus the cosine for signed features.
    random_state : int
        Seeds K-means and the random start.
    parallel_clusters : bool
        Whether threads share the clusters when a single probe is searched. It can be faster in a large
        gallery on idle cores. On busy ones it is far slower, as the threads meet in every iteration.

    Examples
    --------
    >>> gallery, people = [[9, 1], [8, 1], [1, 9], [1, 8]], ["ann", "ann", "bob", "bob"]
    >>> model = DMLANNClassifier(n_clusters=2).fit(gallery, people)
    >>> model.predict([[2, 7]]).tolist()
    ['bob']
    >>> model.set_params(threshold=0).search([[2, 7]]).n_distances
    array([4])
    """

    def __init__(
        self,
        n_clusters: Count = 3,
        threshold: NonNegative | None = None,
        false_accept_rate: Fraction = 0.01,
        max_iter: CountOrZero | None = None,
        start: Literal["centroid", "random"] = "centroid",
        priors: tuple[NonNegative, ...] | np.ndarray | None = None,
        metric: Metric = "chi2",
        random_state: CountOrZero = 0,
        parallel_clusters: Flag = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.false_accept_rate = false_accept_rate
        self.max_iter = max_iter
        self.start = start
        self.priors = priors
        self.metric = metric
        self.random_state = random_state
        self.parallel_clusters = parallel_clusters

    def needs(self) -> dict[str, dict[str, Any]]:
        """Return the inputs that ``fit`` can take precomputed, each with the arguments that compute it."""
        needs = super().needs()
        if self.n_clusters != 1:
            needs["clusters"] = {"n_clusters": self.n_clusters, "random_state": self.random_state}
            if self.metric == "cosine":
                needs["clusters"]["unit_length"] = True
        return needs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        distances: np.ndarray | None = None,
        clusters: np.ndarray | None = None,
    ) -> Self:
        """Store the gallery, and do the preliminary step of Algorithm 1: compute P and the K clusters.

        `distances` and `clusters` may give the results of `gallery_distances` and `cluster_gallery`, which
        are then not computed again.
        """
        rows = self._store_gallery(X, y)
        prior_cost = self._prior_cost()
        P = self._distance_matrix(rows, distances)
        self.impostor_distances_ = self._nearest_impostor_distances(P)
        if clusters is None:
            kmeans_arguments = self.needs().get("clusters")
            if kmeans_arguments:
                clusters = cluster_gallery(rows, **kmeans_arguments)
            else:  # K = 1.
                clusters = np.zeros(len(rows), int)
        if np.shape(clusters) != (len(rows),):
            raise InputError(f"clusters must have one entry for each of the {len(rows)} gallery images.")
        self.clusters_ = np.unique(clusters, return_inverse=True)[1]
        members = np.argsort(self.clusters_, kind="stable")
        cluster_starts = np.r_[0, np.bincount(self.clusters_).cumsum()]
        seeds = self._choose_seeds(np.split(members, cluster_starts[1:-1]))
        self.guide_ = SearchGuide(
            P, members, cluster_starts, seeds, as_read_only(prior_cost), dem_candidates=0
        )
        return self

    def _choose_seeds(self, clusters: list[np.ndarray]) -> np.ndarray:
        """Return the first image to check in each cluster (eq. 8), given each cluster's gallery rows.

        The paper checks the centroid, which has no label and no row in P, so the nearest image stands in.
        """
        if self.start == "random":
            rng = np.random.default_rng(self.random_state)
            return np.array([rng.choice(members) for members in clusters])
        seeds = []
        for members in clusters:
            rows = as_read_only(self.gallery_[members])
            centroid = as_read_only(rows.mean(axis=0, keepdims=True))
            seeds.append(members[distances_between(centroid, rows, self.metric).argmin()])
        return np.array(seeds)

    def _prior_cost(self) -> np.ndarray:
        """Return the term −ln p_μ of eq. 12 for each gallery image μ.

        The smallest is subtracted from all. That keeps their order, and saves float32's precision.
        """
        if self.priors is None:
            return np.zeros(len(self.labels_))
        priors = np.asarray(self.priors, float)
        if priors.shape != self.classes_.shape or not (priors.min() >= 0 and 0 < priors.max() < np.inf):
            raise InputError(
                f"priors needs a finite weight of at least 0 for each of the {len(self.classes_)} people, in "
                "sorted order, and one of them above 0."
            )
        with np.errstate(divide="ignore"):
            return -np.log(priors / priors.max())[np.searchsorted(self.classes_, self.labels_)]

    def _choose_kernel(self, n_probes: int) -> Any:
        """Return the compiled search, which runs the clusters in parallel only for a single probe.

        Several probes are divided among the threads instead, so that no thread waits for another.
        """
        if self.parallel_clusters and n_probes == 1 and can_run_parallel_kernel():
            return search_probes_with_parallel_clusters
        return search_probes
