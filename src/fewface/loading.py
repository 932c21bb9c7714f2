"""Importing the objects that a params file names, and the modules of a plug-in package."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import fewface
from fewface.errors import InputError, suggest


def split_import_path(path: str, folder: Path) -> tuple[str, tuple[Path, ...]]:
    """Return the dotted name for ``package.Name`` or ``file.py:Name``, and the folders to import it from.

    A relative file name starts from `folder`.
    """
    file, _, name = path.replace("\\", "/").rpartition(":")
    if not file.endswith(".py"):
        if path.endswith(".py"):
            raise InputError(f"name what to take from the file, as in '{path}:MyClassifier'.")
        return path.replace(":", "."), (folder,)
    source = folder / Path(file).expanduser()
    if not source.is_file():
        raise InputError(f"no such file: {source}")
    return f"{source.stem}.{name}", (source.parent,)


def import_object(path: str, folder: Path) -> Any:
    """Import and return the class, function or estimator that `path` names. `split_import_path` says how."""
    dotted_name, folders = split_import_path(path, folder)
    module, _, name = dotted_name.rpartition(".")
    if not module:
        raise InputError(
            f"{path!r} is not an import path, such as 'fewface.CNRClassifier' or 'mine.py:Mine'."
        )
    sys.path += [str(place) for place in folders if str(place) not in sys.path]
    try:
        namespace = import_module(module) if ".py:" in path else pkgutil.resolve_name(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {module!r}: {type(error).__name__}: {error}") from error
    if ".py:" in path and Path(getattr(namespace, "__file__", None) or "").parent != folders[0]:
        raise InputError(f"another module is named {module!r} too. Rename the file.")
    if not hasattr(namespace, name):
        public = [item for item in dir(namespace) if not item.startswith("_")]
        raise InputError(f"{module} has no {name!r}. {suggest(name, public)}")
    return getattr(namespace, name)


def is_builtin(path: str) -> bool:
    """Return whether an import path is one of fewface's public names."""
    return path in {f"fewface.{name}" for name in fewface.MODULES}


def import_submodules(package: str) -> list[ModuleType]:
    """Import and return every module of a package, so that a new file needs no entry in a registry."""
    return [import_module(f"{package}.{name}") for name in submodule_names(package)]


def submodule_names(package: str) -> list[str]:
    """Return the names of a package's modules, without importing them."""
    return [module.name for module in pkgutil.iter_modules(import_module(package).__path__)]
