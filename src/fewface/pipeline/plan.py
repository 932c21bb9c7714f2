"""From a params file to keyed jobs."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from fewface.config.params import ParamsFile
from fewface.config.schema import MAX_RESULTS, Patches, Protocol
from fewface.datasets.catalog import BUILTIN, MissingDataset, list_dataset
from fewface.errors import InputError
from fewface.evaluation.open_set import calibration_size, require_strangers
from fewface.evaluation.probes import Probes
from fewface.evaluation.protocols import Role, number_people, split
from fewface.experiment.project import PACKAGE
from fewface.pipeline import features
from fewface.pipeline.features import Cover, DatasetJobs
from fewface.pipeline.graph import Graph
from fewface.pipeline.job import Job
from fewface.pipeline.methods import Point, grid_points
from fewface.pipeline.project import Project, require_outside
from fewface.pipeline.store import digest
from fewface.search.limits import check_matrix_fits

TEMPLATES = PACKAGE / "reporting" / "templates"
SPLIT_SETTINGS = {"gallery", "repeats", "strangers", "generic_people", "only"}


@dataclass(frozen=True)
class Plan:
    """All the jobs of a params file, the last of which is the `report`."""

    jobs: dict[str, Job]
    report: str
    results: dict[str, list[str]]  # the keys of the results of each evaluate job
    snapshots: list[str]  # the fetch job of each built-in dataset


def make_plan(file: ParamsFile, project: Project, download: bool = True) -> Plan:
    """Check a params file against its methods and its data, and work out its jobs."""
    return _Planner(file, project, Graph(project.store), download).plan()


def _covers(protocol: Protocol) -> list[Cover]:
    if protocol.occlusion is None:
        return [None]
    kinds, fractions = protocol.occlusion.kind, protocol.occlusion.fraction
    return list(dict.fromkeys((kind, part) if part else None for kind in kinds for part in fractions))


@dataclass
class _Planner:
    file: ParamsFile
    project: Project
    graph: Graph
    download: bool
    points: dict[str, list[Point]] = field(default_factory=dict)
    weights: dict[str, str] = field(default_factory=dict)
    results: dict[str, list[str]] = field(default_factory=dict)
    not_run: list[dict[str, str]] = field(default_factory=list)
    report_inputs: dict[str, str] = field(default_factory=dict)

    def plan(self) -> Plan:
        params, code = self.file.params, self.graph.code
        self._check_size()
        for name in params.methods:
            self._prepare_method(name)
        found = [data for name in params.datasets if (data := self._dataset(name))]
        if not found or not self.points:
            reasons = "\n".join(f"{item['name']}: {item['reason']}" for item in self.not_run)
            raise self.file.error((), f"nothing can be run.\n{reasons}")
        cases = [case for data in found for case in self._cases(data)]
        datasets = {data.name: self._describe(data) for data in found}
        self.graph.step_code("report")  # so that its libraries are listed too
        settings = params.report.model_dump() | {
            "seed": params.seed,
            "datasets": datasets,
            "cases": cases,
            "not_run": self.not_run,
            "templates": digest([path.read_text("utf-8") for path in sorted(TEMPLATES.glob("*.html"))]),
            "versions": {"fewface": version("fewface")} | dict(sorted(code.libraries.items())),
        }
        report = self.graph.add("report", "tables, plots and pages", settings, self.report_inputs)
        code.save()
        snapshots = sorted({data.fetch for data in found if data.listing.builtin})
        return Plan(self.graph.jobs, report, self.results, snapshots)

    def _protocols(self, dataset: str) -> dict[str, Protocol]:
        params = self.file.params
        return {
            name: params.protocols[name] for name in params.datasets[dataset].protocols or params.protocols
        }

    def _check_size(self) -> None:
        params = self.file.params
        counts = {name: method.n_points() for name, method in params.methods.items()}
        total = sum(
            len(protocol.gallery_size) * len(_covers(protocol)) * counts[method]
            for dataset in params.datasets
            for protocol in self._protocols(dataset).values()
            for method in protocol.methods or counts
        )
        if (total := max(total, *counts.values())) > MAX_RESULTS:
            raise self.file.error(
                ("methods", max(counts, key=counts.__getitem__), "grid"),
                f"the file asks for {total:,} results, and the limit is {MAX_RESULTS:,}. "
                "Sweep fewer values, or divide the work among several files.",
            )

    def _prepare_method(self, name: str) -> None:
        input_name = self.file.params.methods[name].input
        spec = self.file.params.inputs[input_name]
        points = grid_points(name, self.file, self.graph.code, self.graph.store)
        try:
            if input_name not in self.weights:
                self.weights[input_name] = features.weights_digest(spec, self.file.folder)
            self.points[name] = points
        except InputError as error:
            if not getattr(spec, "optional", False):
                raise self.file.error(("inputs", input_name), str(error)) from None
            self.not_run.append({"name": name, "reason": str(error)})

    def _dataset(self, name: str) -> DatasetJobs | None:
        dataset = self.file.params.datasets[name]
        source = dataset.source or name
        root = Path() if source in BUILTIN else self.file.folder
        if self.project.is_experiment and source not in BUILTIN and not (root / source).exists():
            root = self.project.home / root.relative_to(Path.cwd())  # DVC copies only what is tracked
        try:
            require_outside(root / source)
            listing = list_dataset(source, root, self.graph.store.area("sources"), self.download)
        except InputError as error:
            if not (dataset.optional and isinstance(error, MissingDataset)):
                raise self.file.error(("datasets", name, "source"), str(error)) from None
            self.not_run.append(
                {"name": name, "reason": f"There is no copy of {source}; see `fewface datasets`."}
            )
            return None
        return DatasetJobs(self.graph, name, listing, self.file)

    def _for_report(self, output: str) -> str:
        self.report_inputs[output] = output
        return output

    def _describe(self, data: DatasetJobs) -> dict[str, Any]:
        """What the report needs to know of a dataset."""
        params = self.file.params
        inputs = (params.inputs[params.methods[name].input] for name in self.points)
        patches = next((spec for spec in inputs if isinstance(spec, Patches)), None)
        return {
            "fetch": self._for_report(data.fetch),
            "crop": self._for_report(data.crop()),
            "patches": patches and patches.model_dump(exclude={"kind"}),
        }

    def _cases(self, data: DatasetJobs) -> list[dict[str, Any]]:
        """A case is one set of probes, on which methods are compared."""
        cases = []
        for name, protocol in self._protocols(data.name).items():
            methods = [m for m in dict.fromkeys(protocol.methods or self.points) if m in self.points]
            for size in dict.fromkeys(protocol.gallery_size if protocol.gallery != "roles" else [1]):
                settings = protocol.model_dump(include=SPLIT_SETTINGS)
                settings |= {"gallery_size": size, "seed": self.file.params.seed}
                per_person = self._try_split(data, name, settings)
                label = f"{data.name}, {name}, {per_person.max()} a person"
                output = self.graph.add("split", label, settings, {"fetch": data.fetch, "crop": data.crop()})
                sweeps = {
                    m: self._sweep(data, protocol, output, m, label, int(per_person.sum())) for m in methods
                }
                case = {
                    "dataset": data.name,
                    "protocol": name,
                    "gallery_size": int(per_person.max()) if protocol.gallery == "roles" else size,
                    "split": self._for_report(output),
                    "rates": protocol.false_positive_rates,
                    "timed": protocol.timed,
                }
                for cover in _covers(protocol):
                    cases.append(case | {"cover": cover, "methods": [sweeps[m][cover] for m in methods]})
        return cases

    def _try_split(self, data: DatasetJobs, name: str, settings: dict[str, Any]) -> np.ndarray:
        """Refuse a protocol that the data cannot support. Gives each person's number of gallery images."""
        records, protocol = data.listing.records, self.file.params.protocols[name]
        picture = np.unique([record.sha256 for record in records], return_inverse=True)[1]
        person = number_people(records)[1]
        place: tuple[str, ...] = ("protocols", name)
        try:
            roles = split(records, picture, **settings)
            place += ("false_positive_rates",)
            probes = Probes.of(roles, person, np.ones(len(person), bool), settings["seed"])
            for rate in protocol.false_positive_rates:
                require_strangers(calibration_size(probes), rate)
        except InputError as error:
            raise self.file.error(place, f"on {data.name}, {error}") from None
        return np.bincount(person[roles[0] == Role.GALLERY])

    def _sweep(
        self, data: DatasetJobs, protocol: Protocol, split_job: str, name: str, label: str, n_images: int
    ) -> dict[Cover, dict[str, Any]]:
        """Add the job that sweeps one method on one split, and describe its results for each cover."""
        method = self.file.params.methods[name]
        spec, weights = self.file.params.inputs[method.input], self.weights[method.input]
        n_rows = n_images * features.samples_per_image(spec)
        n_bytes = n_rows * features.row_bytes(spec)
        gallery = data.gallery(spec, weights, split_job, protocol.repeats)
        probes = {cover: data.features(spec, weights, cover) for cover in _covers(protocol)}
        inputs = gallery | {"clean": data.features(spec, weights)} | {job: job for job in probes.values()}
        shared = {
            "seed": self.file.params.seed,
            "timed": protocol.timed,
            "offered": features.offered_by(spec),
        }
        points: list[dict[str, Any]] = []
        for point in self.points[name]:
            if "distances" in point.needs:
                with self.file.at("methods", name):
                    check_matrix_fits(n_rows)
                n_bytes = max(n_bytes, 4 * n_rows**2)
            needs = {
                step: self.graph.add(step, label, settings, gallery, n_bytes=n_bytes)
                for step, settings in point.needs.items()
            }
            inputs |= {job: job for job in needs.values()}
            base = digest(point.recipe, point.code, shared, gallery, needs, self.graph.step_code("evaluate"))
            results = {job: digest(base, job) for job in probes.values()}
            points.append({"recipe": point.recipe, "needs": needs, "results": results})
        context = {"folder": str(self.file.folder)}
        job = self.graph.add(
            "evaluate", f"{label}: {name}", shared | {"points": points}, inputs, context, n_bytes
        )
        self.results[job] = [key for point in points for key in point["results"].values()]
        about = {
            "name": name,
            "variant_of": method.variant_of,
            "estimator": method.estimator,
            "input": spec.model_dump(mode="json"),
            "fixed": method.params,
            "swept": [point.swept for point in self.points[name]],
            "code": digest(self.points[name][0].code, self.graph.step_code("evaluate")),
            "job": self._for_report(job),
        }
        return {
            cover: about | {"keys": [p["results"][rows] for p in points]} for cover, rows in probes.items()
        }
