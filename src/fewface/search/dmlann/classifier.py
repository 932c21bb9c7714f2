"""D-ML-ANN: maximum-likelihood approximate nearest neighbour over clusters of the gallery."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fewface.errors import InputError
from fewface.kernels.jit import can_share_a_loop, frozen
from fewface.param_validation import Count, CountOrZero, Flag, Fraction, NonNegative
from fewface.search.clusters import cluster_gallery
from fewface.search.dmlann.guided_search import GuidedSearch
from fewface.search.dmlann.kernels import Route, walk, walk_clusters_in_parallel
from fewface.search.metrics import Metric, pairwise


class DMLANNClassifier(GuidedSearch):
    """Aghazadeh and Amirmazlaghani's distributed maximum-likelihood approximate nearest neighbour.

    The search checks one seed in each cluster. Then, in each iteration, every cluster checks its
    ``⌈largest mean distance of any cluster / its own⌉`` unchecked images μ of least cost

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
        The most iterations after the seeds. None is no limit.
    start : {"centroid", "random"}
        A cluster's seed: its image nearest to the centroid, or one drawn in ``fit``.
    priors : sequence of float or None
        p, one weight for each person in the order of `classes_`. None weighs all alike.
    metric : {"chi2", "cosine"}
        ρ: χ² for histograms, or one minus the cosine for signed features.
    random_state : int
        Seeds K-means and the random start.
    parallel_clusters : bool
        Whether threads share the clusters when a single probe is searched. It can pay in a large gallery on
        idle cores; on busy ones it is far slower, as the threads wait for each other in every iteration.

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
        """Name the inputs that ``fit`` can take ready-made, each with the arguments that make it."""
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
        """Keep the gallery, with the results of `gallery_distances` and `cluster_gallery` where given."""
        rows = self._enroll(X, y)
        prior_cost = self._prior_cost()
        matrix = self._calibrate(rows, distances)
        if clusters is None:
            recipe = self.needs().get("clusters")
            clusters = cluster_gallery(rows, **recipe) if recipe else np.zeros(len(rows), int)
        if np.shape(clusters) != (len(rows),):
            raise InputError(f"clusters must have one entry for each of the {len(rows)} gallery images.")
        self.clusters_ = np.unique(clusters, return_inverse=True)[1]
        members = np.argsort(self.clusters_, kind="stable")
        edges = np.r_[0, np.bincount(self.clusters_).cumsum()]
        seeds = self._seeds(np.split(members, edges[1:-1]))
        self.route_ = Route(matrix, members, edges, seeds, frozen(prior_cost), dem_width=0)
        return self

    def _seeds(self, clusters: list[np.ndarray]) -> np.ndarray:
        if self.start == "random":
            rng = np.random.default_rng(self.random_state)
            return np.array([rng.choice(members) for members in clusters])
        seeds = []
        for members in clusters:
            rows = frozen(self.gallery_[members])
            centroid = frozen(rows.mean(axis=0, keepdims=True))
            seeds.append(members[pairwise(centroid, rows, self.metric).argmin()])
        return np.array(seeds)

    def _prior_cost(self) -> np.ndarray:
        """Give −ln p for each image, less the smallest, which would only cost float32 its precision."""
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

    def _kernel(self, n_probes: int) -> Any:
        """Threads share out the probes where there are several, which needs no waiting."""
        wanted = self.parallel_clusters and n_probes == 1
        return walk_clusters_in_parallel if wanted and can_share_a_loop() else walk
