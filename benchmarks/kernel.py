"""The speed of the χ² kernel, against scikit-learn's and against the limits of the processor and memory."""

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel

from benchmarks.data import essex_hog_split
from benchmarks.page import markdown_table
from benchmarks.timing import best_times
from fewface import chi2_distances
from fewface.kernels.jit import as_read_only, kernel
from fewface.kernels.simd import LANES, load, splat, sum_of_lanes
from fewface.search.metrics import distances_between

_N_PROBES = 128
_DIVISION_STEPS = 10**6


@kernel
def _divide(steps: int, start: float) -> float:
    """Keep the divider busy with six independent chains of vector divisions."""
    a, b, c = splat(start), splat(start + 1), splat(start + 2)
    d, e, f = splat(start + 3), splat(start + 4), splat(start + 5)
    numerator = splat(start + 6)
    for _ in range(steps):
        a, b, c = numerator / a, numerator / b, numerator / c
        d, e, f = numerator / d, numerator / e, numerator / f
    return sum_of_lanes(a + b + c + d + e + f)


@kernel
def _read(rows: np.ndarray) -> float:
    """Touch every cache line, in four streams as the χ² kernel does."""
    a = b = c = d = splat(0)
    quarter = rows.size // 4
    for k in range(0, quarter - LANES, 2 * LANES):
        a, b = a + load(rows, k), b + load(rows, k + quarter)
        c, d = c + load(rows, k + 2 * quarter), d + load(rows, k + 3 * quarter)
    return sum_of_lanes(a + b + c + d)


def run() -> str:
    """Return the Markdown table of the rates."""
    gallery, _, probes, _ = essex_hog_split("faces94")
    large_gallery = as_read_only(np.tile(gallery, (16, 1)))  # It is too large for the processor's cache.
    one_probe = as_read_only(probes[:1])
    batch = probes[:_N_PROBES]
    np.testing.assert_allclose(
        chi2_distances(batch[:2], gallery),
        -additive_chi2_kernel(batch[:2], gallery) / gallery.shape[1],
        rtol=1e-4,
    )
    seconds = best_times(
        {
            "scikit-learn": lambda: additive_chi2_kernel(batch, gallery),
            "fewface": lambda: chi2_distances(batch, gallery),
            "divide": lambda: _divide(_DIVISION_STEPS, 1.5),
            "stream": lambda: distances_between(one_probe, large_gallery, "chi2"),
            "read": lambda: _read(large_gallery),
        }
    )
    # All rates are in 10⁹ terms per second.
    sklearn_rate, fewface_rate = (
        len(batch) * gallery.size / seconds[name] / 1e9 for name in ("scikit-learn", "fewface")
    )
    division_rate = 6 * LANES * _DIVISION_STEPS / seconds["divide"] / 1e9
    stream_rate, read_rate = (large_gallery.size / seconds[name] / 1e9 for name in ("stream", "read"))
    rows = [
        (f"scikit-learn `additive_chi2_kernel`, {len(batch)} probes", sklearn_rate, ""),
        (
            f"`chi2_distances`, {len(batch)} probes",
            fewface_rate,
            f"{fewface_rate / sklearn_rate:.1f}x scikit-learn, "
            f"{fewface_rate / (2 * division_rate):.0%} of the divide limit",
        ),
        ("the divider's peak, at one division a term", division_rate, ""),
        ("divide limit: the same at one division for two terms", 2 * division_rate, ""),
        (
            f"the kernel, 1 probe, a gallery of {large_gallery.nbytes / 1e6:.0f} MB",
            stream_rate,
            f"{stream_rate / read_rate:.0%} of the memory limit",
        ),
        ("memory limit: only reading that gallery", read_rate, f"{4 * read_rate:.1f} GB/s"),
    ]
    details = [dict(zip(("work", "10⁹ terms a second", "note"), row, strict=True)) for row in rows]
    return markdown_table(details)
