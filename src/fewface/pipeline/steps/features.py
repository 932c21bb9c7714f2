"""Turn every face into a row, and time it. A costly input computes only the rows that it has not cached."""

import hashlib
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from fewface.errors import InputError
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Features
from fewface.pipeline.steps import arrays
from fewface.pipeline.tracing import recording
from fewface.saved import recall_arrays, save_arrays

BLOCK = 64  # faces handed over at once


def run(job: Job[Features], out: Path) -> None:
    spec, source, cache = job.spec, job.path(job.spec.faces), job.path(job.spec.cache)
    faces, costly = arrays.load(source, "images"), spec.input.costly
    photos = enumerate(arrays.load(source, "hashes"))
    names = [_name(photo.decode(), faces[i]) if costly else str(i) for i, photo in photos]
    entries: dict[str, dict[str, Any]] = {
        name: entry for name in names if costly and (entry := recall_arrays(cache / name))
    }
    new = list({name: i for i, name in enumerate(names) if name not in entries}.values())
    with recording(job.store, spec.folder, spec.input.settings(), spec.trace) as recorder:
        for first in range(0, len(new), BLOCK):
            job.status, block = f"{first:,} of {len(new):,} faces", new[first : first + BLOCK]
            if not first:
                extract = spec.input.extractor(spec.folder)
            stack, start = faces[block], perf_counter()
            rows = extract(stack)
            seconds = (perf_counter() - start) / len(block)
            recorder.save(spec.trace)
            if costly:
                job.store.require_planned_code()
            for i, row in zip(block, rows, strict=True):
                entries[names[i]] = {"row": np.array(row), "seconds": seconds}
                if costly:
                    save_arrays(cache / names[i], entries[names[i]])
    if len(lengths := sorted({len(entry["row"]) for entry in entries.values()})) > 1:
        raise InputError(
            f"rows must have one length, and these have from {lengths[0]} to {lengths[-1]} values."
        )
    arrays.save(
        out,
        rows=np.stack([entries[name]["row"] for name in names]),
        feature_seconds=[entries[name]["seconds"] for name in names],
        **{name: arrays.load(source, name) for name in ("decoding_seconds", "finding_seconds")},
    )


def _name(photo: str, face: np.ndarray) -> str:
    """By the photo's hash `fewface clean` erases a row, and by the face's no row outlives its framing."""
    return f"{photo}.{hashlib.sha256(face.tobytes() + str(face.shape).encode()).hexdigest()[:20]}.npz"
