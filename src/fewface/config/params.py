"""Reading and validating a params file, with errors that name the line and key at fault."""

import json
import math
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fewface.config.schema import FUSION_ESTIMATOR, MAX_RESULTS, MethodSection, Params
from fewface.config.yaml_file import read_yaml
from fewface.errors import InputError, suggest
from fewface.evaluation.protocols.base import BaseProtocol
from fewface.param_validation import describe_invalid_value

Place = tuple[str | int, ...]  # The keys and list indices that lead to a value in the file.


class ParamsFile:
    """A validated params file. `params` holds its settings, and relative paths start from `folder`.

    If `settings` are given, they stand for the file's content, and errors name no file or line.
    """

    def __init__(self, path: Path, settings: dict[str, Any] | None = None) -> None:
        self.path = path
        self._is_in_memory = settings is not None
        self._tree: Any = read_yaml(path) if settings is None else settings
        try:
            self.params = Params.model_validate(self.as_written)
        except ValidationError as error:
            problems = (str(self.error(*describe_validation_error(problem))) for problem in error.errors())
            raise InputError("\n".join(problems)) from None
        self.folder = (path.resolve().parent / self.params.folder.replace("\\", "/")).resolve()
        self._check_references()
        self._resolve_methods()
        self._check_result_count()

    @property
    def as_written(self) -> dict[str, Any]:
        """Return the file's keys and values as plain data, without any defaults."""
        return dict(json.loads(json.dumps(self._tree, default=str)))

    def error(self, place: Place, problem: str) -> InputError:
        """Return an error whose message starts with the file, the line and the keys of `place`.

        Keys that the file does not have, such as those left at their defaults, are skipped.
        """
        if self._is_in_memory:
            in_entry = ".".join(key for key in place[2:] if isinstance(key, str))
            return InputError(f"{in_entry}: {problem}" if in_entry else problem)
        node = self._tree
        line = 1
        keys = []
        for key in place:
            with suppress(KeyError, IndexError, TypeError, AttributeError):
                child = node[key]
                if isinstance(node, dict):
                    keys.append(str(key))
                    line = node.lc.key(key)[0] + 1  # type: ignore[attr-defined]
                else:
                    line = node.lc.item(key)[0] + 1
                node = child
        if keys:
            problem = f"{'.'.join(keys)}: {problem}"
        return InputError(f"{self.path}:{line}: {problem}")

    @contextmanager
    def errors_at(self, *place: str | int) -> Iterator[None]:
        """Prefix any `InputError` that the block raises with this place in the file."""
        try:
            yield
        except InputError as error:
            raise self.error(place, str(error)) from None

    def _check_references(self) -> None:
        """Raise an error if a dataset, a protocol or the report refers to an undefined name."""
        params = self.params
        for name, dataset in params.datasets.items():
            self.require_known(dataset.protocols or [], params.protocols, "datasets", name, "protocols")
        for name, protocol in params.protocols.items():
            self.require_known(protocol.methods or [], params.methods, "protocols", name, "methods")
        for place, dataset_name in params.auxiliary_datasets.items():
            self.require_known([dataset_name], params.datasets, "protocols", *place)
        self.require_known(list(params.report.names), [*params.methods, *params.datasets], "report", "names")

    def _resolve_methods(self) -> None:
        """Complete variants from their base methods, give fusions their estimator, and check every method."""
        params = self.params
        bases = {name: method for name, method in params.methods.items() if method.variant_of is None}
        for name, method in params.methods.items():
            if method.variant_of is not None:
                self.require_known([method.variant_of], bases, "methods", name, "variant_of")
                method = method.merged_with_base(bases[method.variant_of])
                params.methods[name] = method
            if method.joins:
                method.estimator = method.estimator or FUSION_ESTIMATOR
            if method.estimator is None:
                raise self.error(("methods", name), "the key 'estimator' is missing.")
            self.require_known([method.input], params.inputs, "methods", name, "input")
            self._check_sweep(name, method)
        for name, method in params.methods.items():
            self._check_fusion(name, method)

    def _check_sweep(self, name: str, method: MethodSection) -> None:
        """Raise an error if a parameter is set twice, or if only one of `ranges` and `samples` is given."""
        place = ("methods", name)
        in_grid: set[str] = set().union(*method.grid)
        for section in ("params", "ranges"):
            for key in sorted(in_grid.intersection(getattr(method, section))):
                raise self.error((*place, section, key), "this is in the grid too. Keep one.")
        for key in sorted(method.params.keys() & method.ranges.keys()):
            raise self.error((*place, "params", key), "this is in the ranges too. Keep one.")
        if method.ranges and not method.samples:
            raise self.error(
                (*place, "ranges"), "the key 'samples' is missing. It says how many points to try."
            )
        if method.samples and not method.ranges:
            raise self.error((*place, "samples"), "there are no 'ranges' to sample.")

    def _check_fusion(self, name: str, method: MethodSection) -> None:
        """Raise an error unless a method's `joins`, if it needs or has any, describes a valid fusion."""
        methods = self.params.methods
        place = ("methods", name)
        if not method.joins:
            if method.estimator == FUSION_ESTIMATOR:
                raise self.error(place, "the key 'joins' is missing. It names the methods to join.")
            return
        self.require_known(method.joins, methods, *place, "joins")
        if len(set(method.joins)) < max(2, len(method.joins)):
            raise self.error((*place, "joins"), "name two methods or more, each once.")
        for member in method.joins:
            if methods[member].joins:
                raise self.error((*place, "joins"), f"{member} is a fusion itself. Name its members instead.")
        for key in sorted(method.model_fields_set.union(method.params, method.ranges, *method.grid)):
            if key.partition(".")[0] in ("input", "transformers"):
                raise self.error((*place, key), f"set {key!r} in the methods that are joined.")

    def protocols_for_dataset(self, dataset: str) -> dict[str, BaseProtocol]:
        """Return the protocols to run on a dataset: those that it names, or else all.

        A dataset that supplies distractors or generic people runs only the protocols that it names.
        """
        params = self.params
        default = [] if dataset in params.auxiliary_datasets.values() else list(params.protocols)
        return {name: params.protocols[name] for name in params.datasets[dataset].protocols or default}

    def _check_result_count(self) -> None:
        """Raise an error, at the method with the most grid points, if the file asks for too many results."""
        methods = self.params.methods
        n_points = {}
        for name, method in methods.items():
            members = [methods[member] for member in method.joins or ()]
            n_points[name] = method.n_grid_points() * math.prod(member.n_grid_points() for member in members)
        total = sum(
            protocol.n_cases * n_points[method]
            for dataset in self.params.datasets
            for protocol in self.protocols_for_dataset(dataset).values()
            for method in protocol.methods or n_points
        )
        total = max(total, *n_points.values())  # A method's grid is expanded even if no protocol runs it.
        if total > MAX_RESULTS:
            raise self.error(
                ("methods", max(n_points, key=n_points.__getitem__), "grid"),
                f"the file asks for {total:,} results, and the limit is {MAX_RESULTS:,}. "
                "Sweep fewer values, or divide the work among several files.",
            )

    def require_known(self, names: list[str], choices: Iterable[str], *place: str | int) -> None:
        """Raise an error at `place`, with the nearest choice, if a name is not among `choices`."""
        for name in names:
            if name not in choices:
                raise self.error(place, f"{name!r} is not defined. {suggest(name, choices)}")


def describe_validation_error(problem: Any) -> tuple[Place, str]:
    """Return the place that one of pydantic's error records points at, and a sentence that explains it."""
    place, value = problem["loc"], problem["input"]
    match problem["type"]:
        case "at_key":
            return (*place, problem["ctx"]["key"]), problem["ctx"]["problem"]
        case "missing" if isinstance(place[-1], str):
            return place, f"the key {place[-1]!r} is missing."
        case "value_error":
            return place, f"{str(problem['ctx']['error']).rstrip('.')}."
        case "model_type" | "dict_type" | "model_attributes_type":
            return place, f"expected 'key: value' lines, and found {reprlib.repr(value)}."
    return place, describe_invalid_value(problem)
