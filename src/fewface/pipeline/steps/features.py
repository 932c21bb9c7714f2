"""Turn every face into a row, and time it. A costly input computes only the rows that it has not cached."""

import hashlib
import zipfile
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.errors import InputError
from fewface.files import replacing
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Features
from fewface.pipeline.steps import arrays
from fewface.pipeline.tracing import recording

BLOCK = 64  # faces handed over at once

Entry = tuple[np.ndarray, float]  # a row, and its share of its block's seconds


def run(job: Job[Features], out: Path) -> None:
    spec, source = job.spec, job.path(job.spec.faces)
    faces, costly = arrays.load(source, "images"), spec.input.costly
    photos = enumerate(arrays.load(source, "hashes"))
    names = [_name(photo.decode(), faces[i]) if costly else str(i) for i, photo in photos]
    cache = job.path(spec.cache)
    entries = {name: entry for name in names if costly and (entry := _recall(cache / name))}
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
            for i, row in zip(block, rows, strict=True):
                entries[names[i]] = np.array(row), seconds
            if costly:
                job.store.require_planned_code()
                for i in block:
                    with replacing(cache / names[i]) as temporary, temporary.open("wb") as file:
                        np.savez(file, row=entries[names[i]][0], seconds=seconds)
    all_rows, all_seconds = zip(*(entries[name] for name in names), strict=True)
    if len(lengths := sorted({len(row) for row in all_rows})) > 1:
        raise InputError(
            f"rows must have one length, and these have from {lengths[0]} to {lengths[-1]} values."
        )
    arrays.save(
        out,
        rows=np.stack(all_rows),
        feature_seconds=all_seconds,
        finding_seconds=arrays.load(source, "seconds"),
    )


def _name(photo: str, face: np.ndarray) -> str:
    """By the photo's hash `fewface clean` erases a row, and by the face's no row outlives its framing."""
    return f"{photo}.{hashlib.sha256(face.tobytes() + str(face.shape).encode()).hexdigest()[:20]}.npz"


def _recall(path: Path) -> Entry | None:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            return saved["row"], float(saved["seconds"])
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
