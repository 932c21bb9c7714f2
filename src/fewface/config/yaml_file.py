"""Reading a YAML file within limits, since a small one can stand for a huge or endless tree."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor

from fewface.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 50
MAX_VALUES = 200_000  # with keys, and with every alias written out
MAX_CHARACTERS = 2_000_000  # likewise
MAX_DIGITS = 100

_CORE = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_CORE + kind for kind in ("str", "int", "float", "bool", "null", "seq", "map"))}
_TEXT = {_CORE + kind for kind in ("str", "timestamp", "value", "merge")}
_INTEGER = re.compile(r"[-+]?(0x[\da-fA-F_]+|(0[ob])?[\d_:]+)")


def read_yaml(path: Path) -> Any:
    """Give a file's tree, whose mappings and lists know their lines. An empty file gives ``{}``."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. `fewface init` writes a params file to start from.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a params file has at most {MAX_BYTES:,} bytes.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    yaml = YAML()
    yaml.Constructor = _Constructor
    try:
        _check(content, path)
        tree = yaml.load(content)
    except InputError:
        raise
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
        problem = getattr(error, "problem", "")
        hint = " Indent with spaces, not tabs." * ("'\\t'" in problem)
        hint += " The file has no-break spaces; type plain ones." * ("\xa0".encode() in content)
        hint += " Put a path with backslashes in single quotes." * ("escape" in problem)
        line = b"".join(content.splitlines()[mark.line : mark.line + 1])
        hint += " Put a pattern in quotes." * (b"{person}" in line)
        raise InputError(f"{path}:{mark.line + 1}: not valid YAML: {problem}.{hint}") from None
    except Exception as error:  # ruamel lets some through, as for an unknown version or character code
        raise InputError(f"{path}: not valid YAML: {error}.") from None
    return {} if tree is None else tree


class _Constructor(RoundTripConstructor):
    """Leaves dates and a lone = or << as text, and gives a line to the errors of Python's own conversions."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node.value, str) and node.tag in _TEXT:
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError) as error:
            problem = f"this is no {node.tag.removeprefix(_CORE)}"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from error


@dataclass
class _Size:
    """How much a node stands for."""

    values: int = 1
    characters: int = 0
    depth: int = 0


def _check(content: bytes, path: Path) -> None:
    """Measure the tree from the parser's events, before anything is built."""
    total = _Size(values=0)
    anchors: dict[str, _Size] = {}
    nest: list[tuple[Any, _Size]] = []  # the collections that are open
    at_key: list[bool] = []
    for event in YAML().parse(content):
        if isinstance(event, events.CollectionEndEvent):
            (event, size), _ = nest.pop(), at_key.pop()
        elif isinstance(event, events.NodeEvent):
            if isinstance(event, events.AliasEvent):
                endless = any(start.anchor == event.anchor for start, _ in nest)
                size = _Size(depth=MAX_DEPTH + 1) if endless else anchors.get(event.anchor, _Size())
            elif isinstance(event, events.ScalarEvent):
                size = _Size(characters=len(event.value))
            else:
                size = _Size(depth=1)
            total.values += size.values
            total.characters += size.characters
            total.depth = len(nest) + size.depth
            if problem := _excess(total) or _oddity(event, bool(size.depth and at_key and at_key[-1])):
                raise InputError(f"{path}:{event.start_mark.line + 1}: {problem}.")
            if isinstance(event, events.CollectionStartEvent):
                nest.append((event, size))
                at_key.append(isinstance(event, events.MappingStartEvent))
                continue
        else:
            continue
        if event.anchor:
            anchors[event.anchor] = size
        if nest:
            start, parent = nest[-1]
            parent.values += size.values
            parent.characters += size.characters
            parent.depth = max(parent.depth, size.depth + 1)
            at_key[-1] ^= isinstance(start, events.MappingStartEvent)


def _excess(size: _Size) -> str | None:
    for amount, limit, unit in (
        (size.depth, MAX_DEPTH, "levels"),
        (size.values, MAX_VALUES, "values"),
        (size.characters, MAX_CHARACTERS, "characters"),
    ):
        if amount > limit:
            return f"a params file has at most {limit:,} {unit}, with its aliases written out"
    return None


def _oddity(event: Any, collection_as_key: bool) -> str | None:
    tag, text = getattr(event, "tag", None), getattr(event, "value", "")
    if collection_as_key:
        return "a key must be a name, not a list or a mapping. Put text with brackets in quotes"
    if tag not in _TAGS:
        return f"the tag {str(tag).replace(_CORE, '!!')} is not read. Put text that starts with ! in quotes"
    if len(text) > MAX_DIGITS and (tag == f"{_CORE}int" or (not event.style and _INTEGER.fullmatch(text))):
        return f"a number has at most {MAX_DIGITS} digits"
    return None
