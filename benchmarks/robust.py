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
from fewface.imaging.occlusion import Occluder, occlude
from fewface.imaging.resize import resize_images
from fewface.pipeline.execution.worker import THREAD_LIMITS

RELEASE = "d55e994"
_PROBES = 500
_LARGE, _SMALL = "LFW", "ORL"
_COVERS: tuple[Occluder, ...] = ("scarf", "block")
_AS_RELEASED = {"locality": 0.3, "shared_light": 0}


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
        for cover in _COVERS:
            covered = np.stack([occlude(face, cover, 0.4, rng) for face in split.probes])
            yield f"{title} under a {cover}", split._replace(probes=covered)


def _run(source: Path, case: Path, **params: float) -> Run:
    one_thread = dict.fromkeys(THREAD_LIMITS, "1")
    command = [
        sys.executable,
        "-P",
        str(ROOT / "benchmarks" / "robust_run.py"),
        str(case),
        json.dumps(params),
    ]
    return Run(
        *json.loads(
            subprocess.check_output(command, env=os.environ | one_thread | {"PYTHONPATH": str(source)})
        )
    )


def _no_loss(how: str, gains: list[float]) -> dict[str, str]:
    work = f"ORL and Yale B, covered or not: points gained {how}"
    return verdict(work, "0", f"{min(gains):+.1f} to {max(gains):+.1f}", min(gains) >= 0)


def run() -> str:
    runs, alike, rows = {}, {}, []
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
            alike[title] = _run(ROOT / "src", case, **_AS_RELEASED).accuracy
            rows.append(
                {
                    "0.1.0 → now": f"{title}, {len(labels):,} people",
                    "probes": f"{len(truth):,}",
                    "accuracy, %": f"{then.accuracy:.1f} → {now.accuracy:.1f}",
                    "now, at 0.1.0's settings": f"{alike[title]:.1f}",
                    "ms a probe": f"{then.probe_seconds * 1e3:.1f} → {now.probe_seconds * 1e3:.1f}",
                    "fit, s": f"{then.fit_seconds:.2f} → {now.fit_seconds:.2f}",
                    "peak memory, MB": f"{then.peak_bytes / 1e6:,.0f} → {now.peak_bytes / 1e6:,.0f}",
                }
            )
    faster = {title: then.probe_seconds / now.probe_seconds for title, (then, now) in runs.items()}
    then, now = runs.pop(_LARGE)
    large, peak = now.accuracy - then.accuracy, now.peak_bytes / 1e6
    targets = [
        speedup("4,281 people: against 0.1.0", 10, faster[_LARGE]),
        verdict("4,281 people: the process's peak memory", "800 MB", f"{peak:.0f} MB", peak < 800),
        verdict("4,281 people: points gained", "-1", f"{large:+.1f}", large >= -1),
        speedup("40 people: against 0.1.0", 2, faster[_SMALL]),
        _no_loss("at 0.1.0's settings", [alike[title] - then.accuracy for title, (then, _) in runs.items()]),
        _no_loss("at today's defaults", [now.accuracy - then.accuracy for then, now in runs.values()]),
    ]
    return f"{table(targets)}\n\n{table(rows)}"
