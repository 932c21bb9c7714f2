"""The χ² kernel against scikit-learn's, and against what the processor and its memory allow."""

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel

from benchmarks.data import essex
from benchmarks.page import speedup, table
from benchmarks.timing import race
from fewface import chi2_distances
from fewface.kernels.jit import frozen, kernel
from fewface.kernels.simd import LANES, load, splat, total
from fewface.search.metrics import pairwise

_PROBES = 128
_STEPS = 10**6


@kernel
def _divide(steps: int, start: float) -> float:
    """Keep the divider busy with six independent chains of vector divisions."""
    a, b, c = splat(start), splat(start + 1), splat(start + 2)
    d, e, f = splat(start + 3), splat(start + 4), splat(start + 5)
    top = splat(start + 6)
    for _ in range(steps):
        a, b, c, d, e, f = top / a, top / b, top / c, top / d, top / e, top / f
    return total(a + b + c + d + e + f)


@kernel
def _read(rows: np.ndarray) -> float:
    """Touch every cache line, in four streams as the χ² kernel does."""
    a = b = c = d = splat(0)
    part = rows.size // 4
    for k in range(0, part - LANES, 2 * LANES):
        a, b = a + load(rows, k), b + load(rows, k + part)
        c, d = c + load(rows, k + 2 * part), d + load(rows, k + 3 * part)
    return total(a + b + c + d)


def run() -> str:
    gallery, _, probes, _ = essex("faces94")
    large, one = frozen(np.tile(gallery, (16, 1))), frozen(probes[:1])
    few = probes[:_PROBES]
    np.testing.assert_allclose(
        chi2_distances(few[:2], gallery),
        -additive_chi2_kernel(few[:2], gallery) / gallery.shape[1],
        rtol=1e-4,
    )
    seconds = race(
        {
            "theirs": lambda: additive_chi2_kernel(few, gallery),
            "ours": lambda: chi2_distances(few, gallery),
            "divide": lambda: _divide(_STEPS, 1.5),
            "stream": lambda: pairwise(one, large, "chi2"),
            "read": lambda: _read(large),
        }
    )
    theirs, ours = (len(few) * gallery.size / seconds[name] / 1e9 for name in ("theirs", "ours"))
    divisions = 6 * LANES * _STEPS / seconds["divide"] / 1e9
    stream, read = (large.size / seconds[name] / 1e9 for name in ("stream", "read"))
    rows = [
        (f"scikit-learn `additive_chi2_kernel`, {len(few)} probes", theirs, ""),
        (f"`chi2_distances`, {len(few)} probes", ours, f"{ours / (2 * divisions):.0%} of the divide limit"),
        ("the divider's peak, at one division a term", divisions, ""),
        ("divide limit: the same at one division for two terms", 2 * divisions, ""),
        (
            f"the kernel, 1 probe, a gallery of {large.nbytes / 1e6:.0f} MB",
            stream,
            f"{stream / read:.0%} of the memory limit",
        ),
        ("memory limit: only reading that gallery", read, f"{4 * read:.1f} GB/s"),
    ]
    targets = [speedup("`chi2_distances` against scikit-learn, faces94", 10, ours / theirs)]
    details = [dict(zip(("work", "10⁹ terms a second", "note"), row, strict=True)) for row in rows]
    return f"{table(targets)}\n\n{table(details)}"
