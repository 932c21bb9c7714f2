"""What each rule is asked to do: the typed records that pass from the plan to the steps."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic.alias_generators import to_snake

from fewface.config.schema import AnyProtocol, ReportSettings
from fewface.datasets.listing.records import Listing
from fewface.evaluation.protocols.base import Cover
from fewface.evaluation.protocols.pairs import Pairs
from fewface.features.base import AnyInput, View
from fewface.imaging.occlusion import Occluder
from fewface.pipeline.message import Message
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.preprocessing.photo_cache import Depth

Output = str
"""The name of a job's output, ``<step>/<key>``."""


class Spec(Message):
    """A subclass is run by the module of `steps` that has its name, as `FetchSpec` is by `fetch`."""

    upstream: ClassVar[tuple[str, ...]] = ()
    """The fields that name other jobs' outputs. They are the rule's inputs."""

    unkeyed: ClassVar[tuple[str, ...]] = ()
    """The fields that only say where things lie today, or that another field stands for."""

    any_threads: ClassVar[bool] = False
    """Whether its result is the same on any number of threads."""

    @classmethod
    def step(cls) -> str:
        return to_snake(cls.__name__.removesuffix("Spec"))

    def outputs(self, *fields: str) -> Iterator[Output]:
        """The outputs that some of the upstream fields name; by default all."""
        for value in (getattr(self, field) for field in fields or self.upstream):
            yield from [value] if isinstance(value, str) else value or []

    def result_keys(self) -> Iterable[str]:
        """The keys of the results that the job makes or shows."""
        return ()

    def traces(self) -> Iterable[str]:
        """The traces of the users' code that the job runs."""
        return filter(None, [getattr(self, "trace", None)])


class FetchSpec(Spec):
    unkeyed = ("listing", "pattern")
    listing: Listing
    pattern: str | None
    content: str


class FindSpec(Spec):
    """It fills the `cache` for a crop job. Its key holds only its own photos."""

    upstream, unkeyed = ("photos",), ("photos", "shard", "weights", "folder")
    photos: Output
    shard: Listing
    content: str
    depth: Depth
    detector: str
    weights: str | None
    trace: str | None
    cache: str
    folder: Path


class CropSpec(Spec):
    upstream, unkeyed = ("photos", "shards", "after"), ("shards", "location", "weights", "folder")
    any_threads = True
    photos: Output
    shards: list[Output]
    after: Output | None  # the job of the grey faces, whose search of each photo this one finds in the cache
    view: View
    crop: Literal["auto", "none", "detect"]
    detector: str
    weights: str | None
    trace: str | None
    cache: str  # the folder of each photo's crops
    fixed_size: bool  # whether uncropped images have the size at which a gallery keeps them
    location: Path
    folder: Path


class OccludeSpec(Spec):
    upstream, unkeyed = ("faces",), ("weights", "folder")
    faces: Output
    view: View
    kind: Occluder
    fraction: float
    eye_level: float
    seed: int
    detector: str
    weights: str | None
    trace: str | None
    folder: Path


class SplitSpec(Spec):
    upstream, unkeyed = ("photos", "faces", "distractors", "generic"), ("protocol",)
    photos: Output
    faces: Output
    distractors: Output | None  # the fetch job of another dataset
    generic: list[Output]  # the fetch job and the faces of another dataset, or nothing
    protocol: AnyProtocol
    settings: dict[str, Any]
    size: int
    crowd: int | None
    seed: int


class PairSpec(Spec):
    upstream, unkeyed = ("photos", "faces"), ("protocol",)
    photos: Output
    faces: Output
    protocol: Pairs
    settings: dict[str, Any]
    listed: list[tuple[int, int, int]]  # the photos and fold of each pair of a file
    seed: int


class Extracting(Spec):
    faces: Output
    input: AnyInput
    trace: str | None
    cache: str  # the folder of each photo's row, named by all that the input's rows depend on
    folder: Path


class EmbedSpec(Extracting):
    """It fills the `cache` for a features job, with the rows of the faces from `first` to before `stop`."""

    upstream, unkeyed = ("faces",), ("input", "folder")
    first: int
    stop: int


class FeaturesSpec(Extracting):
    upstream, unkeyed = ("faces", "shards"), ("shards", "input", "folder")
    shards: list[Output]


class JoinSpec(Spec):
    """Its output serves wherever that of a features job does."""

    upstream = ("parts",)
    parts: list[Output]


class CheckLabelsSpec(Spec):
    """It judges by a face model's `rows` if there are any, and else by the `faces`."""

    upstream, unkeyed = ("photos", "faces", "rows"), ("input", "folder")
    photos: Output
    faces: Output
    rows: Output | None
    input: AnyInput | None
    folder: Path


class VirtualSpec(Spec):
    upstream, unkeyed = ("faces", "split", "distractors"), ("input",)
    faces: Output
    distractors: Output | None  # the faces of another dataset
    split: Output
    input: AnyInput
    settings: dict[str, Any]


class OnGalleries(Spec):
    """A job that reads each repeat's gallery: from `virtual` if there is one, and else from `rows`."""

    upstream: ClassVar[tuple[str, ...]] = ("split", "rows", "virtual", "distractors")
    split: Output
    rows: Output
    distractors: Output | None  # the rows of another dataset
    virtual: Output | None


class DistancesSpec(OnGalleries):
    settings: dict[str, Any]


class ClustersSpec(OnGalleries):
    settings: dict[str, Any]


class Trial(Message):
    """A grid point, and the key of its result for each features job that holds probes."""

    recipe: Recipe
    results: dict[Output, str]
    trace: str | None


class Fit(Message):
    """The grid points that one fit serves, and the job behind each ready-made argument of ``fit``."""

    trials: list[Trial]
    ready: dict[str, Output]


class Fitting(Spec):
    """A job that tries some grid points of one method, and stores the results of each alone."""

    split: Output
    rows: Output
    probes: list[Output]
    fits: list[Fit]
    input: AnyInput
    seed: int
    warm_up: bool
    folder: Path

    def result_keys(self) -> Iterable[str]:
        return (key for fit in self.fits for trial in fit.trials for key in trial.results.values())

    def traces(self) -> Iterable[str]:
        return (trial.trace for fit in self.fits for trial in fit.trials if trial.trace)


class EvaluateSpec(Fitting, OnGalleries):
    upstream, unkeyed = (*OnGalleries.upstream, "probes", "precomputed", "generic"), ("folder", "input")
    precomputed: list[Output]
    generic: Output | None  # the rows that hold the generic people, if the method gets any


class VerifySpec(Fitting):
    """Its galleries are many and small, so it makes their virtual samples itself."""

    upstream, unkeyed = ("split", "rows", "faces", "probes"), ("folder", "input")
    faces: Output
    samples: str | None  # a key for how virtual samples are made, if any are


class PointSpec(Message):
    swept: dict[str, Any]
    input: AnyInput
    result: str
    job: Output


class SweepSpec(Message):
    name: str
    variant_of: str | None
    estimator: str
    fixed: dict[str, Any]
    code: str
    traces: list[str]
    points: list[PointSpec]


class CaseSpec(Message):
    dataset: str
    protocol_name: str
    protocol: AnyProtocol
    gallery_size: int
    crowd: int | None
    cover: Cover
    split: Output
    sweeps: list[SweepSpec]
    deployments: dict[str, Output] = {}  # noqa: RUF012 (pydantic copies it)


class DeploySetting(Message):
    """A grid point, and for each part of its input the job that holds the samples."""

    swept: dict[str, Any]
    recipe: Recipe
    input: AnyInput
    trace: str | None
    gallery: list[list[Output]]  # The jobs of the dataset, and then those of any distractors.
    probes: list[list[Output]]  # The jobs for each occluder of the protocol.


class DeploySpec(Spec):
    """It reads a method's results on `cases` to select one of `settings`, and enrolls galleries with that."""

    upstream, unkeyed = ("split", "photos", "faces", "samples", "results"), ("folder",)
    method: str
    split: Output
    photos: list[Output]  # The fetch job of the dataset, and then that of any distractors.
    faces: list[Output]  # Their crop jobs.
    samples: list[Output]
    results: list[Output]
    cases: list[CaseSpec]
    settings: list[DeploySetting]
    rate: float
    seed: int
    folder: Path

    def traces(self) -> Iterable[str]:
        return (setting.trace for setting in self.settings if setting.trace)


class PairCaseSpec(Message):
    dataset: str
    protocol_name: str
    protocol: Pairs
    cover: Cover
    split: Output
    sweeps: list[SweepSpec]


class DataSpec(Message):
    listing: Listing
    faces: Output
    mixups: Output | None


class ReportSpec(Spec):
    upstream = ("faces", "mixups", "splits", "results")
    mixups: list[Output]
    faces: list[Output]
    splits: list[Output]
    results: list[Output]
    settings: ReportSettings
    seed: int
    datasets: dict[str, DataSpec]
    cases: list[CaseSpec]
    pair_cases: list[PairCaseSpec]
    not_run: dict[str, str]
    versions: dict[str, str]
    template: str  # The settings from which selected.yaml is made, as JSON.

    def result_keys(self) -> Iterable[str]:
        return (point.result for point in self.points())

    def points(self, dataset: str | None = None) -> Iterator[PointSpec]:
        cases: list[CaseSpec | PairCaseSpec] = [*self.cases, *self.pair_cases]
        sweeps = (sweep for case in cases if dataset in (None, case.dataset) for sweep in case.sweeps)
        return (point for sweep in sweeps for point in sweep.points)


SPECS: dict[str, type[Spec]] = {
    spec.step(): spec
    for spec in (
        *(
            FetchSpec,
            FindSpec,
            CropSpec,
            OccludeSpec,
            SplitSpec,
            PairSpec,
            EmbedSpec,
            FeaturesSpec,
            JoinSpec,
            CheckLabelsSpec,
            VirtualSpec,
        ),
        *(DistancesSpec, ClustersSpec, EvaluateSpec, DeploySpec, VerifySpec, ReportSpec),
    )
}
