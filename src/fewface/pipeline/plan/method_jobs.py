"""The jobs that sweep a method over its grid."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from fewface.config.grid_points import Point, points_of
from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.evaluation.protocols.base import Conditions, Cover
from fewface.evaluation.protocols.pairs import Pairs
from fewface.features.base import Input
from fewface.pipeline.cache.store import digest
from fewface.pipeline.plan.data_jobs import FACE_BYTES, DatasetJobs, Prepared
from fewface.pipeline.plan.graph import Code, Graph
from fewface.pipeline.specs import (
    SPECS,
    CaseSpec,
    DeploySetting,
    DeploySpec,
    EvaluateSpec,
    Fit,
    Output,
    PointSpec,
    SweepSpec,
    Trial,
    VerifySpec,
)
from fewface.search.memory_limit import check_matrix_fits
from fewface.settings import Resources

MAX_SHARES = 8  # the jobs of one sweep of an outside method that states no resources


@dataclass(frozen=True)
class Checked:
    """A grid point that can be run. Points with equal `fit` share one."""

    point: Point
    source: Prepared
    code: Code
    needs: dict[str, dict[str, Any]]
    fit: str
    scores: bool  # whether it scores every person, as a pair needs
    learns_generic: bool


class Galleries(NamedTuple):
    """The galleries of one split or pair job, each of `n_photos`."""

    data: DatasetJobs
    protocol: Conditions
    split: Output
    label: str
    n_photos: int
    others: DatasetJobs | None = None  # the dataset of the distractors
    generic: DatasetJobs | None = None  # that of the generic people, if there are any

    @property
    def verifies(self) -> bool:
        return isinstance(self.protocol, Pairs)

    @property
    def step(self) -> type[EvaluateSpec | VerifySpec]:
        return VerifySpec if self.verifies else EvaluateSpec


class MethodJobs:
    """Adds the jobs of one method to a graph. `not_set_up` has the reasons why any points are left out."""

    def __init__(self, graph: Graph, name: str, file: ParamsFile) -> None:
        self.graph, self.name, self.file, self.method = graph, name, file, file.params.methods[name]
        self.points: list[Checked] = []
        self.not_set_up: set[str] = set()
        sources: dict[int, Prepared | None] = {}
        for point in points_of(file, name):
            if id(point.input) not in sources:
                sources[id(point.input)] = self._prepare(point.input_name, point.input, point.members)
            if source := sources[id(point.input)]:
                self.points.append(self._check(point, source))

    def _prepare(self, name: str, spec: Input, members: tuple[Point, ...] = ()) -> Prepared | None:
        if len(spec.parts) > 1:
            return self._prepare_parts(name, spec, members)
        with self.file.at("inputs", name):
            code = self.graph.code(spec.code, spec.row_settings(), own=[type(spec).__module__])
            try:
                weights = spec.weights_digest(self.file.folder)
            except InputError as error:
                if not spec.optional:
                    raise
                self.not_set_up.add(str(error))
                return None
        threads = (spec.resources or Resources()).threads
        return Prepared(
            name,
            spec,
            code,
            digest(spec.row_settings(), weights, code, threads, self.graph.step_code("features")),
        )

    def _prepare_parts(self, name: str, spec: Input, members: tuple[Point, ...]) -> Prepared | None:
        names = [member.input_name for member in members for _ in member.input.parts] or [name] * len(
            spec.parts
        )
        parts = tuple(filter(None, map(self._prepare, names, spec.parts)))
        if len(parts) < len(names):
            return None
        making = [member.input for member in members if member.input.n_virtual]
        code = self.graph.code([], own=[type(own).__module__ for own in (spec, *making)])
        key = digest([part.key for part in parts], [own.settings() for own in making], code)
        return Prepared(name, spec, code, key, parts)

    def _check(self, point: Point, source: Prepared) -> Checked:
        recipe = point.recipe.model_dump()
        with self.file.at("methods", self.name, "estimator"):
            code = self.graph.code(point.recipe.code, recipe)

        def check() -> Any:
            from fewface.config.checks import checked  # slow, as it imports scikit-learn

            model = checked(point, self.file)
            return model.needs, model.query_params, model.scores, model.learns_generic

        checker = self.graph.index.digest("fewface.config.checks")
        subject = [recipe, code, source.key, self.file.params.seed, checker]
        needs, at_query, *able = self.graph.once(subject, check)
        at_fit = {name: value for name, value in point.recipe.params.items() if name not in at_query}
        fit = json.dumps([at_fit, needs, recipe["joins"]], sort_keys=True)
        return Checked(point, source, code, needs, fit, *able)

    def points_for(self, data: DatasetJobs, verifying: bool = False) -> list[Checked]:
        """Those whose input can be made from what the dataset holds, and that can do the task."""
        able = (checked for checked in self.points if checked.scores or not verifying)
        return [checked for checked in able if data.serves(checked.point.input)]

    def sweep(self, on: Galleries) -> dict[Cover, SweepSpec]:
        """Add the jobs for one split, and describe their results for each cover."""
        points = self.points_for(on.data, on.verifies)
        by_input: dict[int, list[Checked]] = defaultdict(list)
        for checked in points:
            by_input[id(checked.source)].append(checked)
        found = {id(c): specs for group in by_input.values() for c, specs in self._evaluate(on, group)}
        codes = [
            code for checked in points for code in (checked.code, *(p.code for p in checked.source.parts))
        ]
        return {
            cover: SweepSpec(
                name=self.name,
                variant_of=self.method.variant_of,
                estimator=str(self.method.estimator),
                fixed=self.method.params | ({"joins": self.method.joins} if self.method.joins else {}),
                code=digest(sorted({code.digest for code in codes}), self.graph.step_code(on.step.step())),
                traces=sorted({code.trace for code in codes if code.trace}),
                points=[found[id(checked)][cover] for checked in points],
            )
            for cover in on.protocol.covers
        }

    def deploy(self, on: Galleries, rate: float, cases: list[CaseSpec]) -> Output | None:
        """Add the job that measures a gallery on one split. The setting is selected on all of `cases`."""
        datasets = [on.data, *filter(None, [on.others])]
        settings = [
            DeploySetting(
                swept=checked.point.swept,
                recipe=checked.point.recipe,
                input=checked.source.spec,
                trace=checked.code.trace,
                gallery=[data.samples(checked.source) for data in datasets],
                probes=[on.data.samples(checked.source, cover) for cover in on.protocol.covers],
            )
            for checked in self.points_for(on.data)
            if all(part.view != "rows" for part in checked.source.spec.parts)
        ]
        if not (settings and self.method.deploy):
            return None
        entered = [
            case.model_copy(update={"sweeps": [sweep], "deployments": {}})
            for case in cases
            for sweep in case.sweeps
            if sweep.name == self.name
        ]
        spec = DeploySpec(
            method=self.name,
            split=on.split,
            photos=[data.fetch for data in datasets],
            faces=[data.faces() for data in datasets],
            samples=sorted(
                {job for setting in settings for jobs in setting.gallery + setting.probes for job in jobs}
            ),
            results=sorted({point.job for case in entered for point in case.sweeps[0].points}),
            cases=entered,
            settings=settings,
            rate=rate,
            seed=self.file.params.seed,
            folder=self.graph.folder,
        )
        label, n_bytes = f"{on.label}: {self.name}", on.n_photos * FACE_BYTES // 2
        return self.graph.add(spec, label, n_bytes=n_bytes, asked=self.method.resources)

    def _evaluate(self, on: Galleries, points: list[Checked]) -> list[tuple[Checked, dict[Cover, PointSpec]]]:
        """Add the jobs of the grid points that have one input."""
        graph, source, timed, asked = self.graph, points[0].source, on.protocol.timed, self.method.resources
        n_rows = on.n_photos * (1 + source.spec.n_virtual)
        n_bytes = n_rows * source.spec.row_bytes
        gallery: dict[str, Any] = {"split": on.split, "rows": on.data.rows(source, timed)}
        if on.verifies:
            gallery["faces"] = on.data.faces(source.spec.view)
            gallery["samples"] = digest(source.spec.settings(), source.key) if source.spec.n_virtual else None
        else:
            gallery["virtual"] = on.data.virtual(source, on.split, on.others, on.label, n_bytes)
            gallery["distractors"] = on.others.rows(source, timed) if on.others else None
        learns = self.method.generic and any(checked.learns_generic for checked in points)
        generic = on.generic.rows(source, timed) if on.generic and learns else None
        probes = {cover: on.data.rows(source, timed, cover) for cover in on.protocol.covers}
        if any("distances" in checked.needs for checked in points):
            with self.file.at("methods", self.name):
                check_matrix_fits(n_rows)
            n_bytes = max(n_bytes, 4 * n_rows**2)
        shared = [
            gallery,
            generic,
            self.file.params.seed,
            timed,
            (asked or Resources()).threads,
            graph.step_code(on.step.step()),
        ]

        def fit_of(group: list[Checked]) -> Fit:
            ready = {
                step: graph.add(
                    SPECS[step].model_validate(gallery | {"settings": settings}), on.label, n_bytes=n_bytes
                )
                for step, settings in group[0].needs.items()
                if not on.verifies
            }
            trials = []
            for checked in group:
                base = digest(checked.point.recipe.model_dump(), checked.code, ready, shared)
                results = {rows: digest(base, rows) for rows in probes.values()}
                trials.append(Trial(recipe=checked.point.recipe, results=results, trace=checked.code.trace))
            return Fit(trials=trials, ready=ready)

        by_fit: dict[str, list[Checked]] = defaultdict(list)
        for checked in points:
            by_fit[checked.point.recipe.model_dump_json() if on.verifies else checked.fit].append(checked)
        groups, is_ours = list(by_fit.values()), points[0].code.trace is None
        # A job's start takes longer than a fit of ours, and timed jobs run one after another anyway.
        n_jobs = len(groups) if asked else 1 if is_ours or timed else min(len(groups), MAX_SHARES)
        described = []
        for number in range(n_jobs):
            fits = [fit_of(group) for group in groups[number::n_jobs]]
            ready = sorted({job for fit in fits for job in fit.ready.values()})
            own: dict[str, Any] = {} if on.verifies else {"precomputed": ready, "generic": generic}
            spec = on.step(
                **gallery,
                **own,
                probes=list(probes.values()),
                fits=fits,
                input=source.spec,
                seed=self.file.params.seed,
                warm_up=timed and is_ours and not asked,
                folder=graph.folder,
            )
            label = f"{on.label}: {self.name}" + f", part {number + 1} of {n_jobs}" * (n_jobs > 1)
            job = graph.add(spec, label, n_bytes=n_bytes, asked=asked, alone=timed)
            for group, fit in zip(groups[number::n_jobs], fits, strict=True):
                for checked, trial in zip(group, fit.trials, strict=True):
                    specs = {
                        cover: PointSpec(
                            swept=checked.point.swept, input=source.spec, result=trial.results[rows], job=job
                        )
                        for cover, rows in probes.items()
                    }
                    described.append((checked, specs))
        return described
