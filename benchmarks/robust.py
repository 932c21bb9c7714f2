"""Robust CNR's speed, memory and accuracy against those of the first release, each in a separate process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.data import GallerySplit, first_photo_split
from benchmarks.face_samples import cached_samples
from benchmarks.page import ROOT, markdown_table, speedup_row, target_row
from fewface.imaging.occlusion import Occluder, occlude
from fewface.imaging.resize import resize_images
from fewface.pipeline.execution.worker import THREAD_LIMITS

RELEASE_COMMIT = "d55e994"  # Version 0.1.0.
_RELEASE_DEFAULTS = {"locality": 0.3, "shared_light": 0}
_LARGE_CASE = "LFW"
_SMALL_CASE = "ORL"
_LARGE_CASE_PROBES = 500
_OCCLUDERS: tuple[Occluder, ...] = ("scarf", "block")


class Measurement(NamedTuple):
    """What robust_run.py prints for one case."""

    fit_seconds: float
    probe_seconds: float  # The time per probe.
    peak_bytes: int
    accuracy: float  # In percent.


def _cases() -> Iterator[tuple[str, GallerySplit]]:
    """Yield the title and the split of each case, with one gallery photo per person."""
    faces, names, _ = cached_samples("lfw", with_dlib=False)
    yield _LARGE_CASE, GallerySplit.from_first_photos(faces, np.unique(names, return_inverse=True)[1])
    for name, title in (("orl", _SMALL_CASE), ("yaleb", "Yale B")):
        split = first_photo_split(name)
        rng = np.random.default_rng(0)
        yield title, split
        for occluder in _OCCLUDERS:
            occluded = np.stack([occlude(face, occluder, 0.4, rng) for face in split.probes])
            yield f"{title} under a {occluder}", split._replace(probes=occluded)


def _measure(source: Path, case_file: Path, **params: float) -> Measurement:
    """Run robust_run.py on one thread, with fewface imported from the folder `source`."""
    script = ROOT / "benchmarks" / "robust_run.py"
    command = [sys.executable, "-P", str(script), str(case_file), json.dumps(params)]
    environment = os.environ | dict.fromkeys(THREAD_LIMITS, "1") | {"PYTHONPATH": str(source)}
    return Measurement(*json.loads(subprocess.check_output(command, env=environment)))


def _flattened(faces: np.ndarray) -> np.ndarray:
    return resize_images(faces, (64, 64)).reshape(len(faces), -1)


def _no_loss_row(how: str, gains: list[float]) -> dict[str, str]:
    """Return the row for the target that no case loses accuracy. `gains` are in percentage points."""
    work = f"ORL and Yale B, covered or not: points gained {how}"
    return target_row(work, "0", f"{min(gains):+.1f} to {max(gains):+.1f}", min(gains) >= 0)


def run() -> str:
    """Return the Markdown tables of the targets and of each case."""
    runs = {}
    accuracy_as_released = {}  # That of the current code, at the first release's defaults.
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        for title, (gallery, labels, probes, truth) in _cases():
            if title == _LARGE_CASE:
                probes, truth = probes[:_LARGE_CASE_PROBES], truth[:_LARGE_CASE_PROBES]
            case_file = folder / "case.npz"
            np.savez(case_file, _flattened(gallery), labels, _flattened(probes), truth)
            old = _measure(folder / "src", case_file)
            new = _measure(ROOT / "src", case_file)
            runs[title] = old, new
            accuracy_as_released[title] = _measure(ROOT / "src", case_file, **_RELEASE_DEFAULTS).accuracy
            rows.append(
                {
                    "0.1.0 → now": f"{title}, {len(labels):,} people",
                    "probes": f"{len(truth):,}",
                    "accuracy, %": f"{old.accuracy:.1f} → {new.accuracy:.1f}",
                    "now, at 0.1.0's settings": f"{accuracy_as_released[title]:.1f}",
                    "ms a probe": f"{old.probe_seconds * 1e3:.1f} → {new.probe_seconds * 1e3:.1f}",
                    "fit, s": f"{old.fit_seconds:.2f} → {new.fit_seconds:.2f}",
                    "peak memory, MB": f"{old.peak_bytes / 1e6:,.0f} → {new.peak_bytes / 1e6:,.0f}",
                }
            )
    speedups = {title: old.probe_seconds / new.probe_seconds for title, (old, new) in runs.items()}
    old, new = runs.pop(_LARGE_CASE)
    gain = new.accuracy - old.accuracy
    peak = new.peak_bytes / 1e6
    targets = [
        speedup_row("4,281 people: against 0.1.0", 10, speedups[_LARGE_CASE]),
        target_row("4,281 people: the process's peak memory", "800 MB", f"{peak:.0f} MB", peak < 800),
        target_row("4,281 people: points gained", "-1", f"{gain:+.1f}", gain >= -1),
        speedup_row("40 people: against 0.1.0", 2, speedups[_SMALL_CASE]),
        _no_loss_row(
            "at 0.1.0's settings",
            [accuracy_as_released[title] - old.accuracy for title, (old, _) in runs.items()],
        ),
        _no_loss_row("at today's defaults", [new.accuracy - old.accuracy for old, new in runs.values()]),
    ]
    return f"{markdown_table(targets)}\n\n{markdown_table(rows)}"
