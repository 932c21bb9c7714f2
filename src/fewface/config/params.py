"""Reading a params file, and pointing at the place in it where something is wrong."""

import json
import math
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fewface.config.schema import FUSION, MAX_RESULTS, Method, Params
from fewface.config.yaml_file import read_yaml
from fewface.errors import InputError, suggest
from fewface.evaluation.protocols.base import Conditions
from fewface.param_validation import explain

Place = tuple[str | int, ...]


class ParamsFile:
    """A validated params file. Paths in it are relative to `folder`."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.resolve().parent
        self._tree = read_yaml(path)
        try:
            self.params = Params.model_validate(self.as_written)
        except ValidationError as error:
            problems = (str(self.error(*explained(problem))) for problem in error.errors())
            raise InputError("\n".join(problems)) from None
        self.folder = (self.folder / self.params.folder.replace("\\", "/")).resolve()
        self._resolve_names()

    @property
    def as_written(self) -> dict[str, Any]:
        """Return the file's keys and values as plain data, without any defaults."""
        return dict(json.loads(json.dumps(self._tree, default=str)))

    def error(self, place: Place, problem: str) -> InputError:
        """An error that starts with the file, the line and the keys that lead to the problem."""
        node, line, keys = self._tree, 1, []
        for key in place:
            with suppress(KeyError, IndexError, TypeError, AttributeError):
                child = node[key]
                if isinstance(node, dict):
                    keys.append(str(key))
                    line = node.lc.key(key)[0] + 1  # type: ignore[attr-defined]
                else:
                    line = node.lc.item(key)[0] + 1
                node = child
        return InputError(f"{self.path}:{line}: {'.'.join(keys)}{': ' * bool(keys)}{problem}")

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Give any `InputError` from the block this place in the file."""
        try:
            yield
        except InputError as error:
            raise self.error(place, str(error)) from None

    def _resolve_names(self) -> None:
        params = self.params
        for name, dataset in params.datasets.items():
            self.require_known(dataset.protocols or [], params.protocols, "datasets", name, "protocols")
        for name, protocol in params.protocols.items():
            self.require_known(protocol.methods or [], params.methods, "protocols", name, "methods")
        for place, other in params.lenders.items():
            self.require_known([other], params.datasets, "protocols", *place)
        self.require_known(list(params.report.names), [*params.methods, *params.datasets], "report", "names")
        bases = {name: method for name, method in params.methods.items() if method.variant_of is None}
        for name, method in params.methods.items():
            if method.variant_of is not None:
                self.require_known([method.variant_of], bases, "methods", name, "variant_of")
                params.methods[name] = method = method.varied_from(bases[method.variant_of])
            if method.joins:
                method.estimator = method.estimator or FUSION
            if method.estimator is None:
                raise self.error(("methods", name), "the key 'estimator' is missing.")
            self.require_known([method.input], params.inputs, "methods", name, "input")
            for both in method.params.keys() & {key for grid in method.grid for key in grid}:
                raise self.error(("methods", name, "params", both), "this is in the grid too. Keep one.")
        for name, method in params.methods.items():
            self._check_joins(name, method)
        self._check_size()

    def _check_joins(self, name: str, method: Method) -> None:
        methods, place = self.params.methods, ("methods", name)
        if not method.joins:
            if method.estimator == FUSION:
                raise self.error(place, "the key 'joins' is missing. It names the methods to join.")
            return
        self.require_known(method.joins, methods, *place, "joins")
        if len(set(method.joins)) < max(2, len(method.joins)):
            raise self.error((*place, "joins"), "name two methods or more, each once.")
        for own in (own for own in method.joins if methods[own].joins):
            raise self.error((*place, "joins"), f"{own} joins others itself. Name those in its place.")
        keys = method.model_fields_set.union(method.params, *method.grid)
        for key in (key for key in sorted(keys) if key.partition(".")[0] in ("input", "transformers")):
            raise self.error((*place, key), f"set {key!r} in the methods that are joined.")

    def protocols_of(self, dataset: str) -> dict[str, Conditions]:
        """Those that it names, or else all. A dataset that lends its people has only those that it names."""
        params = self.params
        usual = [] if dataset in params.lenders.values() else list(params.protocols)
        return {name: params.protocols[name] for name in params.datasets[dataset].protocols or usual}

    def _check_size(self) -> None:
        methods = self.params.methods
        counts = {
            name: math.prod(methods[own].n_points() for own in (name, *(method.joins or ())))
            for name, method in methods.items()
        }
        total = sum(
            protocol.n_cases * counts[method]
            for dataset in self.params.datasets
            for protocol in self.protocols_of(dataset).values()
            for method in protocol.methods or counts
        )
        if (total := max(total, *counts.values())) > MAX_RESULTS:
            raise self.error(
                ("methods", max(counts, key=counts.__getitem__), "grid"),
                f"the file asks for {total:,} results, and the limit is {MAX_RESULTS:,}. "
                "Sweep fewer values, or divide the work among several files.",
            )

    def require_known(self, names: list[str], choices: Iterable[str], *place: str | int) -> None:
        for name in names:
            if name not in choices:
                raise self.error(place, f"{name!r} is not defined. {suggest(name, choices)}")


def explained(problem: Any) -> tuple[Place, str]:
    """Where one of pydantic's error records points, and a sentence for it."""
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
    return place, explain(problem)
