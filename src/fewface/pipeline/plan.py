"""From a params file to keyed jobs."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from fewface.config.params import ParamsFile
from fewface.config.sources import require_outside
from fewface.datasets.catalog import BUILTIN, MissingDataset, list_dataset
from fewface.errors import InputError
from fewface.evaluation.open_set import calibration_size, require_strangers
from fewface.evaluation.probes import Probes
from fewface.evaluation.roles import Role, number_people
from fewface.loading import module_names
from fewface.pipeline.data_jobs import DatasetJobs
from fewface.pipeline.graph import Graph
from fewface.pipeline.job import Job
from fewface.pipeline.method_jobs import Galleries, MethodJobs
from fewface.pipeline.project import Project
from fewface.pipeline.specs import CaseSpec, DataSpec, Output, Report, Spec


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
        if not found or not any(method.points for method in self.methods.values()):
            reasons = "\n".join(f"{name}: {reason}" for name, reason in self.not_run.items())
            raise self.file.error((), f"nothing can be run.\n{reasons}")
        self._match_inputs(found)
        cases = [case for data in found for case in self._cases(data)]
        points = [point for case in cases for sweep in case.sweeps for point in sweep.points]
        code = [graph.index.package("reporting"), graph.index.package("studies"), graph.step_code("report")]
        spec = Report(
            faces=[data.faces() for data in found],
            splits=sorted({case.split for case in cases}),
            results=sorted({point.job for point in points}),
            settings=settings,
            seed=self.params.seed,
            datasets={data.name: DataSpec(listing=data.portable, faces=data.faces()) for data in found},
            cases=cases,
            not_run=self.not_run,
            versions={"fewface": version("fewface")} | dict(sorted(graph.index.libraries.items())),
        )
        report = graph.add(spec, "tables, plots and pages", code)
        graph.index.save()
        snapshots = sorted({data.fetch for data in found if data.listing.builtin})
        return Plan(graph.jobs, report, snapshots)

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

    def _cases(self, data: DatasetJobs) -> list[CaseSpec]:
        """A case is one set of probes, on which methods are compared."""
        cases = []
        for name, protocol in self.file.protocols_of(data.name).items():
            methods = [self.methods[own] for own in dict.fromkeys(protocol.methods or self.methods)]
            methods = [method for method in methods if method.points_for(data)]
            views = {checked.point.input.view for method in methods for checked in method.points_for(data)}
            if "rows" in views and any(protocol.covers):
                problem = (
                    f"the vectors of {data.name} cannot be covered. Leave out the methods that take them."
                )
                raise self.file.error(("protocols", name, "occlusion"), problem)
            for size in protocol.sizes:
                per_person = self._try_split(data, name, size)
                label = f"{data.name}, {name}, {per_person.max()} a person"
                on = Galleries(
                    data, protocol, data.split(protocol, size, label), label, int(per_person.sum())
                )
                sweeps = [method.sweep(on) for method in methods]
                cases += [
                    CaseSpec(
                        dataset=data.name,
                        protocol_name=name,
                        protocol=protocol,
                        gallery_size=protocol.size_shown(size, int(per_person.max())),
                        cover=cover,
                        split=on.split,
                        sweeps=[sweep[cover] for sweep in sweeps],
                    )
                    for cover in protocol.covers
                ]
        return cases

    def _try_split(self, data: DatasetJobs, name: str, size: int) -> np.ndarray:
        """Refuse a protocol that the data cannot support. Gives each person's number of gallery images."""
        records, protocol = data.listing.records, self.params.protocols[name]
        picture = np.unique([record.sha256 for record in records], return_inverse=True)[1]
        person = number_people(records)[1]
        place: tuple[str, ...] = ("protocols", name)
        try:
            roles = protocol.split(records, picture, size, self.params.seed)
            place += ("false_positive_rates",)
            probes = Probes.of(roles, person, np.ones(len(person), bool), self.params.seed)
            for rate in protocol.false_positive_rates or []:
                require_strangers(calibration_size(probes), rate)
        except InputError as error:
            raise self.file.error(place, f"on {data.name}, {error}") from None
        return np.bincount(person[roles[0] == Role.GALLERY])
