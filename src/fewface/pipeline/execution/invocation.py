"""Checking how Snakemake was called: which params file to run, and that no setting is silently ignored."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from fewface.errors import InputError
from fewface.experiment.project import WORKFLOW

# `fewface run` passes the params file in this environment variable, since Snakemake would parse a file name
# that is given to --config.
NAMED = "FEWFACE_RUN_PARAMS"
# A key that is more similar than this to "params" is taken for a misspelling. "param" and "parmas" are, while
# "parts" and "my_params" are not.
_MISSPELLING_SIMILARITY = 0.8


def params_path(
    config: Mapping[str, Any], cli_config: Mapping[str, Any], config_files: Sequence[Path], snakefile: Path
) -> Path:
    """Return the params file to run. Raise `InputError` if there are two, or a key would have no effect.

    `config` is Snakemake's, which includes `cli_config` from ``--config`` and the `config_files` from
    ``--configfile``. If the main `snakefile` is fewface's, nothing reads any key but ``params``. In a user's
    project other rules may, so there a key is refused only if it is plainly meant for fewface.
    """
    names = [name for name in (os.environ.get(NAMED), config.get("params")) if name is not None]
    key_sources: dict[str, object] = dict.fromkeys(cli_config, "--config")
    file_keys = config.keys() - cli_config.keys()
    if config_files and "methods" in file_keys:  # The config file is itself a params file.
        names += config_files
    elif config_files:
        key_sources |= dict.fromkeys(file_keys, config_files[-1])
    key_sources.pop("params", None)

    paths = {Path(str(name)).resolve(): Path(str(name)) for name in reversed(names)}
    if len(paths) > 1:
        raise InputError(f"Name one params file, not {' and '.join(map(str, paths.values()))}.")
    path = next(iter(paths.values()), Path("params.yaml"))

    is_user_project = snakefile.resolve() != (WORKFLOW / "Snakefile").resolve()
    for key, source in sorted(key_sources.items()):
        if not is_user_project:
            raise no_effect(key, source)
        if _resembles_params(key) or key in _params_keys(path):
            raise InputError(f"{no_effect(key, source)} If the key is for a rule of your own, rename it.")
    return path


def no_effect(key: str, source: object) -> InputError:
    """Return the error for a config key that fewface would ignore. `source` says where it was given."""
    problem = f"{key!r} from {source} would have no effect."
    if _resembles_params(key):
        return InputError(f"{problem} Did you mean 'params'?")
    return InputError(
        f"{problem} Settings go into a params file, with its `datasets` and `methods`: "
        "run it with `fewface run FILE`."
    )


def _resembles_params(key: str) -> bool:
    """Return whether a key is a near miss of ``params``, such as ``param`` or ``params_file``."""
    word = str(key).lower().removesuffix("file").strip("_-")
    return SequenceMatcher(None, word, "params").ratio() > _MISSPELLING_SIMILARITY


def _params_keys(path: Path) -> set[str]:
    """Return the keys at any depth of a params file, and the schema's keys whether the file has them or not.

    Of the schema, the keys of inputs, resources and the report are left out. They are words such as ``size``
    and ``threads``, which other rules commonly read.
    """
    # These imports are slow, and `fewface --help` imports this module.
    from fewface.config.schema import Dataset, MethodSection, Params
    from fewface.config.yaml_file import read_yaml
    from fewface.evaluation.protocols.base import PROTOCOLS
    from fewface.evaluation.protocols.pairs import Pairs
    from fewface.settings import ParamsSection

    sections: list[type[ParamsSection]] = [Params, Dataset, MethodSection, Pairs, *PROTOCOLS.classes.values()]
    return {key for section in sections for key in section.model_fields} | set(_nested_keys(read_yaml(path)))


def _nested_keys(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield str(key)
            yield from _nested_keys(value)
    elif isinstance(node, list):
        for item in node:
            yield from _nested_keys(item)


def require_shell_safe_folder() -> None:
    """Raise `InputError` if the current folder's path would break a job script on a cluster.

    Snakemake's cluster executors put the path between a shell's double quotes without escaping it.
    """
    if match := re.search(r'["$`]', str(Path.cwd())):
        raise InputError(
            f"A cluster cannot run in {Path.cwd()}, whose path contains {match[0]}. Rename the folder."
        )
