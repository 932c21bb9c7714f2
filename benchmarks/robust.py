"""Robust CNR against that of the first release, each in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.data import Split, first_photos
from benchmarks.page import ROOT, speedup, table, verdict
from benchmarks.stranger_data import stored_faces
from fewface.imaging.occlusion import occlude
from fewface.imaging.resize import resize_images
from fewface.pipeline.worker import THREAD_LIMITS

RELEASE = "d55e994"
_PROBES = 500
_LARGE, _SMALL = "LFW", "ORL"


class Run(NamedTuple):
    fit_seconds: float
    probe_seconds: float
    peak_bytes: int
    accuracy: float


def _cases() -> Iterator[tuple[str, Split]]:
    faces, names, _ = stored_faces("lfw", deep=False)
    yield _LARGE, Split.of_first(faces, np.unique(names, return_inverse=True)[1])
    for name, title in (("orl", _SMALL), ("yaleb", "Yale B")):
        split, rng = first_photos(name), np.random.default_rng(0)
        yield title, split
        yield (
            f"{title} under a scarf",
            split._replace(probes=np.stack([occlude(face, "scarf", 0.4, rng) for face in split.probes])),
        )


def _run(source: Path, case: Path) -> Run:
    one_thread = dict.fromkeys(THREAD_LIMITS, "1")
    command = [sys.executable, "-P", str(ROOT / "benchmarks" / "robust_run.py"), str(case)]
    return Run(
        *json.loads(
            subprocess.check_output(command, env=os.environ | one_thread | {"PYTHONPATH": str(source)})
        )
    )


def run() -> str:
    runs, rows = {}, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        for title, (gallery, labels, probes, truth) in _cases():
            probes, truth = (own[: _PROBES if title == _LARGE else None] for own in (probes, truth))
            gallery, probes = (
                resize_images(own, (64, 64)).reshape(len(own), -1) for own in (gallery, probes)
            )
            np.savez(case := folder / "case.npz", gallery, labels, probes, truth)
            runs[title] = then, now = _run(folder / "src", case), _run(ROOT / "src", case)
            rows.append(
                {
                    "0.1.0 → now": f"{title}, {len(labels):,} people",
                    "probes": f"{len(truth):,}",
                    "accuracy, %": f"{then.accuracy:.1f} → {now.accuracy:.1f}",
                    "ms a probe": f"{then.probe_seconds * 1e3:.1f} → {now.probe_seconds * 1e3:.1f}",
                    "fit, s": f"{then.fit_seconds:.2f} → {now.fit_seconds:.2f}",
                    "peak memory, MB": f"{then.peak_bytes / 1e6:,.0f} → {now.peak_bytes / 1e6:,.0f}",
                }
            )
    faster = {title: then.probe_seconds / now.probe_seconds for title, (then, now) in runs.items()}
    gain = {title: now.accuracy - then.accuracy for title, (then, now) in runs.items()}
    large, peak = gain.pop(_LARGE), runs[_LARGE][1].peak_bytes / 1e6
    least, most = min(gain.values()), max(gain.values())
    targets = [
        speedup("4,281 people: against 0.1.0", 10, faster[_LARGE]),
        verdict("4,281 people: the process's peak memory", "800 MB", f"{peak:.0f} MB", peak < 800),
        verdict("4,281 people: points gained", "-1", f"{large:+.1f}", large >= -1),
        speedup("40 people: against 0.1.0", 2, faster[_SMALL]),
        verdict(
            "ORL and Yale B, covered or not: points gained", "0", f"{least:+.1f} to {most:+.1f}", least >= 0
        ),
    ]
    return f"{table(targets)}\n\n{table(rows)}"
