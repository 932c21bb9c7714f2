"""Computing and timing feature vectors. Those of a costly input are cached photo by photo."""

import hashlib
from collections.abc import Iterator
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from fewface.files.array_cache import load_cached_arrays, save_arrays
from fewface.pipeline.cache.code_digest import require_unedited_code
from fewface.pipeline.cache.tracing.recorder import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import ExtractionSpec
from fewface.pipeline.steps.shared import arrays

_BATCH_SIZE = 64  # The faces per call of an extractor, which is also the most work that a killed job loses.


def extract_features(job: Job[ExtractionSpec], indices: range) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the feature vector of each face in `indices`, and the seconds that computing it took.

    A cached vector comes with its original time. Only a block of the faces is in memory at once.
    """
    spec = job.spec
    faces_folder, cache_folder = job.path(spec.faces), job.path(spec.cache)
    photo_hashes = arrays.load(faces_folder, "hashes")
    use_cache = spec.input.is_expensive
    load = spec.input.extractor_for_aligned if spec.is_aligned else spec.input.extractor
    load_extractor = cache(lambda: load(spec.folder))  # Cached vectors need no model.
    with recording(job.store, spec.folder, spec.trace) as recorder:
        for start, faces in arrays.iter_blocks(faces_folder, "images", indices):
            entries: dict[str, dict[str, Any]] = {}
            if use_cache:
                names = [_cache_name(photo_hashes[start + i].decode(), face) for i, face in enumerate(faces)]
                entries = {
                    name: entry for name in names if (entry := load_cached_arrays(cache_folder / name))
                }
            else:
                names = [str(i) for i in range(len(faces))]
            # Copies of a photo have the same name, and only one of them is computed.
            missing = list({name: i for i, name in enumerate(names) if name not in entries}.values())
            for first in range(0, len(missing), _BATCH_SIZE):
                batch = missing[first : first + _BATCH_SIZE]
                job.status = f"{start + batch[0] - indices.start:,} of {len(indices):,} faces"
                extract = load_extractor()
                batch_faces = faces[batch]
                start_time = perf_counter()
                vectors = extract(batch_faces)
                seconds = (perf_counter() - start_time) / len(batch)
                recorder.save(spec.trace)
                if use_cache:
                    require_unedited_code(job.store)
                for i, vector in zip(batch, vectors, strict=True):
                    entries[names[i]] = {"row": np.array(vector), "seconds": seconds}
                    if use_cache:
                        save_arrays(cache_folder / names[i], entries[names[i]])
            yield from ((entries[name]["row"], float(entries[name]["seconds"])) for name in names)


def _cache_name(photo_hash: str, face: np.ndarray) -> str:
    """Return the file name of a face's cached vector.

    The photo's hash lets `fewface clean` erase the vector once the photo is deleted. The face's hash keeps
    the vector from being used for another alignment of the photo.
    """
    face_hash = hashlib.sha256(face.tobytes() + str(face.shape).encode()).hexdigest()[:20]
    return f"{photo_hash}.{face_hash}.npz"
