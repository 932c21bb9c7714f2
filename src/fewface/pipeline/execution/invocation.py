"""Which params file a call of Snakemake means. Nothing on its command line is passed over in silence."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fewface.errors import InputError

NAMED = "FEWFACE_RUN_PARAMS"  # set by `fewface run`, since Snakemake would parse a name given to --config


def params_path(
    config: Mapping[str, Any], typed: Mapping[str, Any], files: Sequence[Path], snakefile: Path
) -> Path:
    """`config` is Snakemake's, of which `typed` came from ``--config`` and the rest from `files`."""
    named = [name for name in (os.environ.get(NAMED), config.get("params")) if name is not None]
    keys = set(config)
    if files and "methods" in keys - set(typed):  # a params file, given as Snakemake's users are used to
        named += files
        keys = set(typed)
    source = snakefile.read_text(encoding="utf-8")  # a project's own rules may have keys of their own
    for key in sorted(keys - {"params"}):
        if not re.search(
            rf"""config(\[|\.get\()["']?{re.escape(key)}\b|["']{re.escape(key)}["'] in config""", source
        ):
            raise no_effect(key, "--config" if key in typed else files[-1])
    paths = {Path(str(name)).resolve(): Path(str(name)) for name in reversed(named)}
    if len(paths) > 1:
        raise InputError(f"Name one params file, not {' and '.join(map(str, paths.values()))}.")
    return next(iter(paths.values()), Path("params.yaml"))


def no_effect(key: str, source: object) -> InputError:
    return InputError(
        f"{key!r} from {source} would have no effect. Settings go into a params file, with its `datasets` "
        "and `methods`: run it with `fewface run FILE`."
    )


def require_plain_folder() -> None:
    """Snakemake's cluster executors put the project's path into a shell's double quotes as it is."""
    if found := re.search(r'["$`]', str(Path.cwd())):
        raise InputError(
            f"A cluster cannot run in {Path.cwd()}, whose path holds {found[0]}. Rename the folder."
        )
