"""Digests of the code that a job runs: source files, followed through their imports, and library versions."""

import ast
import hashlib
import json
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import fewface
from fewface.files.atomic import sha256_of, write_if_changed
from fewface.pipeline.cache.store import digest

# No result depends on these, nor on what they import.
UNKEYED = (
    # Messages, checks and plumbing.
    "fewface.errors",
    "fewface.files",
    "fewface.loading",
    "fewface.models",  # The hashes of the models' files are in the key.
    "fewface.param_validation",
    "fewface.pipeline.cache",
    "fewface.pipeline.job",
    "pydantic",
    "tqdm",
    # Settings, whose values are in the key.
    "fewface.config.schema",
    "fewface.pipeline.message",
    "fewface.pipeline.specs",
    "fewface.settings",
    # Listing and reading datasets. What is read is checked against the hashes in the key.
    "fewface.datasets.catalog",
    "fewface.datasets.content",
    "fewface.datasets.listing.records",
    "fewface.datasets.readers.archives",
    "fewface.datasets.snapshot",
)


def is_keyed(name: str) -> bool:
    return not any(f"{name}.".startswith(f"{prefix}.") for prefix in UNKEYED)


def source_digest(file: Path) -> str:
    """A digest of a Python file, blind to comments, docstrings, layout and the words of errors."""
    source = file.read_bytes()
    return (_analyse(source, "") or [hashlib.sha256(source).hexdigest()])[0]


class CodeIndex:
    """Finds what modules depend on without importing them, and remembers it in the file `memo`."""

    def __init__(self, memo: Path, search_path: Sequence[str] = tuple(sys.path)) -> None:
        """`search_path` is as it was before any code of the user's could add to it."""
        self._path, self._search_path = memo, list(search_path)
        self._known: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(memo.read_text())
        self._closures: dict[tuple[str, tuple[Path, ...]], dict[str, str]] = {}
        installed = sorted(p.name for folder in search_path for p in Path(folder).glob("*.dist-info"))
        self._environment, self._analyser = digest(installed), sha256_of(Path(__file__))
        self._direct, self._spec, self._file = cache(self._look_up), cache(self._find), cache(self._read)
        self._listed = cache(_names_in)
        self.libraries = {"python": platform.python_version()}

    def digest(self, *modules: str, folders: tuple[Path, ...] = ()) -> str:
        """A key for these modules and all that they import, looked for first in `folders`."""
        for module in modules:
            if (module, folders) not in self._closures:
                self._closures[module, folders] = self._closure([module], folders)
        return digest(sys.version_info[:2], [self._closures[module, folders] for module in modules])

    def package(self, name: str) -> str:
        """A key for all the modules and templates of one of our packages, and all that they import."""
        root = Path(fewface.__file__).parent
        files = sorted(
            path.relative_to(root) for path in (root / name).rglob("*") if path.suffix in (".py", ".html")
        )
        modules = (
            ".".join(("fewface", *path.with_suffix("").parts)) for path in files if path.suffix == ".py"
        )
        return digest(
            self._closure(modules, ()), [sha256_of(root / path) for path in files if path.suffix != ".py"]
        )

    def save(self) -> None:
        write_if_changed(self._path, json.dumps(self._used, sort_keys=True))

    def _remembered(self, key: str, compute: Any) -> Any:
        if key not in self._used:
            self._used[key] = self._known[key] if key in self._known else compute()
        return self._used[key]

    def _closure(self, modules: Iterable[str], folders: tuple[Path, ...]) -> dict[str, str]:
        found: dict[str, str] = {}
        pending, seen = list(modules), set()
        while pending:
            name = pending.pop()
            if name not in seen:
                seen.add(name)
                digests, imports = self._direct(name, folders)
                found |= digests
                pending += imports
        return found

    def _look_up(self, name: str, folders: tuple[Path, ...]) -> tuple[dict[str, str], list[str]]:
        """The digests of the files or libraries that importing a name runs, and what those files import."""
        if not is_keyed(name):
            return {}, []
        name = _defining_module(name)
        top = name.partition(".")[0]
        spec = self._spec(top, folders)
        if spec is None:
            return {}, []
        place = Path(spec.origin or next(iter(spec.submodule_search_locations or [""])))
        if top != "fewface" and {"site-packages", "dist-packages"} & set(place.parts):
            return self._versions(top), []
        files = dict(reversed(_files_along(spec, name, self._listed)))
        is_registry = top == "fewface"  # our packages' own files only list their contents
        read = {
            part: self._file(file, part)
            for part, file in files.items()
            if not (is_registry and file.stem == "__init__")
        }
        return {part: key for part, (key, _) in read.items()}, [
            name for _, names in read.values() for name in names
        ]

    def _find(self, top: str, folders: tuple[Path, ...]) -> ModuleSpec | None:
        spec = PathFinder.find_spec(top, list(map(str, folders))) if top != "fewface" else None
        if spec is not None and spec.origin is not None:
            return spec
        return None if top in (*sys.stdlib_module_names, "__main__") else self._installed(top) or spec

    def _installed(self, top: str) -> ModuleSpec | None:
        specs = (f.find_spec(top, self._search_path if f is PathFinder else None) for f in sys.meta_path)
        return next(filter(None, specs), None)

    def _read(self, file: Path, module: str) -> tuple[str, list[str]]:
        source = file.read_bytes()
        key = digest(module, hashlib.sha256(source).hexdigest(), sys.version, self._analyser)
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        return tuple(self._remembered(key, lambda: _analyse(source, package) or (key, [])))

    def _versions(self, top: str) -> dict[str, str]:
        owners = self._remembered(self._environment, metadata.packages_distributions).get(top, [])
        versions = self._remembered(digest(self._environment, top), lambda: _with_requirements(owners))
        self.libraries |= {name: versions[name] for name in map(_canonical, owners)}
        return {f"{name} (library)": version for name, version in versions.items()}


def _defining_module(name: str) -> str:
    """Return the module that defines a public name such as ``fewface.Gallery``, or else the name."""
    package, _, attribute = name.partition(".")
    if package == "fewface" and attribute in fewface.MODULES:
        return f"fewface.{fewface.MODULES[attribute]}"
    return name


def _names_in(folder: Path) -> set[str]:
    """Without their endings."""
    with suppress(OSError):
        return {entry.name.partition(".")[0] for entry in os.scandir(folder)}
    return set()


def _files_along(spec: ModuleSpec, name: str, names_in: Callable[[Path], set[str]]) -> list[tuple[str, Path]]:
    """The files that importing a dotted name runs. Its tail may be an attribute, which has none."""
    top, *rest = name.split(".")
    files = [(top, Path(spec.origin))] if spec.origin and spec.has_location else []
    folders = [Path(folder) for folder in spec.submodule_search_locations or []]
    for part in rest:
        top += f".{part}"
        folders = [folder for folder in folders if part in names_in(folder)]
        for folder in folders:
            compiled = (folder / f"{part}{suffix}" for suffix in EXTENSION_SUFFIXES)
            candidates = (folder / part / "__init__.py", folder / f"{part}.py", *compiled)
            files += [(top, file) for file in candidates if file.is_file()]
        folders = [folder / part for folder in folders]
    return files


def _analyse(source: bytes, package: str) -> tuple[str, list[str]] | None:
    """`source_digest` of some source, and the names that it imports."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            imports += [f"{base}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            imports += [f"fewface.{node.attr}"] * (node.attr in fewface.MODULES)
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = [part for part in node.exc.args if not _is_text(part)]
    return digest(ast.dump(tree)), imports


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _with_requirements(names: list[str]) -> dict[str, str]:
    """The versions of some installed distributions and of all that they require."""
    versions: dict[str, str] = {}
    pending = list(names)
    while pending:
        name = _canonical(pending.pop())
        if name not in versions:
            with suppress(metadata.PackageNotFoundError):
                distribution = metadata.distribution(name)
                versions[name] = distribution.version
                required = (line for line in distribution.requires or [] if "extra ==" not in line)
                pending += [re.split(r"[^\w.-]", line)[0] for line in required]
    return versions
