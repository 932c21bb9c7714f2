"""From a params file to keyed jobs."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.config.selected import template_of
from fewface.config.sources import require_outside
from fewface.datasets.catalog import BUILTIN, MissingDataset, list_dataset
from fewface.errors import InputError
from fewface.loading import module_names
from fewface.pipeline.job import Job
from fewface.pipeline.plan.case_jobs import CaseJobs
from fewface.pipeline.plan.data_jobs import DatasetJobs
from fewface.pipeline.plan.graph import Graph
from fewface.pipeline.plan.method_jobs import MethodJobs
from fewface.pipeline.project import Project
from fewface.pipeline.specs import DataSpec, Output, ReportSpec, Spec


@dataclass(frozen=True)
class Plan:
    """All the jobs of a params file, each after those that it needs. The last is the `report`."""

    jobs: dict[Output, Job[Spec]]
    report: Output
    snapshots: list[Output]  # the fetch job of each built-in dataset

    @property
    def results(self) -> set[str]:
        return {key for job in self.jobs.values() for key in job.spec.result_keys()}

    @property
    def traces(self) -> set[str]:
        return {trace for job in self.jobs.values() for trace in job.spec.traces()}


def make_plan(file: ParamsFile, project: Project, download: bool = True) -> Plan:
    """Check a params file against its methods and its data, and work out its jobs."""
    return _Planner(file, project, download).plan()


class _Planner:
    def __init__(self, file: ParamsFile, project: Project, download: bool) -> None:
        self.file, self.params, self.project, self.download = file, file.params, project, download
        self.graph = Graph(project.store, file.folder)
        self.methods = {name: MethodJobs(self.graph, name, file) for name in self.params.methods}
        self.not_run = {
            name + ", in part" * bool(method.points): " ".join(sorted(method.not_set_up))
            for name, method in self.methods.items()
            if method.not_set_up
        }

    def plan(self) -> Plan:
        graph, settings = self.graph, self.params.report
        papers = [
            name.removesuffix("_paper") for name in module_names("fewface.studies") if name.endswith("_paper")
        ]
        self.file.require_known([settings.paper] if settings.paper else [], papers, "report", "paper")
        found = [data for name in self.params.datasets if (data := self._dataset(name))]
        self._require(bool(found) and any(method.points for method in self.methods.values()))
        self._match_inputs(found)
        cases = CaseJobs(self.file, self.methods, found)
        self.not_run |= cases.not_run
        self._require(bool(cases.all))
        points = [point for case in cases.all for sweep in case.sweeps for point in sweep.points]
        code = [graph.index.package("reporting"), graph.index.package("studies"), graph.step_code("report")]
        sources = [checked.source for method in self.methods.values() for checked in method.points]
        mixups = {data.name: data.mixups(sources) for data in found}
        spec = ReportSpec(
            mixups=list(filter(None, mixups.values())),
            faces=[data.faces() for data in found],
            splits=sorted({case.split for case in cases.all}),
            results=sorted(
                {point.job for point in points}
                | {job for case in cases.identifying for job in case.deployments.values()}
            ),
            settings=settings,
            seed=self.params.seed,
            datasets={
                data.name: DataSpec(listing=data.portable, faces=data.faces(), mixups=mixups[data.name])
                for data in found
            },
            cases=cases.identifying,
            pair_cases=cases.verifying,
            not_run=self.not_run,
            versions={"fewface": version("fewface")} | dict(sorted(graph.index.libraries.items())),
            template=json.dumps(template_of(self.file)),
        )
        report = graph.add(spec, "tables, plots and pages", code)
        graph.index.save()
        snapshots = sorted({data.fetch for data in found if data.listing.builtin})
        return Plan(graph.jobs, report, snapshots)

    def _require(self, has_work: bool) -> None:
        if not has_work:
            reasons = "\n".join(f"{name}: {reason}" for name, reason in self.not_run.items())
            raise self.file.error((), f"nothing can be run.\n{reasons}")

    def _dataset(self, name: str) -> DatasetJobs | None:
        dataset = self.params.datasets[name]
        source = dataset.source or name
        root = Path() if source in BUILTIN else self.file.folder
        if self.project.is_experiment and source not in BUILTIN and not (root / source).exists():
            root = self.project.home / root.relative_to(Path.cwd())  # DVC copies only what is tracked
        try:
            require_outside(root / source)
            listing = list_dataset(
                source, root, self.graph.store.sources, self.download, pattern=dataset.pattern
            )
        except InputError as error:
            if not (dataset.optional and isinstance(error, MissingDataset)):
                raise self.file.error(("datasets", name, "source"), str(error)) from None
            self.not_run[name] = f"There is no copy of {source}; see `fewface datasets`."
            return None
        return DatasetJobs(self.graph, name, listing, self.file)

    def _match_inputs(self, found: list[DatasetJobs]) -> None:
        """Photos and vectors may share a file, as long as each method suits some dataset."""
        for name, method in self.methods.items():
            unsuited = [data for data in found if method.points and not method.points_for(data)]
            for data in unsuited:
                holds = (
                    "photos, and no vectors of its own"
                    if data.listing.has_pictures
                    else "vectors, and no photos"
                )
                reason = f"The dataset {data.name} holds {holds}."
                if len(unsuited) == len(found):
                    advice = (
                        "Give the method another input."
                        if data.listing.has_pictures
                        else "Set `input: vectors`."
                    )
                    raise self.file.error(("methods", name, "input"), f"{reason} {advice}")
                self.not_run[f"{name} on {data.name}"] = reason
