"""Making the plan: checking a params file against its data and methods, and listing its jobs."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from fewface.config.params import ParamsFile
from fewface.config.selected import selected_yaml_template
from fewface.config.sources import require_cwd_outside
from fewface.datasets.catalog import BUILTIN_DATASETS, MissingDataset, list_dataset
from fewface.errors import InputError
from fewface.loading import submodule_names
from fewface.pipeline.job import Job
from fewface.pipeline.plan.case_jobs import CaseJobs
from fewface.pipeline.plan.data_jobs import DatasetJobs
from fewface.pipeline.plan.graph import JobGraph
from fewface.pipeline.plan.method_jobs import MethodJobs
from fewface.pipeline.project import Project
from fewface.pipeline.specs import DatasetSpec, Output, ReportSpec, Spec


@dataclass(frozen=True)
class Plan:
    """All the jobs of a params file, each after those that it needs. The last is the `report`."""

    jobs: dict[Output, Job[Spec]]
    report: Output
    builtin_fetches: list[Output]  # The fetch job of each built-in dataset.
    names: list[tuple[Output, tuple[str, ...]]]  # Each output with the names that it goes by.
    notes: list[str]  # Why any of the user's code must run again.

    @property
    def results(self) -> set[str]:
        """Return the keys of the results of all grid points and deployed galleries."""
        return {key for job in self.jobs.values() for key in job.result_keys()}

    @property
    def traces(self) -> set[str]:
        """Return the traces of all the user's code that the jobs run."""
        return {trace for job in self.jobs.values() for trace in job.spec.traces()}


def make_plan(file: ParamsFile, project: Project, download: bool = True) -> Plan:
    """Return the plan of a params file. Raise `InputError` if its methods or data cannot do what it asks."""
    return _Planner(file, project, download).plan()


class _Planner:
    def __init__(self, file: ParamsFile, project: Project, download: bool) -> None:
        self.file = file
        self.params = file.params
        self.project = project
        self.download = download
        sources = [self._root_of(name) / self._source_of(name) for name in self.params.datasets]
        self.graph = JobGraph(project.store, file.folder, sources)
        self.listing_memos = project.listing_memos(self.graph.index)
        self.methods = {name: MethodJobs(self.graph, name, file) for name in self.params.methods}
        self.not_run: dict[str, str] = {}  # What is left out, with the reason.
        for name, method in self.methods.items():
            if method.setup_problems:
                subject = f"{name}, in part" if method.points else name
                self.not_run[subject] = " ".join(sorted(method.setup_problems))

    def plan(self) -> Plan:
        self._require_known_paper()
        datasets = [dataset for name in self.params.datasets if (dataset := self._add_dataset(name))]
        if not datasets or not any(method.points for method in self.methods.values()):
            self._refuse_empty_plan()
        self._check_inputs_suit(datasets)
        cases = CaseJobs(self.file, self.methods, datasets)
        self.not_run |= cases.not_run
        if not cases.all:
            self._refuse_empty_plan()
        report = self._add_report(datasets, cases)
        self.graph.index.save()
        builtin_fetches = sorted({dataset.fetch for dataset in datasets if dataset.listing.builtin})
        notes = list(self.graph.traces.notes.values())
        return Plan(self.graph.jobs, report, builtin_fetches, list(self.graph.names), notes)

    def _require_known_paper(self) -> None:
        if paper := self.params.report.paper:
            modules = submodule_names("fewface.studies")
            papers = [name.removesuffix("_paper") for name in modules if name.endswith("_paper")]
            self.file.require_known([paper], papers, "report", "paper")

    def _refuse_empty_plan(self) -> NoReturn:
        reasons = "\n".join(f"{name}: {reason}" for name, reason in self.not_run.items())
        raise self.file.error((), f"nothing can be run.\n{reasons}")

    def _source_of(self, dataset: str) -> str:
        return self.params.datasets[dataset].source or dataset

    def _root_of(self, dataset: str) -> Path:
        """Return the folder from which a dataset's source starts."""
        source = self._source_of(dataset)
        if source in BUILTIN_DATASETS:
            return Path()
        root = self.file.folder
        if self.project.is_dvc_experiment and not (root / source).exists():
            return self.project.home / root.relative_to(Path.cwd())  # DVC copies only tracked files.
        return root

    def _add_dataset(self, name: str) -> DatasetJobs | None:
        """List a dataset and add its fetch job. Return None if it is optional and missing."""
        settings = self.params.datasets[name]
        source, root = self._source_of(name), self._root_of(name)
        try:
            require_cwd_outside(root / source)
            listing = list_dataset(
                source,
                root,
                self.graph.store.sources,
                self.download,
                pattern=settings.pattern,
                memos=self.listing_memos,
            )
        except InputError as error:
            if not (settings.optional and isinstance(error, MissingDataset)):
                raise self.file.error(("datasets", name, "source"), str(error)) from None
            self.not_run[name] = f"There is no copy of {source}; see `fewface datasets`."
            return None
        return DatasetJobs(self.graph, name, listing, self.file)

    def _check_inputs_suit(self, datasets: list[DatasetJobs]) -> None:
        """Note each dataset that cannot give a method its input, and refuse a method that suits none.

        So datasets of photos and of vectors may share a params file.
        """
        for name, method in self.methods.items():
            unsuited = [dataset for dataset in datasets if method.points and not method.points_for(dataset)]
            for dataset in unsuited:
                if dataset.listing.has_pictures:
                    reason = f"The dataset {dataset.name} holds photos, and no vectors of its own."
                    advice = "Give the method another input."
                else:
                    reason = f"The dataset {dataset.name} holds vectors, and no photos."
                    advice = "Set `input: vectors`."
                if len(unsuited) == len(datasets):
                    raise self.file.error(("methods", name, "input"), f"{reason} {advice}")
                self.not_run[f"{name} on {dataset.name}"] = reason

    def _add_report(self, datasets: list[DatasetJobs], cases: CaseJobs) -> Output:
        """Add the jobs that check labels, and then the report job."""
        graph = self.graph
        # These digests come first, so that the versions in the report include the libraries that it uses.
        code = [
            graph.index.package_digest("reporting"),
            graph.index.package_digest("studies"),
            graph.step_digest("report"),
        ]
        inputs = [point.input for method in self.methods.values() for point in method.points]
        label_checks = {dataset.name: dataset.check_labels(inputs) for dataset in datasets}
        result_jobs = {point.job for case in cases.all for sweep in case.sweeps for point in sweep.points}
        result_jobs |= {job for case in cases.identification for job in case.deployments.values()}
        spec = ReportSpec(
            label_checks=list(filter(None, label_checks.values())),
            faces=[dataset.faces() for dataset in datasets],
            splits=sorted({case.split for case in cases.all}),
            results=sorted(result_jobs),
            settings=self.params.report,
            seed=self.params.seed,
            datasets={
                dataset.name: DatasetSpec(
                    listing=dataset.portable_listing,
                    faces=dataset.faces(),
                    label_check=label_checks[dataset.name],
                )
                for dataset in datasets
            },
            cases=cases.identification,
            pair_cases=cases.verification,
            not_run=self.not_run,
            versions={"fewface": version("fewface")} | dict(sorted(graph.index.libraries.items())),
            template=json.dumps(selected_yaml_template(self.file)),
        )
        return graph.add(spec, [self.file.path.stem], "tables, plots and pages", code)
