"""The base class of D-ML-ANN and DEM: the distance matrix P, the stop rule, and sweeps over that rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fewface.errors import InputError, suggest
from fewface.kernels.jit import as_read_only, run_in_threads
from fewface.param_validation import CountOrZero, Fraction, NonNegative, check_params
from fewface.search.base import GallerySearch, SearchResult, copy_if_mutable
from fewface.search.dmlann.kernels import SearchBuffers, SearchGuide, search_probes
from fewface.search.matrix import gallery_distances
from fewface.search.metrics import prepare_rows

_ROWS_PER_BLOCK = 256  # P is searched for impostors this many rows at a time, to keep the mask small.


@dataclass(frozen=True)
class _StopRule:
    """The parameters that decide when a search stops, with the type hints that `check_params` enforces."""

    threshold: NonNegative | None
    false_accept_rate: Fraction
    max_iter: CountOrZero | None


@lru_cache(typed=True)
def _checked_stop_rule(*values: Any) -> _StopRule:
    """Return the stop rule with these fields, after checking them. It is cached, as every search needs it."""
    rule = _StopRule(*values)
    check_params(rule)
    return rule


class GuidedSearch(GallerySearch):
    """A search that picks gallery images to check from the matrix P, and stops at one nearer than ρ₀.

    A subclass's ``fit`` sets `guide_` and `impostor_distances_`.
    """

    query_params = ("threshold", "false_accept_rate", "max_iter")
    """Parameters that take effect after ``set_params`` with no new ``fit``."""

    threshold: float | None
    false_accept_rate: float
    max_iter: int | None
    guide_: SearchGuide
    impostor_distances_: np.ndarray

    def needs(self) -> dict[str, dict[str, Any]]:
        """Return the inputs that ``fit`` can take precomputed, each with the arguments that compute it."""
        return {"distances": {"metric": self.metric}}

    @property
    def threshold_(self) -> float:
        """Return the ρ₀ in use: `threshold`, or else a quantile of the gallery's impostor distances."""
        check_is_fitted(self, "guide_")
        return self._resolve_stop_rule({})[0]

    @property
    def n_iter_(self) -> int:
        """Return the iteration limit in use: `max_iter`, or the number of gallery images if that is less."""
        check_is_fitted(self, "guide_")
        return self._resolve_stop_rule({})[1]

    def search(self, X: ArrayLike) -> SearchResult:
        """Find a gallery image for each row of `X`: the first one under ρ₀, or else the nearest checked."""
        return self.sweep(X, [{}])[0]

    def sweep(self, X: ArrayLike, settings: Sequence[Mapping[str, Any]]) -> list[SearchResult]:
        """Return what `search` would after ``set_params(**setting)``, for each setting of `query_params`.

        The order in which images are checked does not depend on the stop rule, so each probe is searched only
        once. Each thread holds the checked images of one probe at a time.
        """
        probes = self._check_probe_shape(X)
        cosine = self.metric == "cosine"
        if cosine:  # For χ², the kernel checks the values itself.
            probes = prepare_rows(probes, "cosine")
        if not settings:
            return []
        rules = [self._resolve_stop_rule(setting) for setting in settings]
        thresholds = np.array([threshold for threshold, _ in rules])
        max_iters = np.array([max_iter for _, max_iter in rules])
        shape = len(probes), len(rules)
        index = np.empty(shape, np.int64)
        distance = np.empty(shape, np.float32)
        n_distances = np.empty(shape, np.int64)
        kernel = self._choose_kernel(len(probes))

        def search_block(block: slice) -> None:
            buffers = SearchBuffers.allocate(self.guide_)
            outputs = index[block], distance[block], n_distances[block]
            is_valid = kernel(
                probes[block], self.gallery_, cosine, self.guide_, buffers, thresholds, max_iters, *outputs
            )
            if not is_valid:
                prepare_rows(probes, self.metric)  # This raises an error that names the problem.

        run_in_threads(search_block, len(probes), 8 * (probes.shape[1] + len(self.gallery_)))
        return [SearchResult(index[:, i], distance[:, i], n_distances[:, i]) for i in range(len(rules))]

    def _choose_kernel(self, n_probes: int) -> Any:
        return search_probes

    def _resolve_stop_rule(self, setting: Mapping[str, Any]) -> tuple[float, int]:
        """Return ρ₀ and the iteration limit. Values in `setting` override the estimator's parameters."""
        for name in setting:
            if name not in self.query_params:
                raise InputError(f"A sweep cannot vary {name!r}. {suggest(name, self.query_params)}")
        rule = _checked_stop_rule(*[setting.get(name, getattr(self, name)) for name in self.query_params])
        n = len(self.gallery_)
        max_iter = n if rule.max_iter is None else min(int(rule.max_iter), n)
        if rule.threshold is not None:
            return float(rule.threshold), max_iter
        # Interpolate the quantile as `np.quantile` does, making use of the distances being sorted.
        rank, fraction = divmod(float(rule.false_accept_rate) * (n - 1), 1)
        low = self.impostor_distances_.item(int(rank))
        high = self.impostor_distances_.item(min(int(rank) + 1, n - 1))
        return low + fraction * (high - low), max_iter

    def _distance_matrix(self, X: np.ndarray, distances: np.ndarray | None) -> np.ndarray:
        """Return P: the caller's `distances`, after checking them, or else the matrix computed from `X`."""
        n = len(self.gallery_)
        P = as_read_only(gallery_distances(X, self.metric) if distances is None else distances)
        if P.shape != (n, n) or not (P.min() >= 0 and np.isfinite(P.max())):
            raise InputError(
                f"distances must be a finite, non-negative {n}x{n} matrix, as gallery_distances(X) gives; "
                f"this one has shape {P.shape}."
            )
        return P if distances is None else copy_if_mutable(P, distances)

    def _nearest_impostor_distances(self, P: np.ndarray) -> np.ndarray:
        """Return each gallery image's distance to the nearest image of another person, in ascending order.

        With only one person they are all 0, which gives ρ₀ = 0, so that no image stops a search.
        """
        people = np.searchsorted(self.classes_, self.labels_)
        nearest = np.zeros(len(P), np.float32)
        if len(self.classes_) > 1:
            for start in range(0, len(P), _ROWS_PER_BLOCK):
                block = slice(start, start + _ROWS_PER_BLOCK)
                is_impostor = people[block, None] != people
                nearest[block] = P[block].min(axis=1, where=is_impostor, initial=np.inf)
        return np.sort(nearest)
