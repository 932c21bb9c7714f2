"""The time to compute CNR's codes for all Yale B probes, against one Cholesky solve per probe."""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dposv

from benchmarks.data import GallerySplit, image_split
from benchmarks.page import markdown_table, speedup_row
from benchmarks.timing import best_times, time_call
from fewface import CNRClassifier
from fewface.imaging.patches import patch_rows
from fewface.imaging.virtual import add_virtual_samples

RIDGE = 0.001
LOCALITY = 0.1
_MIN_AGREEMENT = 0.999  # A speed-up counts only if both solvers predict this share of the labels alike.

# Each case has the photos per person, the side of the patch grid and the patch's name.
# Cholesky's time does not depend on the length of a row, while fewface's grows with it. So the slow case of
# 1,140 columns is run only on the whole image, which is the harder test.
_CASES = ((1, 2, "a 16x16 patch"), (1, 1, "the whole image"), (5, 1, "the whole image"))


def yale_patch_split(photos_per_person: int, grid_side: int) -> GallerySplit:
    """Return the first patch of Yale B's 32x32 faces. The gallery includes its virtual samples."""
    split = image_split("yaleb", 32, photos_per_person, keep_first=True)
    atoms, labels = add_virtual_samples(split.gallery, split.labels)

    def first_patch(faces: np.ndarray) -> np.ndarray:
        return patch_rows(faces, (grid_side, grid_side), "unit")[:, : (32 // grid_side) ** 2].astype(float)

    return GallerySplit(first_patch(atoms), labels, first_patch(split.probes), split.truth)


def cholesky_codes(atoms: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Return CNR's codes from one LAPACK solve per probe. ``DᵀD`` and ``Dᵀy`` are computed only once."""
    gram = np.asfortranarray(atoms @ atoms.T)
    codes = probes @ atoms.T  # Each row starts as Dᵀy, and is overwritten by the solution.
    penalties = RIDGE + LOCALITY * (np.vecdot(probes, probes)[:, None] + gram.diagonal() - 2 * codes)
    system = np.empty_like(gram)
    diagonal = np.diag_indices_from(gram)
    for code, penalty in zip(codes, penalties, strict=True):
        system[:] = gram
        system[diagonal] += penalty
        code[:] = dposv(system, code, lower=True, overwrite_a=True)[1]
    return codes


def _predict(split: GallerySplit, codes: np.ndarray) -> np.ndarray:
    """Return the index of the person with the least residual, for each probe's code."""
    masks = (split.labels == person for person in np.unique(split.labels))
    residuals = [
        np.linalg.norm(split.probes - codes[:, mask] @ split.gallery[mask], axis=1) for mask in masks
    ]
    return np.argmin(residuals, axis=0)


def fewface_codes(split: GallerySplit) -> np.ndarray:
    """Return the probes' codes from a newly fitted `CNRClassifier`."""
    return CNRClassifier(RIDGE, LOCALITY).fit(split.gallery, split.labels).encode(split.probes)


def run() -> str:
    """Return the Markdown tables of the speed-ups and of the times behind them."""
    ratios, rows = [], []
    for photos_per_person, grid_side, patch_name in _CASES:
        split = yale_patch_split(photos_per_person, grid_side)
        run_cholesky = partial(cholesky_codes, split.gallery, split.probes)
        run_fewface = partial(fewface_codes, split)
        cholesky_seconds, expected = time_call(run_cholesky)
        fewface_seconds, codes = time_call(run_fewface)
        if photos_per_person == 1:  # These runs are so short that one disturbance would spoil a single one.
            cholesky_seconds, fewface_seconds = best_times(
                {"cholesky": run_cholesky, "fewface": run_fewface}
            ).values()
        agreement = np.mean(_predict(split, codes) == _predict(split, expected))
        case = f"{len(split.gallery):,} columns, {patch_name}"
        if agreement < _MIN_AGREEMENT:
            raise RuntimeError(f"CNR and Cholesky give different labels for {case}.")
        ratios.append(speedup_row(f"CNR codes against Cholesky, {case}", cholesky_seconds / fewface_seconds))
        rows.append(
            {
                "dictionary": case,
                "probes": f"{len(split.probes):,}",
                "Cholesky, s": cholesky_seconds,
                "`fit` and `encode`, s": fewface_seconds,
                "same label, %": f"{100 * agreement:.2f}",
            }
        )
    return f"{markdown_table(ratios)}\n\n{markdown_table(rows)}"
