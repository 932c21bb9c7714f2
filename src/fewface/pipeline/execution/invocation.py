"""Checking how Snakemake was called: which params file to run, and that no setting is silently ignored."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from fewface.errors import InputError
from fewface.experiment.project import SNAKEFILE, WORKFLOW

# `fewface run` passes the params file in this environment variable, since Snakemake would parse a file name
# that is given to --config.
PARAMS_VARIABLE = "FEWFACE_RUN_PARAMS"
# A key that is more similar than this to "params" is taken for a misspelling. "param" and "parmas" are, while
# "parts" and "my_params" are not.
_MISSPELLING_SIMILARITY = 0.8


def params_path(
    config: Mapping[str, Any], cli_config: Mapping[str, Any], config_files: Sequence[Path], snakefile: Path
) -> Path:
    """Return the params file to run. Raise `InputError` if there are two, or a key would have no effect.

    `config` is Snakemake's, which includes `cli_config` from ``--config`` and the `config_files` from
    ``--configfile``. fewface reads only the key ``params``. Other keys are allowed if the user has edited
    the main `snakefile`, since their rules may read them.
    """
    names = [name for name in (os.environ.get(PARAMS_VARIABLE), config.get("params")) if name is not None]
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

    has_user_rules = (
        snakefile.resolve() != (WORKFLOW / "Snakefile").resolve()
        and snakefile.read_text(encoding="utf-8") != SNAKEFILE
    )
    for key, source in sorted(key_sources.items()):
        if not has_user_rules or _resembles_params(key):
            raise ignored_key_error(key, source)
        print(f"Note: only your own rules see {key!r} from {source}. fewface reads {path}.", file=sys.stderr)
    return path


def resolve_shipped_params(params: Path) -> Path:
    """Return `params`, or fewface's own file of that name if there is none here."""
    is_shipped = params.parent in (Path(), Path("experiments")) and (WORKFLOW / params).is_file()
    return WORKFLOW / params if is_shipped and not params.exists() else params


def snakemake_call(params: Path | None, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """Return the command and the environment that run fewface's own Snakefile on a params file."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "snakemake",
        "--keep-going",
        "--snakefile",
        str(WORKFLOW / "Snakefile"),
    ]
    environment = dict(os.environ)
    if params is not None:
        environment[PARAMS_VARIABLE] = str(params)
    return [*command, *arguments], environment


def ignored_key_error(key: str, source: object) -> InputError:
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


def require_shell_safe_folder() -> None:
    """Raise `InputError` if the current folder's path would break a job script on a cluster.

    Snakemake's cluster executors put the path between a shell's double quotes without escaping it.
    """
    if match := re.search(r'["$`]', str(Path.cwd())):
        raise InputError(
            f"A cluster cannot run in {Path.cwd()}, whose path contains {match[0]}. Rename the folder."
        )
