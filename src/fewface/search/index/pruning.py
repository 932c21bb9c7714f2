"""Choosing what a search may skip: nothing, what a number of candidates implies, or what a recall allows.

`scan` defines the terms.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import binom

from fewface.search.index.code_blocks import STEP_LENGTH
from fewface.search.index.gallery_rows import GalleryRows
from fewface.search.index.inverted_lists import EncodedImages
from fewface.search.index.scan import IndexData, Pruning, find_neighbours

# With fewer candidates than this, a search also skips those whose codes are much further than the nearest.
# This and the exponents of `pruning_for_candidates` were chosen on the Essex sets and the synthetic gallery
# of docs/performance.md.
_THOROUGH_CANDIDATES = 32

# Tuning takes this many probes, or more if the recall would allow fewer misses than this among them.
_MIN_PROBES, _MIN_MISSES = 1000, 10
_MAX_HIDDEN_SHARE = 1 / 4  # It hides at most this share of the images or people, to leave a similar gallery.
_MIN_PEOPLE, _MIN_IMAGES_PER_PERSON = 4, 1.5  # With fewer, it does not hide images by their labels.
_CONFIDENCE = 0.95  # The probability that the recall holds for further probes like those of the tuning.
_TINY = 1e-9  # This stands in for a ratio or deviation of 0, as among copies, which would lead to NaN.
_N_LIMITS = 5  # The limits that tuning sets: one for all prefixes, and the four other ratios.


def _infinite_ratios(data: IndexData) -> np.ndarray:
    return np.full(len(data.encoder.axes), np.inf)


def exact_pruning(data: IndexData, k: int) -> Pruning:
    """Return the pruning of an exact search, which starts from the `k` nearest codes of the nearest list."""
    return Pruning(_infinite_ratios(data), list_ratio=0.0, max_candidates=k, is_exact=True)


def pruning_for_candidates(data: IndexData, count: int) -> Pruning:
    """Return the pruning that re-ranks at most `count` candidates, and looks further for more of them."""
    effort = count / _THOROUGH_CANDIDATES
    code_ratio = (1 - effort) ** -2 if effort < 1 else np.inf
    count = min(count, len(data.lists.rows))
    return Pruning(_infinite_ratios(data), code_ratio, list_ratio=effort**0.5, max_candidates=count)


def pruning_for_ratios(data: IndexData, k: int, ratios: list[float] | None) -> Pruning:
    """Return the pruning for a result of `tune_ratios`."""
    if ratios is None:
        return exact_pruning(data, k)
    *prefix_ratios, code_ratio, bound_ratio, int8_ratio, list_ratio = ratios
    return Pruning(np.array(prefix_ratios), code_ratio, bound_ratio, int8_ratio, list_ratio)


def tune_ratios(data: IndexData, labels: np.ndarray, recall: float, random_state: int) -> list[float] | None:
    """Return the ratios of `Pruning`, in its order, with which a search reaches `recall`.

    Gallery images serve as probes twice: hidden from the search one by one, like new photos of enrolled
    people, and hidden with all images of their people, like impostors. The ratios suffice for both. Return
    None if the gallery is too small to show that any ratios do.
    """
    if recall == 1:
        return None
    rng = np.random.default_rng(random_state)
    n_wanted = max(_MIN_PROBES, math.ceil(_MIN_MISSES / (1 - recall)))
    images, ratios = data.lists.to_images(), []
    positions, people = np.arange(len(labels)), np.unique(labels, return_inverse=True)[1]
    # Labels that hardly repeat, or hardly differ, do not show which images are alike. The lists then do.
    has_people = _MIN_PEOPLE <= people.max() + 1 <= len(labels) / _MIN_IMAGES_PER_PERSON
    alike = people if has_people else images.list_ids
    for groups in [positions, alike] if alike.any() else [positions]:
        n_groups = groups.max() + 1
        n_hidden = min(n_wanted, int(_MAX_HIDDEN_SHARE * n_groups))
        is_hidden = np.isin(groups, rng.permutation(n_groups)[:n_hidden])
        probes = np.sort(rng.permutation(positions[is_hidden])[:n_wanted])
        # The limits may cut off this many probes, and still hold with the confidence.
        n_cuts = int(binom.ppf(1 - _CONFIDENCE, len(probes), 1 - recall))
        if n_cuts < _N_LIMITS:
            return None
        ratios.append(_tolerance_limits(*_needed_ratios(data, images, probes, is_hidden), n_cuts))
    return np.max(ratios, axis=0).clip(_TINY).tolist()


def _needed_ratios(
    data: IndexData, images: EncodedImages, probes: np.ndarray, is_hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the least ratios at which each probe surely finds its neighbour: the prefixes', and the rest.

    `probes` are positions in the gallery, and `is_hidden` marks the positions that the search leaves out.
    """
    lists = data.lists
    blocks = lists.blocks.without(np.isin(lists.rows, images.rows[is_hidden]))
    data = data._replace(lists=lists._replace(blocks=blocks))
    rows = GalleryRows(data.fitted, data.added, images.rows)[probes]
    exact, by_code = (
        find_neighbours(rows, data, 1, pruning)
        for pruning in (exact_pruning(data, 1), Pruning(_infinite_ratios(data), max_candidates=1))
    )
    neighbours, nearest_codes = (images.rows.searchsorted(result.index[:, 0]) for result in (exact, by_code))
    codes, encoder, rho = images.codes.view(np.int16), data.encoder, exact.distance[:, 0].astype(float)
    probe_codes = codes[probes].astype(float)
    radii = ((probe_codes - codes[nearest_codes]) ** 2).sum(axis=1) + encoder.slack**2
    prefixes = ((probe_codes - codes[neighbours]) ** 2).cumsum(axis=1)[:, STEP_LENGTH - 1 :: STEP_LENGTH]
    code_ratios = np.maximum(prefixes[:, -1] / radii, 1)
    bound_ratios = prefixes[:, -1] / (encoder.gain * np.sqrt(rho) + encoder.slack) ** 2
    int8_ratios, gaps = np.ones(len(probes)), np.zeros(len(probes))
    if data.int8_rows.rows.size:
        first, second = data.int8_rows.rows[images.rows[[probes, neighbours]]].astype(np.float32)
        proven = (np.linalg.norm(first - second, axis=1) - encoder.int8_slack).clip(0) / encoder.int8_gain
        int8_ratios = np.divide(proven**2, rho, out=np.zeros(len(rho)), where=rho > 0)
    if len(images.centroids):
        centroids = images.centroids.view(np.int16)
        distances = cdist(probe_codes[:, : centroids.shape[1]], centroids)
        gaps = distances[np.arange(len(probes)), images.list_ids[neighbours]] - distances.min(axis=1)
    return prefixes / radii[:, None], np.c_[code_ratios, bound_ratios, int8_ratios, gaps / np.sqrt(radii)]


def _tolerance_limits(prefix_ratios: np.ndarray, other_ratios: np.ndarray, n_cuts: int) -> np.ndarray:
    """Return a limit for each column of both arrays, as Tukey's distribution-free tolerance region.

    The columns take turns to cut off their highest remaining row, whose value becomes their limit. The
    prefixes count as one column: the most standard deviations by which any is above its mean.
    """
    means, deviations = prefix_ratios.mean(axis=0), prefix_ratios.std(axis=0) + _TINY
    rows = np.c_[((prefix_ratios - means) / deviations).max(axis=1), other_ratios]
    limits = np.empty(_N_LIMITS)
    for column in np.arange(n_cuts) % _N_LIMITS:
        limits[column] = rows[:, column].max()
        rows = np.delete(rows, rows[:, column].argmax(), axis=0)
    return np.r_[means + limits[0] * deviations, limits[1:]]
