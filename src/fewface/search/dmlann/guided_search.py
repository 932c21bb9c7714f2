"""What D-ML-ANN and DEM share: the distance matrix, the stop rule, and sweeps over that rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fewface.errors import InputError, suggest
from fewface.kernels.jit import frozen, in_threads
from fewface.param_validation import CountOrZero, Fraction, NonNegative, check_params
from fewface.search.base import GallerySearch, SearchResult, detached
from fewface.search.dmlann.kernels import Route, SearchBuffers, walk
from fewface.search.matrix import gallery_distances
from fewface.search.metrics import prepare

_BAND = 256


@dataclass(frozen=True)
class _StopRule:
    threshold: NonNegative | None
    false_accept_rate: Fraction
    max_iter: CountOrZero | None


@lru_cache(typed=True)
def _checked_rule(*values: Any) -> _StopRule:
    rule = _StopRule(*values)
    check_params(rule)
    return rule


class GuidedSearch(GallerySearch):
    """A search that the gallery's distance matrix guides, and that stops at an image nearer than ρ₀."""

    query_params = ("threshold", "false_accept_rate", "max_iter")
    """Parameters that take effect after ``set_params`` with no new ``fit``."""

    threshold: float | None
    false_accept_rate: float
    max_iter: int | None
    route_: Route

    def needs(self) -> dict[str, dict[str, Any]]:
        """Name the inputs that ``fit`` can take ready-made, each with the arguments that make it."""
        return {"distances": {"metric": self.metric}}

    @property
    def threshold_(self) -> float:
        """ρ₀ in force: `threshold`, or else the quantile of the gallery's impostor distances."""
        check_is_fitted(self, "route_")
        return self._stop_rule({})[0]

    @property
    def n_iter_(self) -> int:
        """The most iterations that a search may run: `max_iter`, or the gallery's size if that is less."""
        check_is_fitted(self, "route_")
        return self._stop_rule({})[1]

    def search(self, X: ArrayLike) -> SearchResult:
        """Find a gallery image for each row of `X`: the first one under ρ₀, or else the nearest checked."""
        return self.sweep(X, [{}])[0]

    def sweep(self, X: ArrayLike, settings: Sequence[Mapping[str, Any]]) -> list[SearchResult]:
        """Give what `search` would after ``set_params(**setting)``, for each setting of `query_params`.

        The order of the checks does not depend on the stop rule, so each probe is searched once. A thread
        holds the trace of one probe at a time.
        """
        probes = self._shaped(X)
        cosine = self.metric == "cosine"
        if cosine:
            probes = prepare(probes, "cosine")
        if not settings:
            return []
        thresholds, limits = map(np.array, zip(*map(self._stop_rule, settings), strict=True))
        shape = len(probes), len(settings)
        index, found, counts = (
            np.empty(shape, np.int64),
            np.empty(shape, np.float32),
            np.empty(shape, np.int64),
        )
        run = self._kernel(len(probes))

        def task(rows: slice) -> None:
            scratch = SearchBuffers.for_route(self.route_)
            answers = index[rows], found[rows], counts[rows]
            if not run(
                probes[rows], self.gallery_, cosine, self.route_, scratch, thresholds, limits, *answers
            ):
                prepare(probes, self.metric)  # says what is wrong

        in_threads(task, len(probes), 8 * (probes.shape[1] + len(self.gallery_)))
        return [
            SearchResult(index[:, rule], found[:, rule], counts[:, rule]) for rule in range(len(settings))
        ]

    def _kernel(self, n_probes: int) -> Any:
        return walk

    def _stop_rule(self, setting: Mapping[str, Any]) -> tuple[float, int]:
        """Give ρ₀ and the limit on iterations, with `setting` in place of this estimator's own values."""
        for name in setting:
            if name not in self.query_params:
                raise InputError(f"A sweep cannot vary {name!r}. {suggest(name, self.query_params)}")
        rule = _checked_rule(*[setting.get(name, getattr(self, name)) for name in self.query_params])
        n = len(self.gallery_)
        limit = n if rule.max_iter is None else min(int(rule.max_iter), n)
        if rule.threshold is not None:
            return float(rule.threshold), limit
        below, share = divmod(float(rule.false_accept_rate) * (n - 1), 1)
        low, high = (self.impostor_distances_.item(min(int(below) + step, n - 1)) for step in (0, 1))
        return low + share * (high - low), limit

    def _calibrate(self, X: np.ndarray, distances: np.ndarray | None) -> np.ndarray:
        """Take or compute the matrix, and note each image's distance to the nearest of another person."""
        n = len(self.gallery_)
        matrix = frozen(gallery_distances(X, self.metric) if distances is None else distances)
        if matrix.shape != (n, n) or not (matrix.min() >= 0 and np.isfinite(matrix.max())):
            raise InputError(
                f"distances must be a finite, non-negative {n}x{n} matrix, as gallery_distances(X) gives; "
                f"this one has shape {matrix.shape}."
            )
        people = np.searchsorted(self.classes_, self.labels_)
        nearest = np.zeros(n, np.float32)  # with one person there is no impostor, and ρ₀ = 0 accepts nothing
        if len(self.classes_) > 1:
            for first in range(0, n, _BAND):
                band = slice(first, first + _BAND)
                nearest[band] = matrix[band].min(axis=1, where=people[band, None] != people, initial=np.inf)
        self.impostor_distances_ = np.sort(nearest)
        return matrix if distances is None else detached(matrix, distances)
