"""The compiled search of `ChiSquareIndex`: rank the gallery by its codes, and measure only what could win."""

from typing import NamedTuple

import numpy as np

from fewface.kernels.jit import inner, kernel
from fewface.kernels.simd import LANES, least, load, minimum, prefetch, splat, square_gaps, store, total
from fewface.search.index.codes import FAR, GROUP, PANEL, Coder, Workspace, code_group, code_radius, multiply
from fewface.search.index.int8_quantization import NarrowProbe, NarrowRows, fill_probe, is_beyond
from fewface.search.index.inverted_lists import CodeBook, Heads
from fewface.search.kernels import chi2_within, cosine_distance

_LEAST_BAND = 4096
_ROW = 2**32  # an entry is (squared code distance) * _ROW + (gallery row)
_LISTS_EACH = 4  # the lists that are considered, for each candidate
_THOROUGH = 32  # candidates from which only what cannot win is passed over


class Stored(NamedTuple):
    """All that is searched. The gallery's rows are those `fitted` and then those `added`."""

    fitted: np.ndarray
    added: np.ndarray
    narrow: NarrowRows
    coder: Coder
    book: CodeBook


class ScanBuffers(NamedTuple):
    """One thread's working memory. The first pass is over all images, or else over the lists' centres."""

    coding: Workspace
    first: np.ndarray  # for each probe of a group, the squared distances of the first pass
    lows: np.ndarray  # the least of one probe's in each panel
    within: np.ndarray  # the same two for one list
    lows_within: np.ndarray
    entries: np.ndarray  # the shortlist, then room for all images that are ranked together
    narrow: NarrowProbe

    @classmethod
    def of(cls, n_probes: int, n_listed: int, by_lists: bool, stored: Stored) -> "ScanBuffers":
        coding, book = Workspace.for_rows(n_probes, stored.coder), stored.book
        n, longest = (len(book.centre_heads.norms), book.longest) if by_lists else (len(book.rows), 0)
        return cls(
            coding,
            np.empty((len(coding.codes), n), np.int32),
            np.empty(n // PANEL, np.int32),
            np.empty((1, longest), np.int32),
            np.empty(longest // PANEL, np.int32),
            np.empty(n_listed + (longest or n) + 1, np.int64),
            NarrowProbe.room_for(stored.narrow),
        )


@inner
def _to_distances(code: np.ndarray, heads: Heads, start: int, products: np.ndarray, lows: np.ndarray) -> int:
    """Turn the products with the heads from `start` on into squared distances, and note each panel's least.

    Give the least of all.
    """
    own = splat(np.int32(0))
    for k in range(0, heads.panels.shape[1], LANES):
        own = own + square_gaps(load(code, k), splat(np.int32(0)))
    own = splat(total(own))
    lowest = FAR
    for panel in range(len(lows)):
        i, j = panel * PANEL, panel * PANEL + LANES
        first = own + load(heads.norms, start + i) - load(products, i) - load(products, i)
        second = own + load(heads.norms, start + j) - load(products, j) - load(products, j)
        store(products, i, first)
        store(products, j, second)
        lows[panel] = least(minimum(first, second))
        lowest = lows[panel] if lows[panel] < lowest else lowest
    return lowest


@inner
def _apart(a: np.ndarray, b: np.ndarray, first: int) -> int:
    """The squared distance of two codes, from a pair on."""
    sums = splat(np.int32(0))
    for k in range(first, len(a), LANES):
        sums = sums + square_gaps(load(a, k), load(b, k))
    return total(sums)


@inner
def _gather(
    code: np.ndarray,
    book: CodeBook,
    start: int,
    heads: np.ndarray,
    lows: np.ndarray,
    above: int,
    up_to: int,
    entries: np.ndarray,
) -> tuple[int, int]:
    """Make an entry for every image whose head's distance lies in a band.

    Give their number, and the least that the rest of a code adds to its head's distance.
    """
    count, least_rest = 0, FAR
    for panel in range(len(lows)):
        if lows[panel] <= up_to:
            for j in range(panel * PANEL, (panel + 1) * PANEL):
                entries[count] = j
                count += (heads[j] > above) & (heads[j] <= up_to)
    # With no branch between them, the reads of these scattered codes overlap.
    for slot in range(count):
        j = entries[slot]
        rest = _apart(code, book.codes[start + j], book.heads.panels.shape[1])
        entries[slot] = (heads[j] + rest) * _ROW + book.rows[start + j]
        least_rest = min(least_rest, rest)
    return count, least_rest


@inner
def _offer(
    code: np.ndarray,
    book: CodeBook,
    start: int,
    heads: np.ndarray,
    lows: np.ndarray,
    shortlist: np.ndarray,
    spare: np.ndarray,
    trust: float,
    least_rest: int,
) -> int:
    """Put those of the images from `start` on that have the nearest codes into the shortlist, in order.

    `heads` holds their products with the code. A head is never further than its whole code, so a band of
    heads is widened until it passes the last one listed. The rest of a code is taken to add a share, `trust`,
    of the least that any has added so far, which is returned.
    """
    above = _to_distances(code, book.heads, start, heads, lows) - 1
    while True:
        radius = shortlist[-1] // _ROW
        radius -= int(trust * least_rest) * (radius < FAR - 1)
        if above >= radius:
            return least_rest
        up_to = min(above + above // 2 + _LEAST_BAND, radius)
        count, rest = _gather(code, book, start, heads, lows, above, up_to, spare)
        least_rest = min(least_rest, rest)
        for entry in spare[:count]:
            if entry < shortlist[-1]:
                slot = len(shortlist) - 1
                while slot > 0 and shortlist[slot - 1] > entry:
                    shortlist[slot] = shortlist[slot - 1]
                    slot -= 1
                shortlist[slot] = entry
        above = up_to


@inner
def _take_least(distances: np.ndarray, lows: np.ndarray) -> tuple[int, int]:
    """Give the place of the least distance and its value, and strike it out."""
    lowest = np.int32(FAR)
    for panel in range(len(lows)):
        lowest = min(lowest, lows[panel])
    panel = 0
    while lows[panel] > lowest:
        panel += 1
    place = first = panel * PANEL
    while distances[place] > lowest:
        place += 1
    distances[place] = FAR
    lows[panel] = least(minimum(load(distances, first), load(distances, first + LANES)))
    return place, int(lowest)


@inner
def _offer_lists(
    i: int, book: CodeBook, share: float, scratch: ScanBuffers, shortlist: np.ndarray, spare: np.ndarray
) -> None:
    """`_offer` the lists with the nearest centres to the probe `i` of a group, and more until it is full.

    All of a list lies beyond the plane midway between its centre and the nearest one. It is passed over if
    that plane is further than a `share` of the shortlist's radius, since few neighbours lie straight across.
    """
    codes, distances = scratch.coding.code_pairs[i:], scratch.first[i]
    _to_distances(codes[0], book.centre_heads, 0, distances, scratch.lows)
    home, nearest, least_rest, trust = 0, 0, FAR, max(0.0, 1 - len(shortlist) / (2 * _THOROUGH))
    for turn in range(len(book.centres)):
        radius = shortlist[-1] // _ROW
        is_full = radius < FAR - 1
        if is_full and turn >= _LISTS_EACH * len(shortlist):
            break
        which, distance = _take_least(distances, scratch.lows)
        if turn == 0:
            home, nearest = which, distance
        between = _apart(book.centres[which], book.centres[home], 0)
        first, last = book.edges[which], book.edges[which + 1]
        if not is_full or float(distance - nearest) ** 2 <= 4 * share * radius * between:
            panels = book.heads.panels[first:last]
            for k in range(0, panels.size, PANEL):
                prefetch(panels, k)
            multiply(codes, 1, panels, scratch.within)
            lows = scratch.lows_within[: last - first]
            least_rest = _offer(
                codes[0], book, first * PANEL, scratch.within[0], lows, shortlist, spare, trust, least_rest
            )


@inner
def _keep(j: int, rho: float, index: np.ndarray, found: np.ndarray) -> bool:
    """Put image j in its place among the nearest so far, and say whether it has one."""
    slot = len(index)
    while slot > 0 and (rho < found[slot - 1] or (rho == found[slot - 1] and j < index[slot - 1])):
        if slot < len(index):
            index[slot], found[slot] = index[slot - 1], found[slot - 1]
        slot -= 1
    if slot < len(index):
        index[slot], found[slot] = j, rho
    return slot < len(index)


@inner
def _measure(
    probe: np.ndarray,
    stored: Stored,
    entries: np.ndarray,
    share: float,
    narrow: NarrowProbe,
    sharper: bool,
    index: np.ndarray,
    found: np.ndarray,
) -> int:
    """Measure the entries that could be among the nearest, and give their number.

    The code of such an image lies within the radius of the k-th distance so far. Only a `share` of the way
    from the code of the last one kept to that radius is searched. If `sharper`, narrow rows rule out more.
    """
    count, limit = 0, float(code_radius(stored.coder, found[-1]))
    fitted, added = stored.fitted, stored.added
    for slot in range(len(entries)):
        j, apart = entries[slot] % _ROW, entries[slot] // _ROW
        if apart > limit:
            continue
        following = entries[min(slot + 1, len(entries) - 1)]
        if sharper and is_beyond(stored.coder, narrow, stored.narrow, j, following % _ROW, found[-1]):
            continue
        row = fitted[j] if j < len(fitted) else added[j - len(fitted)]
        if stored.coder.cosine:
            rho = cosine_distance(probe, row)
        else:
            j_next = following % _ROW
            soon = fitted[j_next] if j_next < len(fitted) else added[j_next - len(fitted)]
            is_due = not sharper and following // _ROW <= limit and count > 0
            rho = chi2_within(probe, row, found[-1], soon if is_due else row[PANEL**2 :])
        count += 1
        if _keep(j, rho, index, found) and found[-1] < np.inf:
            limit = apart + share * (code_radius(stored.coder, found[-1]) - apart)
    return count


@kernel
def scan(
    probes: np.ndarray,
    stored: Stored,
    n_listed: int,
    share: float,
    exact: bool,
    scratch: ScanBuffers,
    index: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Fill each probe's row of `index` and `found`. Returns whether all probes were valid.

    The shortlist is measured, which makes the radius small, and then if `exact` all else within it.
    """
    coder, book, by_lists = stored.coder, stored.book, scratch.within.size > 0
    shortlist, spare = scratch.entries[:n_listed], scratch.entries[n_listed:]
    for start in range(0, len(probes), GROUP):
        group = probes[start : start + GROUP]
        if not code_group(group, coder, scratch.coding):
            return False
        heads = book.centre_heads if by_lists else book.heads
        multiply(scratch.coding.code_pairs, len(group), heads.panels, scratch.first)
        for i in range(len(group)):
            p, code = start + i, scratch.coding.code_pairs[i]
            for slot in range(n_listed):
                shortlist[slot] = (FAR - 1) * _ROW
            if by_lists:
                _offer_lists(i, book, share, scratch, shortlist, spare)
            else:
                _offer(code, book, 0, scratch.first[i], scratch.lows, shortlist, spare, 0.0, FAR)
            for place in range(found.shape[1]):
                found[p, place] = np.inf
            entries, narrow, sharper = shortlist, scratch.narrow, False
            for turn in range(1 + exact):
                if turn:
                    radius, length = code_radius(coder, found[p, -1]), 0
                    count, _ = _gather(code, book, 0, scratch.first[i], scratch.lows, -1, radius, spare)
                    for entry in spare[:count]:
                        spare[length] = entry
                        length += entry > shortlist[-1] and entry // _ROW <= radius
                    entries = spare[:length]
                    sharper = length > 0 and len(narrow.squares) > 0
                    if sharper:
                        fill_probe(scratch.coding.levels[i], coder, narrow)
                counts[p] += _measure(group[i], stored, entries, share, narrow, sharper, index[p], found[p])
    return True


def share_for(n_candidates: int | None) -> float:
    """How much of what could win is searched, which grows with the effort that is asked for."""
    return 1.0 if n_candidates is None else min(1.0, n_candidates / _THOROUGH)
