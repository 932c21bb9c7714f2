"""Turning faces into rows, and timing it. A costly input computes only the rows that it has not cached."""

import hashlib
from collections.abc import Iterator
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from fewface.files.array_cache import recall_arrays, save_arrays
from fewface.pipeline.cache.tracing import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Extracting
from fewface.pipeline.steps.shared import arrays

BLOCK = 64  # faces handed over at once


def timed_rows(job: Job[Extracting], wanted: range) -> Iterator[tuple[np.ndarray, float]]:
    """The row of each wanted face, and the seconds that it took. Only some faces are in memory at once."""
    spec, source, kept = job.spec, job.path(job.spec.faces), job.path(job.spec.cache)
    photos, costly = arrays.load(source, "hashes"), spec.input.costly
    extractor = cache(lambda: spec.input.extractor(spec.folder))
    with recording(job.store, spec.folder, spec.input.settings(), spec.trace) as recorder:
        for start, faces in arrays.blocks(source, "images", wanted):
            names = [
                _name(photos[start + i].decode(), face) if costly else str(i) for i, face in enumerate(faces)
            ]
            entries: dict[str, dict[str, Any]] = {
                name: entry for name in names if costly and (entry := recall_arrays(kept / name))
            }
            new = list({name: i for i, name in enumerate(names) if name not in entries}.values())
            for block in (new[first : first + BLOCK] for first in range(0, len(new), BLOCK)):
                job.status = f"{start + block[0] - wanted.start:,} of {len(wanted):,} faces"
                extract, stack, began = extractor(), faces[block], perf_counter()
                rows = extract(stack)
                seconds = (perf_counter() - began) / len(block)
                recorder.save(spec.trace)
                if costly:
                    job.store.require_planned_code()
                for i, row in zip(block, rows, strict=True):
                    entries[names[i]] = {"row": np.array(row), "seconds": seconds}
                    if costly:
                        save_arrays(kept / names[i], entries[names[i]])
            yield from ((entries[name]["row"], float(entries[name]["seconds"])) for name in names)


def _name(photo: str, face: np.ndarray) -> str:
    """By the photo's hash `fewface clean` erases a row, and by the face's no row outlives its framing."""
    return f"{photo}.{hashlib.sha256(face.tobytes() + str(face.shape).encode()).hexdigest()[:20]}.npz"
