"""The compiled search of `ChiSquareIndex`: rank the gallery by its codes, and measure only what could win."""

from typing import NamedTuple

import numpy as np

from fewface.kernels.jit import frozen, inner, kernel
from fewface.kernels.simd import LANES, least, load, minimum, splat, square_gaps, store, total
from fewface.search.codes import GROUP, PANEL, Coder, Workspace, code_group, code_radius, multiply, to_panels
from fewface.search.kernels import chi2_within

_HEAD = 16  # pairs at the start of a code that are compared for every image
_FAR = 2**30  # more than the squared distance of any two codes
_LEAST_BAND = 4096
_ROW = 2**32  # an entry is (squared code distance) * _ROW + (gallery row)


class CodeBook(NamedTuple):
    """The gallery's codes, with their heads laid out for one fast pass."""

    codes: np.ndarray
    heads: np.ndarray
    head_norms: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> "CodeBook":
        head = np.ascontiguousarray(codes[:, :_HEAD])
        numbers = head.view(np.int16)
        norms = np.einsum("ij,ij->i", numbers, numbers, dtype=np.int32)
        norms = np.pad(norms, (0, -len(norms) % PANEL), constant_values=_FAR)
        return cls(frozen(codes, np.int32), to_panels(head), frozen(norms, np.int32))


class Scratch(NamedTuple):
    """One thread's working memory."""

    coding: Workspace
    heads: np.ndarray  # for each probe of a group, the squared distance to every head
    lows: np.ndarray  # the least of one probe's in each panel
    entries: np.ndarray  # the shortlist, then room for all images

    @classmethod
    def of(cls, n_probes: int, n_listed: int, coder: Coder, book: CodeBook) -> "Scratch":
        coding, n = Workspace.for_rows(n_probes, coder), len(book.head_norms)
        heads = np.empty((len(coding.codes), n), np.int32)
        return cls(coding, heads, np.empty(len(book.heads), np.int32), np.empty(n_listed + n + 1, np.int64))


@inner
def _compare_heads(code: np.ndarray, book: CodeBook, heads: np.ndarray, lows: np.ndarray) -> int:
    """Turn the products in `heads` into squared distances. Note each panel's least; give the least of all."""
    own = splat(np.int32(0))
    for k in range(0, book.heads.shape[1], LANES):
        own = own + square_gaps(load(code, k), splat(np.int32(0)))
    own = splat(total(own))
    lowest = _FAR
    for panel in range(len(lows)):
        i, j = panel * PANEL, panel * PANEL + LANES
        first = own + load(book.head_norms, i) - load(heads, i) - load(heads, i)
        second = own + load(book.head_norms, j) - load(heads, j) - load(heads, j)
        store(heads, i, first)
        store(heads, j, second)
        lows[panel] = least(minimum(first, second))
        lowest = lows[panel] if lows[panel] < lowest else lowest
    return lowest


@inner
def _gather(
    code: np.ndarray,
    book: CodeBook,
    heads: np.ndarray,
    lows: np.ndarray,
    above: int,
    up_to: int,
    entries: np.ndarray,
) -> int:
    """Make an entry for every image whose head's distance lies in a band, and give their number."""
    count = 0
    for panel in range(len(lows)):
        if lows[panel] <= up_to:
            for j in range(panel * PANEL, (panel + 1) * PANEL):
                entries[count] = j
                count += (heads[j] > above) & (heads[j] <= up_to)
    # With no branch between them, the reads of these scattered codes overlap.
    for slot in range(count):
        j, sums = entries[slot], splat(np.int32(0))
        for k in range(book.heads.shape[1], len(code), LANES):
            sums = sums + square_gaps(load(code, k), load(book.codes[j], k))
        entries[slot] = (heads[j] + total(sums)) * _ROW + j
    return count


@inner
def _fill_shortlist(
    code: np.ndarray,
    book: CodeBook,
    heads: np.ndarray,
    lows: np.ndarray,
    lowest: int,
    shortlist: np.ndarray,
    spare: np.ndarray,
) -> None:
    """List the images with the nearest codes, nearest first.

    A head is never further than its whole code. So widen a band of heads until it passes the last one listed.
    """
    for slot in range(len(shortlist)):
        shortlist[slot] = (_FAR - 1) * _ROW
    above = lowest - 1
    while above < shortlist[-1] // _ROW:
        up_to, radius = above + above // 2 + _LEAST_BAND, shortlist[-1] // _ROW
        up_to = up_to if up_to < radius else radius
        for entry in spare[: _gather(code, book, heads, lows, above, up_to, spare)]:
            if entry < shortlist[-1]:
                slot = len(shortlist) - 1
                while slot > 0 and shortlist[slot - 1] > entry:
                    shortlist[slot] = shortlist[slot - 1]
                    slot -= 1
                shortlist[slot] = entry
        above = up_to


@inner
def _keep(j: int, rho: float, index: np.ndarray, found: np.ndarray) -> None:
    """Put image j in its place among the nearest so far, if it has one."""
    slot = len(index)
    while slot > 0 and (rho < found[slot - 1] or (rho == found[slot - 1] and j < index[slot - 1])):
        if slot < len(index):
            index[slot], found[slot] = index[slot - 1], found[slot - 1]
        slot -= 1
    if slot < len(index):
        index[slot], found[slot] = j, rho


@kernel
def scan(
    probes: np.ndarray,
    gallery: np.ndarray,
    added: np.ndarray,
    coder: Coder,
    book: CodeBook,
    n_listed: int,
    exact: bool,
    scratch: Scratch,
    index: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Fill each probe's row of `index` and `found`. Returns whether all probes were valid.

    χ² is computed for the shortlist, which makes the radius small, and if `exact` for all else within it.
    """
    k, fitted, lows, entries = index.shape[1], len(gallery), scratch.lows, scratch.entries
    shortlist, spare = entries[:n_listed], entries[n_listed:]
    for start in range(0, len(probes), GROUP):
        group = probes[start : start + GROUP]
        if not code_group(group, coder, scratch.coding):
            return False
        multiply(scratch.coding.code_pairs, len(group), book.heads, scratch.heads)
        for i in range(len(group)):
            p, code, heads = start + i, scratch.coding.code_pairs[i], scratch.heads[i]
            _fill_shortlist(
                code, book, heads, lows, _compare_heads(code, book, heads, lows), shortlist, spare
            )
            for place in range(k):
                found[p, place] = np.inf
            radius, slot, length = _FAR - 1, 0, n_listed
            while slot < length:
                if entries[slot] // _ROW <= radius:
                    j, following = entries[slot] % _ROW, entries[slot + (slot + 1 < length)] % _ROW
                    row = gallery[j] if j < fitted else added[j - fitted]
                    next_row = gallery[following] if following < fitted else added[following - fitted]
                    _keep(j, chi2_within(group[i], row, found[p, k - 1], next_row), index[p], found[p])
                    radius = code_radius(coder, found[p, k - 1])
                    counts[p] += 1
                    if exact and slot == n_listed - 1:
                        for entry in spare[: _gather(code, book, heads, lows, -1, radius, spare)]:
                            if entry > shortlist[-1] and entry // _ROW <= radius:
                                entries[length] = entry
                                length += 1
                slot += 1
    return True
