"""The cache's answer to "has the code changed?".

A code digest covers the syntax trees of some modules and of all that they import, and the versions of the
libraries among those imports. It is part of every job's key, and names the folders of file memos. For a
user's code, `tracing` adds the files that it read while it ran. Digests are taken when a run is planned, so
`require_unedited_code` keeps a result out of the cache if its source was edited after that.
"""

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
from typing import Any, NamedTuple

import fewface
from fewface.errors import InputError
from fewface.files.atomic import sha256_of, write_if_changed
from fewface.pipeline.cache.store import Store, digest

_INITIAL_PATH = tuple(sys.path)  # As it was before a user's code could add to it.

# The modules and packages that jobs' keys leave out. No result depends on them, or on what they import.
UNKEYED = (
    # Error messages, checks and infrastructure.
    "fewface.errors",
    "fewface.files",
    "fewface.loading",
    "fewface.param_validation",
    "fewface.pipeline.cache",
    "fewface.pipeline.job",
    "fewface.search.index.index_file",
    "pydantic",
    "tqdm",
    # Finding the models' files, whose hashes are in the key.
    "fewface.models.catalog",
    "fewface.models.fetching",
    "fewface.models.locations",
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
    """Return whether the code behind a dotted name counts towards jobs' keys."""
    return not any(f"{name}.".startswith(f"{prefix}.") for prefix in UNKEYED)


def source_digest(file: Path) -> str:
    """Return a digest of one Python file that ignores comments, docstrings, layout and error messages."""
    source = file.read_bytes()
    analysis = _analyse(source, package="")
    return analysis[0] if analysis else hashlib.sha256(source).hexdigest()


def imported_names(file: Path) -> list[str] | None:
    """Return the dotted names in a file's absolute imports, or None if it is not Python source."""
    analysis = _analyse(file.read_bytes(), package="")
    return analysis[1] if analysis else None


@cache
def library_folders(search_path: tuple[str, ...] = _INITIAL_PATH) -> tuple[str, ...]:
    """Return the folders on a search path into which distributions are installed, with and without links."""
    folders = [
        folder
        for folder in map(Path, search_path)
        if folder.name in ("site-packages", "dist-packages") and any(folder.glob("*.*-info"))
    ]
    return tuple(dict.fromkeys(str(path) for folder in folders for path in (folder, folder.resolve())))


def is_library(path: str, search_path: tuple[str, ...] = _INITIAL_PATH) -> bool:
    """Return whether a file belongs to an installed library."""
    return any(path.startswith(f"{folder}{os.sep}") for folder in library_folders(search_path))


def require_unedited_code(store: Store) -> None:
    """Raise `InputError` if the source of a loaded module has changed since the run was planned.

    Call it before storing a result, which would otherwise get the key of other code than computed it.
    Installed libraries are not checked.
    """
    planned_ns = store.plan_stamp.stat().st_ctime_ns
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        if file.endswith(".py") and not is_library(file):
            with suppress(OSError):
                # There are hundreds of files, and making a Path for each would be slow.
                if os.stat(file).st_ctime_ns > planned_ns:  # noqa: PTH116
                    raise InputError(f"{file} changed during the run. Run again.")


class _ImportedCode(NamedTuple):
    """What importing one name runs directly: either source files or a library."""

    digests: dict[str, str]  # The digest of each source file, or the version of each library.
    imports: list[str]  # The names that the source files import in turn.
    libraries: dict[str, str]  # The library's own distributions with their versions, without requirements.


class CodeIndex:
    """Computes code digests by following import statements, without importing anything.

    The analysis of each source file is cached in `cache_file`. `libraries` collects the versions of the
    libraries that keyed code imports.
    """

    def __init__(self, cache_file: Path, search_path: Sequence[str] = _INITIAL_PATH) -> None:
        self._cache_file = cache_file
        self._search_path = list(search_path)
        self._stored: dict[str, Any] = {}  # The entries that were read from the file.
        self._used: dict[str, Any] = {}  # The entries that `save` will write.
        with suppress(OSError, ValueError):
            self._stored = json.loads(cache_file.read_text())
        installed = sorted(path.name for folder in search_path for path in Path(folder).glob("*.dist-info"))
        self._environment_key = digest(installed)
        self._analyser_hash = sha256_of(Path(__file__))
        self._closures: dict[tuple[str, tuple[Path, ...]], dict[str, str]] = {}
        self._imported_code = cache(self._find_imported_code)
        self._module_spec = cache(self._find_module_spec)
        self._file_analysis = cache(self._analyse_file)
        self._stems_in = cache(_stems_in)
        self.libraries = {"python": platform.python_version()}

    def digest(self, *modules: str, folders: tuple[Path, ...] = ()) -> str:
        """Return a digest of these modules and all that they import, which are sought in `folders` first."""
        for module in modules:
            if (module, folders) not in self._closures:
                self._closures[module, folders] = self._import_closure([module], folders)
        return digest(sys.version_info[:2], [self._closures[module, folders] for module in modules])

    def package_digest(self, name: str, include_unkeyed: bool = False) -> str:
        """Return a digest of the modules and templates of a subpackage of fewface, and all that they import.

        With `include_unkeyed`, the modules in `UNKEYED` count too, and nothing is added to `libraries`.
        """
        root = Path(fewface.__file__).parent
        files = sorted(path.relative_to(root) for path in (root / name).rglob("*"))
        modules = [
            ".".join(("fewface", *path.with_suffix("").parts)) for path in files if path.suffix == ".py"
        ]
        templates = [sha256_of(root / path) for path in files if path.suffix == ".html"]
        return digest(self._import_closure(modules, (), include_unkeyed), templates)

    def save(self) -> None:
        """Write the analyses that were used to the cache file, and drop the others."""
        write_if_changed(self._cache_file, json.dumps(self._used, sort_keys=True))

    def _cached(self, key: str, compute: Callable[[], Any]) -> Any:
        if key not in self._used:
            self._used[key] = self._stored[key] if key in self._stored else compute()
        return self._used[key]

    def _import_closure(
        self, modules: Iterable[str], folders: tuple[Path, ...], include_unkeyed: bool = False
    ) -> dict[str, str]:
        """Return the digest of each source file, and the version of each library, that modules lead to."""
        digests: dict[str, str] = {}
        pending = list(modules)
        seen = set()
        while pending:
            name = pending.pop()
            if name in seen:
                continue
            seen.add(name)
            if include_unkeyed or is_keyed(name):
                code = self._imported_code(name, folders)
                digests |= code.digests
                pending += code.imports
                if not include_unkeyed:
                    self.libraries |= code.libraries
        return digests

    def _find_imported_code(self, name: str, folders: tuple[Path, ...]) -> _ImportedCode:
        name = _defining_module(name)
        top_level = name.partition(".")[0]
        spec = self._module_spec(top_level, folders)
        if spec is None:
            return _ImportedCode({}, [], {})
        location = Path(spec.origin or next(iter(spec.submodule_search_locations or [""])))
        if top_level != "fewface" and is_library(str(location), tuple(self._search_path)):
            return self._library(top_level)
        digests, imports = {}, []
        # The list is reversed so that, of several files for one module, the first is kept.
        for module, file in dict(reversed(_files_run_by(spec, name, self._stems_in))).items():
            if top_level == "fewface" and file.stem == "__init__":
                continue  # These files only list the contents of their packages.
            digests[module], imported_names = self._file_analysis(file, module)
            imports += imported_names
        return _ImportedCode(digests, imports, {})

    def _find_module_spec(self, top_level: str, folders: tuple[Path, ...]) -> ModuleSpec | None:
        """Locate a top-level module. Return None if it is missing, or is in the standard library."""
        local = PathFinder.find_spec(top_level, list(map(str, folders))) if top_level != "fewface" else None
        if local is not None and local.origin is not None:
            return local
        if top_level in sys.stdlib_module_names or top_level == "__main__":
            return None
        for finder in sys.meta_path:
            if installed := finder.find_spec(top_level, self._search_path if finder is PathFinder else None):
                return installed
        return local  # A folder without __init__.py counts only if nothing is installed under its name.

    def _analyse_file(self, file: Path, module: str) -> tuple[str, list[str]]:
        """Return a file's digest and the names that it imports. A compiled file counts by its bytes."""
        source = file.read_bytes()
        key = digest(module, hashlib.sha256(source).hexdigest(), sys.version, self._analyser_hash)
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        return tuple(self._cached(key, lambda: _analyse(source, package) or (key, [])))

    def _library(self, top_level: str) -> _ImportedCode:
        """Return the versions of the distributions that provide a module, and of all that they require."""
        providers = self._cached(self._environment_key, metadata.packages_distributions).get(top_level, [])
        versions = self._cached(
            digest(self._environment_key, top_level), lambda: _versions_with_requirements(providers)
        )
        return _ImportedCode(
            digests={f"{name} (library)": version for name, version in versions.items()},
            imports=[],
            libraries={name: versions[name] for name in map(_canonical_name, providers)},
        )


def _defining_module(name: str) -> str:
    """Return the module that defines a public name such as ``fewface.Gallery``, or else the name."""
    package, _, attribute = name.partition(".")
    if package == "fewface" and attribute in fewface.MODULES:
        return f"fewface.{fewface.MODULES[attribute]}"
    return name


def _stems_in(folder: Path) -> set[str]:
    """Return the names of a folder's entries, each up to its first dot."""
    with suppress(OSError):
        return {entry.name.partition(".")[0] for entry in os.scandir(folder)}
    return set()


def _files_run_by(
    spec: ModuleSpec, name: str, stems_in: Callable[[Path], set[str]]
) -> list[tuple[str, Path]]:
    """Return each module along a dotted name, with its file. A last part that is an attribute has none."""
    module, *parts = name.split(".")
    files = [(module, Path(spec.origin))] if spec.origin and spec.has_location else []
    folders = [Path(folder) for folder in spec.submodule_search_locations or []]
    for part in parts:
        module += f".{part}"
        folders = [folder for folder in folders if part in stems_in(folder)]
        for folder in folders:
            compiled = (folder / f"{part}{suffix}" for suffix in EXTENSION_SUFFIXES)
            candidates = (folder / part / "__init__.py", folder / f"{part}.py", *compiled)
            files += [(module, file) for file in candidates if file.is_file()]
        folders = [folder / part for folder in folders]
    return files


def _analyse(source: bytes, package: str) -> tuple[str, list[str]] | None:
    """Return a digest of some source's syntax tree and the names that it imports, or None if it is no Python.

    Docstrings and the messages of ``raise`` statements are left out. Relative imports start at `package`.
    """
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
            if node.attr in fewface.MODULES:  # Using ``fewface.Name`` imports that name's module.
                imports.append(f"fewface.{node.attr}")
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = [argument for argument in node.exc.args if not _is_string(argument)]
    return digest(ast.dump(tree)), imports


def _is_string(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _canonical_name(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _versions_with_requirements(names: list[str]) -> dict[str, str]:
    """Return the versions of some installed distributions and of all that they require, without extras."""
    versions: dict[str, str] = {}
    pending = list(names)
    while pending:
        name = _canonical_name(pending.pop())
        if name not in versions:
            with suppress(metadata.PackageNotFoundError):
                distribution = metadata.distribution(name)
                versions[name] = distribution.version
                required = (line for line in distribution.requires or [] if "extra ==" not in line)
                pending += [re.split(r"[^\w.-]", line)[0] for line in required]
    return versions
