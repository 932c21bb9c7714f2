"""`fewface.load_dataset`, and the preparation of a dataset's features and splits in this process.

The work is done by the workflow's own planner and steps. Their outputs go into a temporary cache that only
this user can read, and that is deleted when the process ends.
"""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fewface.config.params import ParamsFile
from fewface.datasets.catalog import list_dataset
from fewface.datasets.listing.records import Listing
from fewface.errors import InputError, suggest
from fewface.evaluation.identification.case import Case
from fewface.evaluation.identification.probe_batch import ProbeBatch
from fewface.evaluation.protocols.base import Protocol
from fewface.pipeline.cache.store import Store
from fewface.pipeline.job import Job
from fewface.pipeline.plan.case_jobs import CaseJobs
from fewface.pipeline.plan.data_jobs import DatasetJobs
from fewface.pipeline.plan.graph import JobGraph
from fewface.pipeline.plan.method_jobs import MethodJobs
from fewface.pipeline.project import Project
from fewface.pipeline.specs import EvaluateSpec, Output
from fewface.pipeline.steps.evaluate import load_probes
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.cases import load_case

# The name of the dataset, and of every other entry in the settings that are planned. Errors show it.
_NAME = "this dataset"
_ANY_METHOD = {"estimator": "fewface.CosineClassifier", "input": _NAME}  # It takes every kind of input.


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="fewface-")


@dataclass(frozen=True)
class PreparedCase:
    """A case without results, and an evaluate job whose inputs are all in the cache."""

    case: Case
    job: Job[EvaluateSpec]
    model_files: dict[Path, int] | None  # Their times. None means that a user's code made the features.

    @cached_property
    def probe_batches(self) -> list[ProbeBatch]:
        """Return each repeat's probes, whose feature vectors then stay mapped into memory."""
        return [
            load_probes(self.job, repeat, self.job.spec.probes[0]) for repeat in range(len(self.case.roles))
        ]

    @property
    def is_current(self) -> bool:
        """Return whether the features are sure to be up to date, without planning them again."""
        files = self.model_files
        return files is not None and all(
            file.is_file() and file.stat().st_ctime_ns == files[file] for file in files
        )


class Dataset:
    """A dataset's photos and people, as they were listed by `load_dataset`."""

    def __init__(self, listing: Listing, settings: dict[str, Any], folder: Path) -> None:
        self.listing = listing
        self._settings = settings  # The dataset's entry in a params file.
        self._folder = folder  # Where relative paths start.
        self._prepared: dict[str, PreparedCase] = {}

    @property
    def photos(self) -> list[str]:
        """Return each photo's name."""
        return [record.name for record in self.listing.records]

    @property
    def labels(self) -> NDArray[np.str_]:
        """Return the name of each photo's person."""
        return np.array([record.person for record in self.listing.records])

    @property
    def people(self) -> list[str]:
        """Return the distinct names, in the order of their first photos."""
        return list(dict.fromkeys(record.person for record in self.listing.records))

    @property
    def images(self) -> NDArray[Any]:
        """Return the grey faces as the methods get them, (photos, height, width), or a dataset's vectors."""
        return arrays.load(self._faces, "images")

    @property
    def has_face(self) -> NDArray[np.bool_]:
        """Mark all photos but those in which a face was looked for and not found."""
        return arrays.load(self._faces, "has_face")

    def select(self, people: Iterable[str]) -> "Dataset":
        """Return the dataset of some people, such as those on whom hyperparameters are tuned."""
        wanted = {people} if isinstance(people, str) else set(map(str, people))
        for name in sorted(wanted.difference(self.people)):
            raise InputError(f"{name!r} is not in the dataset. {suggest(name, self.people)[:200]}")
        if len(wanted) < 2:
            raise InputError("Select two people or more.")
        records = tuple(record for record in self.listing.records if record.person in wanted)
        return Dataset(replace(self.listing, records=records), self._settings, self._folder)

    def __len__(self) -> int:
        return len(self.listing.records)

    def __repr__(self) -> str:
        return f"<Dataset {self._settings['source']}: {len(self):,} photos of {len(self.people):,} people>"

    def prepare(self, input: dict[str, Any], protocol: dict[str, Any], seed: int) -> PreparedCase:
        """Return the case of a protocol, with the feature vectors of an input. Both are cached."""
        key = json.dumps([input, protocol, seed], sort_keys=True, default=_as_json)
        if key not in self._prepared or not self._prepared[key].is_current:
            self._prepared[key] = self._prepare(*json.loads(key))
        return self._prepared[key]

    def _prepare(self, input: dict[str, Any], protocol: dict[str, Any], seed: int) -> PreparedCase:
        file, dataset = self._plan(inputs={_NAME: input}, protocols={_NAME: protocol}, seed=seed)
        settings = file.params.protocols[_NAME]
        if not isinstance(settings, Protocol) or settings.n_cases > 1:
            raise InputError(
                "`evaluate` takes one case of identification. For pairs, or for several gallery sizes or "
                "occlusions at once, write a params file and call `fewface.run`."
            )
        method = MethodJobs(dataset.graph, _NAME, file)
        if not method.points_for(dataset):
            kind = "photos, and no vectors" if self.listing.has_pictures else "vectors: give input='vectors'"
            raise InputError(" ".join(method.setup_problems) or f"The dataset holds {kind}.")
        (case,) = CaseJobs(file, {_NAME: method}, [dataset]).identification
        job = cast(Job[EvaluateSpec], dataset.graph.jobs[case.sweeps[0].points[0].job])
        if settings.generic_people:
            job.spec = job.spec.model_copy(update={"generic": job.spec.features})
        _build(dataset.graph, job.spec.upstream_outputs())
        model_files = None
        if not any(trace for planned in dataset.graph.jobs.values() for trace in planned.spec.traces()):
            model_files = {path: path.stat().st_ctime_ns for path in job.spec.input.model_files(self._folder)}
        empty_case = load_case(job.store, case.model_copy(update={"sweeps": []}), seed, {}, Counter())
        return PreparedCase(empty_case, job, model_files)

    @cached_property
    def _faces(self) -> Path:
        _, dataset = self._plan(inputs={_NAME: {"kind": "pixels"}})
        output = dataset.faces()
        _build(dataset.graph, [output])
        return dataset.graph.store.root / output

    def _plan(self, **sections: Any) -> tuple[ParamsFile, DatasetJobs]:
        """Return the settings of a params file with this dataset and these sections, and its planner."""
        settings = {"datasets": {_NAME: self._settings}, "methods": {_NAME: _ANY_METHOD | {"deploy": False}}}
        file = ParamsFile(self._folder / "params.yaml", settings | sections)
        store = Store(Path(_temporary_folder().name))
        store.make_area("locks")
        store.plan_stamp.touch()
        graph = JobGraph(store, file.folder, [self.listing.location])
        return file, DatasetJobs(graph, _NAME, self.listing, file)


def _as_json(value: Any) -> Any:
    """Return a path or one of NumPy's values as JSON can hold it."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _build(graph: JobGraph, outputs: Iterable[Output]) -> None:
    """Run, in this process, the jobs that these outputs need and the cache lacks."""
    for output in outputs:
        if not graph.store.is_complete(output):
            _build(graph, graph.jobs[output].spec.upstream_outputs())
            graph.jobs[output].run()
    graph.index.save()


def load_dataset(
    source: str | os.PathLike[str],
    *,
    crop: str | None = None,
    detector: str | None = None,
    pattern: str | None = None,
) -> Dataset:
    """List a built-in dataset by its name, or a folder, manifest or array file by its path.

    The keywords are a dataset's keys in a params file. No photo is decoded until it is needed.
    """
    settings = {"source": os.fspath(source), "crop": crop, "detector": detector, "pattern": pattern}
    memos = Path(_temporary_folder().name, "listings")
    downloads = Project.here().store.root.absolute() / "sources"
    listing = list_dataset(os.fspath(source), Path.cwd(), downloads, pattern=pattern, memos=memos)
    return Dataset(listing, settings, Path.cwd())
