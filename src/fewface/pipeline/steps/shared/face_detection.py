"""A dataset's detector, as the steps that look for faces use it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewface.datasets.listing.records import Listing
from fewface.detectors.base import Detector
from fewface.detectors.catalog import load_detector
from fewface.detectors.user_function import own_detector
from fewface.loading import load
from fewface.pipeline.cache.tracing import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CropSpec, FindSpec, OccludeSpec


def files_of(listing: Listing) -> Iterator[Path]:
    root = listing.location if listing.location.is_dir() else listing.location.parent
    yield listing.location
    yield from (root / record.name for record in listing.records)


@contextmanager
def detector_of(
    job: Job[FindSpec | CropSpec | OccludeSpec], photos: Iterable[Path] = ()
) -> Iterator[Detector]:
    """What a user's detector reads, other than `photos`, is recorded before each answer can be cached."""
    spec = job.spec
    if spec.trace is None:
        yield load_detector(spec.detector, spec.folder, spec.weights)
        return
    with recording(job.store, spec.folder) as recorder:
        recorder.ignored |= set(map(os.path.abspath, photos))
        function = load(spec.detector, spec.folder)

        def recorded(rgb: Any) -> Any:
            faces = function(rgb)
            faces = list(faces) if isinstance(faces, Iterator) else faces
            recorder.save(spec.trace)
            return faces

        yield own_detector(spec.detector, recorded)
