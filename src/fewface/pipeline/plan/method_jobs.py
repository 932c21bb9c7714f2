"""Planning the jobs that run a method at each of its grid points."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from fewface.config.grid_points import GridPoint, expand_grid
from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.evaluation.protocols.base import BaseProtocol
from fewface.evaluation.protocols.pairs import PairProtocol
from fewface.features.base import Input
from fewface.imaging.occlusion import OcclusionLevel
from fewface.loading import is_builtin
from fewface.pipeline.cache.store import digest, key_of
from fewface.pipeline.plan.data_jobs import FACE_BYTES, DatasetJobs, PlannedInput
from fewface.pipeline.plan.graph import CodeVersion, JobGraph, digest_without_names
from fewface.pipeline.specs import (
    SPECS,
    CaseSpec,
    DeploySetting,
    DeploySpec,
    EvaluateSpec,
    FitPoint,
    Output,
    PointSpec,
    SharedFit,
    SweepSpec,
    VerifySpec,
)
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.self_test import tested_input
from fewface.search.memory_limit import check_matrix_fits
from fewface.settings import Resources

# A sweep of a method from outside fewface that states no `resources` is divided into at most this many jobs.
_MAX_JOBS_PER_SWEEP = 8


@dataclass(frozen=True, eq=False)
class PlannedPoint:
    """A grid point whose estimator has been built and checked."""

    swept: dict[str, Any]  # The values of the swept hyperparameters.
    recipe: Recipe
    input: PlannedInput
    code: CodeVersion
    precomputable: dict[str, dict[str, Any]]  # The settings of each argument of ``fit`` that a job computes.
    fit_key: str  # Points with the same input and the same `fit_key` share one fit.
    scores_everyone: bool  # Whether it scores every enrolled person, as verification needs.
    learns_generic: bool  # Whether it can learn from generic people.


class PlannedSplit(NamedTuple):
    """A split or pair job, with what the jobs that use its galleries need to know."""

    dataset: DatasetJobs
    protocol: BaseProtocol
    output: Output
    name: str  # The protocol's name in paths, with the gallery's size if the protocol has several.
    label: str
    n_photos: int  # In one gallery.
    distractors: DatasetJobs | None = None  # The distractors' dataset, if it is another one.
    generic: DatasetJobs | None = None  # The generic people's dataset, if there are any.

    @property
    def is_verification(self) -> bool:
        return isinstance(self.protocol, PairProtocol)

    @property
    def spec_class(self) -> type[EvaluateSpec | VerifySpec]:
        """Return the kind of job that runs a method on this split."""
        return VerifySpec if self.is_verification else EvaluateSpec


class _FittingData(NamedTuple):
    """The jobs that hold the data for all the grid points with one input, on one split."""

    gallery_fields: dict[str, Any]  # The fields of a spec that say where the galleries are.
    generic: Output | None  # The features job with the generic people.
    probes: dict[OcclusionLevel | None, Output]  # The features job for each occlusion.
    n_bytes: int  # The rough size of a fit's largest array.


class MethodJobs:
    """Checks one method's grid points, and adds their jobs to the graph on demand.

    A point whose optional input is not set up is left out of `points`, and `setup_problems` says why.
    """

    def __init__(self, graph: JobGraph, name: str, file: ParamsFile) -> None:
        self.graph = graph
        self.name = name
        self.file = file
        self.method = file.params.methods[name]
        self.points: list[PlannedPoint] = []
        self.setup_problems: set[str] = set()
        inputs: dict[int, PlannedInput | None] = {}
        for point in expand_grid(file, name):
            if id(point.input) not in inputs:
                inputs[id(point.input)] = self._plan_input(point.input_name, point.input, point.members)
            if input_ := inputs[id(point.input)]:
                self.points.append(self._plan_point(point, input_))

    def _plan_input(self, name: str, spec: Input, members: tuple[GridPoint, ...] = ()) -> PlannedInput | None:
        """Return an input with its key, or None if it is optional and its model is not set up."""
        if len(spec.parts) > 1:
            return self._plan_joined_input(name, spec, members)
        with self.file.errors_at("inputs", name):
            code = self.graph.code_version(
                spec.user_code_paths,
                spec.row_settings(),
                depends=getattr(spec, "depends", None),
                fewface_modules=[type(spec).__module__],
            )
            try:
                weights = spec.weights_digest(self.file.folder)
            except InputError as error:
                if not spec.optional:
                    raise
                self.setup_problems.add(str(error))
                return None
            spec = tested_input(spec, self.file.folder)
        threads = (spec.resources or Resources()).threads
        key = digest(spec.row_settings(), weights, code, threads, self.graph.step_digest("features"))
        return PlannedInput(name, spec, code, key)

    def _plan_joined_input(
        self, name: str, spec: Input, members: tuple[GridPoint, ...]
    ) -> PlannedInput | None:
        """Return the input of a fusion with its key, or None if any of its parts is not set up."""
        if members:
            part_names = [member.input_name for member in members for _ in member.input.parts]
        else:
            part_names = [name for _ in spec.parts]
        parts = tuple(filter(None, map(self._plan_input, part_names, spec.parts)))
        if len(parts) < len(part_names):
            return None
        # The members make their own virtual samples, so the parts' keys do not cover those.
        virtual_inputs = [member.input for member in members if member.input.n_virtual]
        modules = [type(input_).__module__ for input_ in (spec, *virtual_inputs)]
        code = self.graph.code_version([], fewface_modules=modules)
        key = digest([part.key for part in parts], [input_.settings() for input_ in virtual_inputs], code)
        return PlannedInput(name, tested_input(spec, self.file.folder), code, key, parts)

    def _plan_point(self, point: GridPoint, input_: PlannedInput) -> PlannedPoint:
        """Check a grid point by building its estimator, and return it with what the estimator can do."""
        recipe = point.recipe.model_dump()
        with self.file.errors_at("methods", self.name, "estimator"):
            code = self.graph.code_version(point.recipe.code, recipe, depends=self._depends_of(point))

        def check() -> Any:
            from fewface.config.checks import build_checked_model  # This is slow, as it imports scikit-learn.

            model = build_checked_model(point, self.file)
            return model.needs, model.query_params, model.has_scores, model.learns_generic

        checking_code = self.graph.index.digest("fewface.config.checks")
        subject = [recipe, code, input_.key, self.file.params.seed, checking_code]
        precomputable, query_params, scores_everyone, learns_generic = self.graph.cached_check(subject, check)
        fit_params = {name: value for name, value in point.recipe.params.items() if name not in query_params}
        fit_key = json.dumps([fit_params, precomputable, recipe["joins"]], sort_keys=True)
        return PlannedPoint(
            point.swept, point.recipe, input_, code, precomputable, fit_key, scores_everyone, learns_generic
        )

    def _depends_of(self, point: GridPoint) -> list[str] | None:
        """Return a method's `depends`. A fusion without one has its members', if all their own code has."""
        depends = self.file.params.methods[point.method].depends
        if depends is not None or not (point.members and is_builtin(point.recipe.estimator)):
            return depends
        outside = [member for member in point.members if not all(map(is_builtin, member.recipe.code))]
        lists = list(map(self._depends_of, outside))
        return None if None in lists else [entry for entries in lists for entry in entries or ()]

    def points_for(self, dataset: DatasetJobs, verifying: bool = False) -> list[PlannedPoint]:
        """Return the grid points whose input the dataset can provide and, if `verifying`, that can verify."""
        return [
            point
            for point in self.points
            if dataset.can_provide(point.input.spec) and (point.scores_everyone or not verifying)
        ]

    def sweep(self, split: PlannedSplit) -> dict[OcclusionLevel | None, SweepSpec]:
        """Add the jobs that run the method on one split. Return where the results are, for each occlusion."""
        points = self.points_for(split.dataset, split.is_verification)
        by_input: dict[int, list[PlannedPoint]] = defaultdict(list)
        for point in points:
            by_input[id(point.input)].append(point)
        point_specs: dict[PlannedPoint, dict[OcclusionLevel | None, PointSpec]] = {}
        for group in by_input.values():
            point_specs |= self._add_fitting_jobs(split, group)
        versions = {point.code for point in points}
        versions |= {part.code for point in points for part in point.input.parts}
        step_digest = self.graph.step_digest(split.spec_class.step())
        return {
            occlusion: SweepSpec(
                name=self.name,
                variant_of=self.method.variant_of,
                estimator=str(self.method.estimator),
                fixed=self.method.params | ({"joins": self.method.joins} if self.method.joins else {}),
                code=digest(sorted({version.digest for version in versions}), step_digest),
                traces=sorted({version.trace for version in versions if version.trace}),
                points=[point_specs[point][occlusion] for point in points],
            )
            for occlusion in split.protocol.occlusion_levels
        }

    def deploy(self, split: PlannedSplit, rate: float, cases: list[CaseSpec]) -> Output | None:
        """Add the job that measures a gallery on one split, at the setting that is selected on all `cases`.

        Return None if the method has ``deploy: false``, or takes only a dataset's vectors.
        """
        datasets = [split.dataset, split.distractors] if split.distractors else [split.dataset]
        settings = [
            DeploySetting(
                swept=point.swept,
                recipe=point.recipe,
                input=point.input.spec,
                trace=point.code.trace,
                gallery=[dataset.samples(point.input) for dataset in datasets],
                probes=[
                    split.dataset.samples(point.input, occlusion)
                    for occlusion in split.protocol.occlusion_levels
                ],
            )
            for point in self.points_for(split.dataset)
            if all(part.view != "rows" for part in point.input.spec.parts)
        ]
        if not (settings and self.method.deploy):
            return None
        # The other methods are left out of the cases, so that they do not affect this job's key.
        method_cases = [
            case.model_copy(update={"sweeps": [sweep], "deployments": {}})
            for case in cases
            for sweep in case.sweeps
            if sweep.name == self.name
        ]
        sample_jobs = {
            job for setting in settings for jobs in setting.gallery + setting.probes for job in jobs
        }
        spec = DeploySpec(
            method=self.name,
            split=split.output,
            photos=[dataset.fetch for dataset in datasets],
            faces=[dataset.faces() for dataset in datasets],
            samples=sorted(sample_jobs),
            results=sorted({point.job for case in method_cases for point in case.sweeps[0].points}),
            cases=method_cases,
            settings=settings,
            false_positive_rate=rate,
            seed=self.file.params.seed,
            folder=self.graph.folder,
        )
        n_bytes = split.n_photos * FACE_BYTES // 2
        names = [split.dataset.name, split.name, self.name]
        return self.graph.add(
            spec, names, f"{split.label}: {self.name}", n_bytes=n_bytes, resources=self.method.resources
        )

    def _add_fitting_jobs(
        self, split: PlannedSplit, points: list[PlannedPoint]
    ) -> dict[PlannedPoint, dict[OcclusionLevel | None, PointSpec]]:
        """Add the evaluate or verify jobs of grid points with one input. Return where each result will be."""
        data = self._add_data_jobs(split, points)
        timed = split.protocol.timed
        resources = self.method.resources
        is_fewface_code = points[0].code.trace is None
        groups = _group_by_fit(points, split)
        if resources:
            n_jobs = len(groups)
        elif is_fewface_code or timed:
            # Starting a job takes longer than a fit of fewface's methods, and timed jobs run in turn anyway.
            n_jobs = 1
        else:
            n_jobs = min(len(groups), _MAX_JOBS_PER_SWEEP)

        point_specs = {}
        for number in range(n_jobs):
            job_groups = groups[number::n_jobs]
            fits = [self._shared_fit(split, group, data) for group in job_groups]
            fields = dict(data.gallery_fields)
            if not split.is_verification:
                fields["precomputed"] = sorted({job for fit in fits for job in fit.precomputed.values()})
                fields["generic"] = data.generic
            spec = split.spec_class(
                **fields,
                probes=list(data.probes.values()),
                fits=fits,
                input=points[0].input.spec,
                seed=self.file.params.seed,
                warm_up=timed and is_fewface_code and not resources,
                folder=self.graph.folder,
            )
            label = f"{split.label}: {self.name}"
            name = self.name
            if n_jobs > 1:
                name += f".part-{number + 1}"
                label += f", part {number + 1} of {n_jobs}"
            names = [split.dataset.name, split.name, points[0].input.name, name]
            job = self.graph.add(
                spec, names, label, n_bytes=data.n_bytes, resources=resources, exclusive=timed
            )
            for group, fit in zip(job_groups, fits, strict=True):
                for point, fit_point in zip(group, fit.points, strict=True):
                    point_specs[point] = {
                        occlusion: PointSpec(
                            swept=point.swept,
                            input=point.input.spec,
                            result=fit_point.results[probes],
                            job=job,
                        )
                        for occlusion, probes in data.probes.items()
                    }
        return point_specs

    def _add_data_jobs(self, split: PlannedSplit, points: list[PlannedPoint]) -> _FittingData:
        """Add the jobs that hold the galleries, generic people and probes for grid points with one input."""
        dataset, input_, timed = split.dataset, points[0].input, split.protocol.timed
        n_samples = split.n_photos * (1 + input_.spec.n_virtual)
        n_bytes = n_samples * input_.spec.row_bytes
        fields: dict[str, Any] = {"split": split.output, "features": dataset.features(input_, timed)}
        if split.is_verification:
            fields["faces"] = dataset.faces(input_.spec.view)
            fields["virtual_key"] = (
                digest(input_.spec.settings(), input_.key) if input_.spec.n_virtual else None
            )
        else:
            fields["virtual"] = dataset.virtual(
                input_, split.output, split.distractors, split.name, split.label, n_bytes
            )
            fields["distractors"] = split.distractors.features(input_, timed) if split.distractors else None
        generic = None
        if split.generic and self.method.generic and any(point.learns_generic for point in points):
            generic = split.generic.features(input_, timed)
        probes = {
            occlusion: dataset.features(input_, timed, occlusion)
            for occlusion in split.protocol.occlusion_levels
        }
        if any("distances" in point.precomputable for point in points):
            with self.file.errors_at("methods", self.name):
                check_matrix_fits(n_samples)
            n_bytes = max(n_bytes, 4 * n_samples**2)  # The distance matrix is of float32.
        return _FittingData(fields, generic, probes, n_bytes)

    def _shared_fit(self, split: PlannedSplit, points: list[PlannedPoint], data: _FittingData) -> SharedFit:
        """Add the jobs that precompute arguments for one fit, and return the fit with its results' keys."""
        precomputed = {}
        if not split.is_verification:
            for step, settings in points[0].precomputable.items():
                spec = SPECS[step].model_validate(data.gallery_fields | {"settings": settings})
                name = points[0].input.name
                if "n_clusters" in settings:
                    name += f".k-{settings['n_clusters']}"
                names = [split.dataset.name, split.name, name]
                precomputed[step] = self.graph.add(spec, names, split.label, n_bytes=data.n_bytes)
        # A result's key does not depend on the other points of its job, so any sweep can reuse the result.
        conditions = [
            data.gallery_fields,
            data.generic,
            self.file.params.seed,
            split.protocol.timed,
            (self.method.resources or Resources()).threads,
            self.graph.step_digest(split.spec_class.step()),
        ]
        fit_points = []
        for point in points:
            point_key = digest_without_names(point.recipe.model_dump(), point.code, precomputed, conditions)
            results = {probes: digest(point_key, key_of(probes)) for probes in data.probes.values()}
            fit_points.append(FitPoint(recipe=point.recipe, results=results, trace=point.code.trace))
        return SharedFit(points=fit_points, precomputed=precomputed)


def _group_by_fit(points: list[PlannedPoint], split: PlannedSplit) -> list[list[PlannedPoint]]:
    """Return the groups of grid points that share a fit. In verification, only equal recipes do."""
    groups: dict[str, list[PlannedPoint]] = defaultdict(list)
    for point in points:
        groups[point.recipe.model_dump_json() if split.is_verification else point.fit_key].append(point)
    return list(groups.values())
