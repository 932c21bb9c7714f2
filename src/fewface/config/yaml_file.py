"""Reading a params file's YAML within limits, since aliases let a small file describe a huge tree."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent, ScalarEvent
from ruamel.yaml.nodes import MappingNode, ScalarNode

from fewface.errors import InputError

# Safety limits, which docs/datasets.md states. Aliases are expanded to count depth and size.
MAX_BYTES = 1_000_000
MAX_DEPTH = 50  # Levels of lists and mappings.
MAX_VALUES = 200_000  # Keys, lists and mappings count too.
MAX_CHARACTERS = 2_000_000
MAX_DIGITS = 100  # Of one integer.

_TAG_PREFIX = "tag:yaml.org,2002:"  # A file writes it as "!!".
_ALLOWED_TAGS = {
    None,
    "!",
    *(_TAG_PREFIX + kind for kind in ("str", "int", "float", "bool", "null", "seq", "map")),
}
_TAGS_READ_AS_TEXT = {_TAG_PREFIX + kind for kind in ("str", "timestamp", "value", "merge")}


def read_yaml(path: Path) -> Any:
    """Return a file's content as ruamel's mappings and lists, which know their line numbers.

    An empty file gives ``{}``. Any problem raises an `InputError` that names the file.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file. `fewface init` writes a params file to start from.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a params file has at most {MAX_BYTES:,} bytes.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    yaml = YAML()
    yaml.Composer = _LimitedComposer
    yaml.Constructor = _PlainDataConstructor
    try:
        tree = yaml.load(content)
    except _RefusedYaml as error:
        raise InputError(f"{path}:{error.problem_mark.line + 1}: {error.problem}.") from None
    except YAMLError as error:
        raise _syntax_error(error, content, path) from None
    except Exception as error:  # ruamel lets some through, as for an unknown version or character code.
        raise InputError(f"{path}: not valid YAML: {error}.") from None
    return {} if tree is None else tree


def _syntax_error(error: YAMLError, content: bytes, path: Path) -> InputError:
    """Return ruamel's error as one line, with hints about the usual causes."""
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.")
    problem = getattr(error, "problem", "")
    message = f"{path}:{mark.line + 1}: not valid YAML: {problem}."
    if "'\\t'" in problem:
        message += " Indent with spaces, not tabs."
    if "\xa0".encode() in content:
        message += " The file has no-break spaces; type plain ones."
    if "escape" in problem:
        message += " Put a path with backslashes in single quotes."
    if b"{person}" in b"".join(content.splitlines()[mark.line : mark.line + 1]):
        message += " Put a pattern in quotes."
    return InputError(message)


class _RefusedYaml(MarkedYAMLError):
    """Valid YAML that exceeds a limit, or that is not plain data."""


class _LimitedComposer(Composer):
    """A composer that stops at the first node that exceeds a limit or is not plain data.

    ruamel's own option, ``max_depth``, limits only the nesting as it is written. ruamel shares an aliased
    node instead of copying it, so it readily loads 40 lines that stand for 2⁴⁰ values, and whatever then
    walks the result runs out of time or memory.
    """

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self._n_open_nodes = 0
        self._n_values = 0
        self._n_characters = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        if isinstance(event, AliasEvent):
            node = super().compose_node(parent, index)
            self._count_alias(node, self._n_open_nodes, event.start_mark)
        else:
            if isinstance(event, ScalarEvent):
                self._count(self._n_open_nodes, event.start_mark, event.value)
            else:
                self._count(self._n_open_nodes + 1, event.start_mark)
            self._n_open_nodes += 1
            node = super().compose_node(parent, index)
            self._n_open_nodes -= 1
        _require_plain_data(node, event, is_key=isinstance(parent, MappingNode) and index is None)
        return node

    def _count_alias(self, node: Any, depth: int, mark: Any) -> None:
        """Count an aliased node and all that it holds, as if it were written out at `depth`."""
        if isinstance(node, ScalarNode):
            self._count(depth, mark, node.value)
            return
        is_endless = node.end_mark is None  # The alias lies inside the node that it refers to.
        self._count(MAX_DEPTH + 1 if is_endless else depth + 1, mark)
        for item in node.value:
            for child in item if isinstance(node, MappingNode) else [item]:
                self._count_alias(child, depth + 1, mark)

    def _count(self, depth: int, mark: Any, text: str = "") -> None:
        """Add one value to the totals, and raise an error at `mark` if a limit is exceeded."""
        self._n_values += 1
        self._n_characters += len(text)
        for amount, limit, unit in (
            (depth, MAX_DEPTH, "levels"),
            (self._n_values, MAX_VALUES, "values"),
            (self._n_characters, MAX_CHARACTERS, "characters"),
        ):
            if amount > limit:
                problem = f"a params file has at most {limit:,} {unit}, with its aliases written out"
                raise _RefusedYaml(problem=problem, problem_mark=mark)


def _require_plain_data(node: Any, event: Any, is_key: bool) -> None:
    """Refuse a list or mapping as a key, a tag other than the basic ones, and an overlong integer."""
    written_tag = getattr(event, "tag", None)
    if is_key and not isinstance(node, ScalarNode):
        problem = "a key must be a name, not a list or a mapping. Put text with brackets in quotes"
    elif written_tag not in _ALLOWED_TAGS:
        tag = str(written_tag).replace(_TAG_PREFIX, "!!")
        problem = f"the tag {tag} is not supported. Put text that starts with ! in quotes"
    elif node.tag == f"{_TAG_PREFIX}int" and len(node.value) > MAX_DIGITS:
        problem = f"a number has at most {MAX_DIGITS} digits"
    else:
        return
    raise _RefusedYaml(problem=problem, problem_mark=event.start_mark)


class _PlainDataConstructor(RoundTripConstructor):
    """A constructor that leaves dates and a lone = or << as text, and gives conversion errors a line."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node.value, str) and node.tag in _TAGS_READ_AS_TEXT:
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError) as error:
            problem = f"this is not a valid {node.tag.removeprefix(_TAG_PREFIX)}"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from error
