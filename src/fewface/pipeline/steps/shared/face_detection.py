"""Loading a dataset's face detector inside a job, and tracing what a user's detector reads."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewface.datasets.listing.records import Listing
from fewface.detectors.base import Detector
from fewface.detectors.catalog import load_detector
from fewface.detectors.user_function import detector_from_function
from fewface.loading import import_object
from fewface.pipeline.cache.tracing.recorder import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CropSpec, FindSpec, OccludeSpec


def dataset_files(listing: Listing) -> Iterator[Path]:
    """Yield the paths that reading a dataset may open: its location, and each of its photos."""
    root = listing.location if listing.location.is_dir() else listing.location.parent
    yield listing.location
    yield from (root / record.name for record in listing.records)


@contextmanager
def open_detector(
    job: Job[FindSpec | CropSpec | OccludeSpec], untraced: Iterable[Path] = ()
) -> Iterator[Detector]:
    """Yield the job's detector.

    For a user's detector, the files that are read in the block, other than `untraced`, are added to its trace
    after every call, and so before the detections can be cached.
    """
    spec = job.spec
    if spec.trace is None:
        yield load_detector(spec.detector, spec.folder, spec.weights)
        return
    with recording(job.store, spec.folder, spec.trace, untraced) as recorder:
        detect = import_object(spec.detector, spec.folder)

        def detect_and_record(rgb: Any) -> Any:
            faces = detect(rgb)
            if isinstance(faces, Iterator):  # A generator reads nothing until it is consumed.
                faces = list(faces)
            recorder.save(spec.trace)
            return faces

        yield detector_from_function(spec.detector, detect_and_record)
