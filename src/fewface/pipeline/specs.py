"""Specs: the typed records in which the planner tells each job what to compute.

Some fields recur:

- Fields of type `Output` name the jobs whose files are read. `photos` is a dataset's fetch job, `faces` a
  crop or occlude job, `features` a features or join job, and `split` a split or pair job.
- `trace` is the trace of the user's code that the job runs, or None if it runs only fewface's.
- `folder` is where the relative paths of the params file start.
- `detector` and `weights` are the face detector's name and the location of its model.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic.alias_generators import to_snake

from fewface.config.schema import AnyProtocol, ReportSettings
from fewface.datasets.listing.records import Listing
from fewface.evaluation.protocols.pairs import PairProtocol
from fewface.features.base import AnyInput, View
from fewface.imaging.occlusion import Occluder, OcclusionLevel
from fewface.pipeline.cache.store import key_of
from fewface.pipeline.message import Message
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.preprocessing.occluded_photos import PhotoOcclusion
from fewface.recognition.preprocessing.photo_cache import Depth

Output = str
"""The name of a job's output, ``<step>/<names>-<key>``, which is its folder in the cache."""


class Spec(Message):
    """The base of all specs. Each is run by the module of `steps` with its name: `FetchSpec` by `fetch`."""

    wildcards: ClassVar[tuple[str, ...]] = ("dataset",)
    """What the names in the path of the job's output stand for. They are the rule's wildcards."""

    upstream: ClassVar[tuple[str, ...]] = ()
    """The fields that name other jobs' outputs. They are the rule's inputs."""

    unkeyed: ClassVar[tuple[str, ...]] = ()
    """The fields that the key leaves out, since they only locate files, or something else stands for them."""

    any_threads: ClassVar[bool] = False
    """Whether the result is the same on any number of threads."""

    @classmethod
    def step(cls) -> str:
        """Return the name of the rule, which is also that of its module in `steps`."""
        return to_snake(cls.__name__.removesuffix("Spec"))

    def upstream_outputs(self, *fields: str) -> Iterator[Output]:
        """Yield the outputs that the given fields name, or that all the upstream fields do."""
        for field in fields or self.upstream:
            value = getattr(self, field)
            if isinstance(value, str):
                yield value
            elif value is not None:
                yield from value

    def result_keys(self) -> Iterable[str]:
        """Return the keys of the results that the job computes or reports."""
        return ()

    def traces(self) -> Iterable[str]:
        """Return the traces of the user's code that the job runs."""
        trace = getattr(self, "trace", None)
        return [trace] if trace else []


class FetchSpec(Spec):
    """Store a dataset's listing."""

    unkeyed = ("listing", "pattern")

    listing: Listing
    pattern: str | None  # The dataset's `pattern`, with which `fewface clean` lists it again.
    content_digest: str  # It stands for the listing in the key, so that a dataset may be moved.


class FindSpec(Spec):
    """Fill a crop job's `cache` for one shard. The key covers no photo outside the shard."""

    wildcards = ("dataset", "shard")
    upstream = ("photos",)
    unkeyed = ("photos", "shard", "weights", "folder")

    photos: Output | None  # Only a built-in dataset's photos are read from its fetch job.
    shard: Listing
    content_digest: str  # It stands for the shard in the key.
    depth: Depth
    occlusion: PhotoOcclusion | None
    detector: str
    weights: str | None
    trace: str | None
    cache: str
    folder: Path


class CropSpec(Spec):
    """Preprocess a dataset's photos into one array of face images."""

    wildcards = ("dataset", "view")
    upstream = ("photos", "shards", "after")
    unkeyed = ("shards", "location", "weights", "folder")
    any_threads = True

    photos: Output
    shards: list[Output]  # The find jobs of a large dataset.
    # The crop job of the grey faces, whose cached detections this one reuses. If this one is the first with
    # its `occlusion`, it is that of the unoccluded faces.
    after: Output | None
    occlusion: PhotoOcclusion | None  # What is drawn on each photo first.
    view: View
    crop: Literal["auto", "none", "detect"]
    detector: str
    weights: str | None
    trace: str | None
    cache: str  # The folder in which each photo's crops are cached.
    fixed_size: bool  # Whether uncropped images get the size at which a gallery stores them.
    location: Path  # Where the dataset is at present.
    folder: Path


class OccludeSpec(Spec):
    """Hide a `fraction` of every face behind an occluder of some `kind`."""

    wildcards = ("dataset", "view")
    upstream = ("faces",)
    unkeyed = ("weights", "folder")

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
    """Give each photo its role in every repeat of a protocol."""

    wildcards = ("dataset", "protocol")
    upstream = ("photos", "faces", "occluded", "distractors", "generic")
    unkeyed = ("protocol",)

    photos: Output
    faces: Output
    occluded: list[Output]  # If the protocol occludes photos, the crop job for each occlusion.
    distractors: Output | None  # The fetch job of the distractors' dataset.
    generic: list[Output]  # The fetch and crop jobs of another dataset that gives the generic people, if any.
    protocol: AnyProtocol
    settings: dict[str, Any]  # The protocol's settings that affect the split. They stand for it in the key.
    gallery_size: int  # In photos per person.
    gallery_people: int | None  # How many people are enrolled. None means all.
    seed: int


class PairSpec(Spec):
    """Choose the pairs to verify, and their background galleries."""

    wildcards = ("dataset", "protocol")
    upstream = ("photos", "faces")
    unkeyed = ("protocol",)

    photos: Output
    faces: Output
    protocol: PairProtocol
    settings: dict[str, Any]  # The protocol's settings that affect the pairs. They stand for it in the key.
    listed_pairs: list[tuple[int, int, int]]  # The two photos and the fold of each pair in a pairs file.
    seed: int


class ExtractionSpec(Spec):
    """The fields of the jobs that compute an input's feature vectors."""

    faces: Output
    input: AnyInput
    is_aligned: bool  # Whether the faces' detector has aligned them as the input needs.
    trace: str | None
    cache: str  # The folder of each photo's vector. Its name is a key, which stands for the input.
    folder: Path


class EmbedSpec(ExtractionSpec):
    """Fill a features job's `cache` for one shard: the faces in ``range(start, stop)``."""

    wildcards = ("dataset", "input", "shard")
    upstream = ("faces",)
    unkeyed = ("input", "folder")

    start: int
    stop: int


class FeaturesSpec(ExtractionSpec):
    """Compute the feature vectors of all faces, as one array."""

    wildcards = ("dataset", "input")
    upstream = ("faces", "shards")
    unkeyed = ("shards", "input", "folder")

    shards: list[Output]  # The embed jobs of a large dataset.


class JoinSpec(Spec):
    """Concatenate the vectors of several features jobs. The output serves wherever one of theirs does."""

    wildcards = ("dataset", "input")
    upstream = ("parts",)

    parts: list[Output]


class CheckLabelsSpec(Spec):
    """Look for label errors, by a face model's `features` if there are any, and else by the `faces`."""

    upstream = ("photos", "faces", "features")
    unkeyed = ("input", "folder")

    photos: Output
    faces: Output
    features: Output | None
    input: AnyInput | None  # The face model.
    folder: Path


class VirtualSpec(Spec):
    """Compute the feature vectors of each repeat's gallery, with its virtual samples."""

    wildcards = ("dataset", "protocol", "input")
    upstream = ("faces", "split", "distractors")
    unkeyed = ("input",)

    faces: Output
    distractors: Output | None  # The crop job of the distractors' dataset.
    split: Output
    input: AnyInput
    settings: dict[str, Any]  # The input's settings, which stand for it in the key.


class GalleryJobSpec(Spec):
    """The fields of the jobs that read each gallery, from `virtual` if set and else from `features`."""

    wildcards: ClassVar[tuple[str, ...]] = ("dataset", "protocol", "input")
    upstream: ClassVar[tuple[str, ...]] = ("split", "features", "virtual", "distractors")

    split: Output
    features: Output
    distractors: Output | None  # The features job of the distractors' dataset.
    virtual: Output | None


class DistancesSpec(GalleryJobSpec):
    """Compute each gallery's distance matrix, with `settings` as keyword arguments."""

    settings: dict[str, Any]


class ClustersSpec(GalleryJobSpec):
    """Cluster each gallery, with `settings` as keyword arguments."""

    settings: dict[str, Any]


class FitPoint(Message):
    """A grid point that a job is to compute."""

    recipe: Recipe
    results: dict[Output, str]  # The key of its result for each features job that holds probes.
    trace: str | None


class SharedFit(Message):
    """The grid points that need only one fit, since they differ only in settings that apply to queries."""

    points: list[FitPoint]
    precomputed: dict[str, Output]  # The job behind each precomputed argument of ``fit``.


class FittingSpec(Spec):
    """The fields of the jobs that run some grid points of one method, and store each result separately."""

    wildcards: ClassVar[tuple[str, ...]] = ("dataset", "protocol", "input", "method")

    split: Output
    features: Output
    probes: list[Output]  # A features job for each occlusion of the protocol, including none.
    fits: list[SharedFit]
    input: AnyInput
    seed: int
    warm_up: bool  # Whether an untimed fit comes first, to load compiled code.
    folder: Path

    def result_keys(self) -> Iterable[str]:
        return (key for fit in self.fits for point in fit.points for key in point.results.values())

    def traces(self) -> Iterable[str]:
        return (point.trace for fit in self.fits for point in fit.points if point.trace)


class EvaluateSpec(FittingSpec, GalleryJobSpec):
    """Fit a method on each gallery, and identify the probes."""

    upstream = (*GalleryJobSpec.upstream, "probes", "precomputed", "generic")
    unkeyed = ("folder", "input")

    precomputed: list[Output]  # The distances and clusters jobs of all its fits.
    generic: Output | None  # The features job that holds the generic people, if the method gets any.


class VerifySpec(FittingSpec):
    """Score pairs with a method. The galleries are many and small, so the job makes their virtual samples."""

    upstream = ("split", "features", "faces", "probes")
    unkeyed = ("folder", "input")

    faces: Output
    virtual_key: str | None  # A key for how virtual samples are made, or None if the input makes none.


class PointSpec(Message):
    """Where to find the result of one grid point on one case."""

    swept: dict[str, Any]  # The values of the swept hyperparameters.
    input: AnyInput
    result: str  # The result's key.
    job: Output  # The job that computes it.


class SweepSpec(Message):
    """One method's grid points on one case."""

    name: str
    variant_of: str | None
    estimator: str
    fixed: dict[str, Any]  # The hyperparameters that are not swept.
    code: str  # The code digest of the method, its inputs and the step.
    traces: list[str]
    points: list[PointSpec]


class CaseSpec(Message):
    """One case of identification, with a sweep for each method."""

    dataset: str
    protocol_name: str
    protocol: AnyProtocol
    gallery_size: int  # In photos per person.
    gallery_people: int | None  # How many people are enrolled. None means all.
    occlusion: OcclusionLevel | None
    split: Output
    sweeps: list[SweepSpec]
    # The deploy job of each method that has one.
    deployments: dict[str, Output] = {}  # noqa: RUF012 (pydantic copies it)


class PairCaseSpec(Message):
    """One case of verification, with a sweep for each method."""

    dataset: str
    protocol_name: str
    protocol: PairProtocol
    occlusion: OcclusionLevel | None
    split: Output
    sweeps: list[SweepSpec]


class DeploySetting(Message):
    """A grid point that a deploy job may select. Each inner list has a job per part of the point's input."""

    swept: dict[str, Any]
    recipe: Recipe
    input: AnyInput
    trace: str | None
    gallery: list[list[Output]]  # The jobs with the dataset's samples, and then those of any distractors.
    probes: list[list[Output]]  # The jobs with the probes' samples, for each occlusion of the protocol.


class DeploySpec(Spec):
    """Select one of `settings` by a method's results on `cases`, and measure galleries enrolled with it."""

    wildcards = ("dataset", "protocol", "method")
    upstream = ("split", "photos", "faces", "samples", "results")
    unkeyed = ("folder",)

    method: str
    split: Output
    photos: list[Output]  # The fetch job of the dataset, and then that of any distractors.
    faces: list[Output]  # Their crop jobs.
    samples: list[Output]  # All the jobs that `settings` name.
    results: list[Output]  # The method's evaluate jobs on `cases`.
    cases: list[CaseSpec]
    settings: list[DeploySetting]
    false_positive_rate: float
    seed: int
    folder: Path

    def traces(self) -> Iterable[str]:
        return (setting.trace for setting in self.settings if setting.trace)


class DatasetSpec(Message):
    """A dataset as the report needs it."""

    listing: Listing  # Without its location.
    faces: Output
    label_check: Output | None  # Its check_labels job.


class ReportSpec(Spec):
    """Write the report. The upstream fields list the jobs that `datasets` and the cases refer to."""

    wildcards = ("study",)
    upstream = ("faces", "label_checks", "splits", "results")

    label_checks: list[Output]
    faces: list[Output]
    splits: list[Output]
    results: list[Output]  # The evaluate, verify and deploy jobs.
    settings: ReportSettings
    seed: int
    datasets: dict[str, DatasetSpec]
    cases: list[CaseSpec]
    pair_cases: list[PairCaseSpec]
    not_run: dict[str, str]  # Each dataset, protocol or method that was left out, with the reason.
    versions: dict[str, str]  # Those of fewface, Python and the libraries.
    template: str  # The settings from which selected.yaml is made, as JSON.

    def result_keys(self) -> Iterable[str]:
        yield from (point.result for point in self.points())
        yield from (key_of(output) for case in self.cases for output in case.deployments.values())

    def points(self, dataset: str | None = None) -> Iterator[PointSpec]:
        """Yield the grid points of every case, or of one dataset's cases."""
        cases: list[CaseSpec | PairCaseSpec] = [*self.cases, *self.pair_cases]
        for case in cases:
            if dataset in (None, case.dataset):
                for sweep in case.sweeps:
                    yield from sweep.points


# The spec of each step, by the step's name.
SPECS: dict[str, type[Spec]] = {
    spec.step(): spec
    for spec in (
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
        DistancesSpec,
        ClustersSpec,
        EvaluateSpec,
        DeploySpec,
        VerifySpec,
        ReportSpec,
    )
}
