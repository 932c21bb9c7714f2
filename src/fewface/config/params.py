"""Reading a params file, and pointing at the place in it where something is wrong."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from fewface.config.schema import INPUT_KINDS, Params
from fewface.errors import InputError, suggest
from fewface.hints import explain

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000

Place = tuple[str | int, ...]


class ParamsFile:
    """A validated params file. Paths in it are relative to `folder`."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.resolve().parent
        self._tree = _parse(path)
        try:
            self.params = Params.model_validate(json.loads(json.dumps(self._tree, default=str)))
        except ValidationError as error:
            raise InputError("\n".join(self._explain(problem) for problem in error.errors())) from None
        self._resolve_names()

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

    def _explain(self, problem: Any) -> str:
        place, value = problem["loc"], problem["input"]
        match problem["type"]:
            case "extra_forbidden":
                text = f"unknown key. {suggest(place[-1], _keys_at(place[:-1]))}"
            case "missing" if isinstance(place[-1], str):
                text = f"the key {place[-1]!r} is missing."
            case "union_tag_invalid":
                text = f"unknown kind {value['kind']!r}. {suggest(value['kind'], INPUT_KINDS)}"
            case "union_tag_not_found":
                text = f"the key 'kind' is missing. The choices are: {', '.join(INPUT_KINDS)}."
            case "value_error":
                text = f"{str(problem['ctx']['error']).rstrip('.')}."
            case "model_type" | "dict_type" | "model_attributes_type":
                text = f"expected 'key: value' lines, and found {value!r}."
            case _:
                text = explain(problem)
        return str(self.error(place, text))

    def _resolve_names(self) -> None:
        params = self.params
        for name, dataset in params.datasets.items():
            self._known(dataset.protocols or [], params.protocols, "datasets", name, "protocols")
        for name, protocol in params.protocols.items():
            self._known(protocol.methods or [], params.methods, "protocols", name, "methods")
        bases = {name: method for name, method in params.methods.items() if method.variant_of is None}
        for name, method in params.methods.items():
            if method.variant_of is not None:
                self._known([method.variant_of], bases, "methods", name, "variant_of")
                params.methods[name] = method = method.varied_from(bases[method.variant_of])
            if method.estimator is None:
                raise self.error(("methods", name), "the key 'estimator' is missing.")
            self._known([method.input], params.inputs, "methods", name, "input")
            for both in method.params.keys() & {key for grid in method.grid for key in grid}:
                raise self.error(("methods", name, "params", both), "this is in the grid too. Keep one.")

    def _known(self, names: list[str], choices: Iterable[str], *place: str) -> None:
        for name in names:
            if name not in choices:
                raise self.error(place, f"{name!r} is not defined. {suggest(name, choices)}")


def _parse(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such file. `fewface init` writes a params file to start from.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a params file has at most {MAX_BYTES:,} bytes.")
    try:
        tree = YAML().load(path.read_bytes())
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
        problem = getattr(error, "problem", "")
        hint = " Indent with spaces, not tabs." * ("'\\t'" in problem)
        hint += " The file has no-break spaces; type plain ones." * ("\xa0".encode() in path.read_bytes())
        hint += " Put a path with backslashes in single quotes." * ("escape" in problem)
        raise InputError(f"{path}:{mark.line + 1}: not valid YAML: {problem}.{hint}") from None
    pending = [tree]  # aliases can make a small file stand for a huge or endless tree
    for _ in range(MAX_VALUES):
        if not pending:
            return {} if tree is None else tree
        node = pending.pop()
        pending += node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    raise InputError(f"{path}: a params file has at most {MAX_VALUES:,} values.")


def _keys_at(place: Place) -> list[str]:
    """The keys that the schema allows at a place."""
    if place[:1] == ("inputs",):
        return list(INPUT_KINDS[str(place[2])].model_fields)
    model: Any = Params
    keys = iter(place)
    for key in keys:
        hint = model.model_fields[key].annotation
        if get_args(hint)[:1] == (str,):  # a mapping, so the next key is a name of the user's
            next(keys)
        model = next(h for h in (hint, *get_args(hint)) if isinstance(h, type) and issubclass(h, BaseModel))
    return list(model.model_fields)
