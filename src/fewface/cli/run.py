"""``fewface run``."""

import os
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NoReturn

import click

from fewface.experiment.project import WORKFLOW
from fewface.pipeline.execution.invocation import NAMED, no_effect

cores_option = click.option("--cores", "-c", type=click.IntRange(min=1), help="Cores to use; all by default.")


def shipped(params: Path) -> Path:
    """The params file or experiment that comes with fewface, where there is no such file here."""
    is_ours = params.parent in (Path(), Path("experiments")) and (WORKFLOW / params).is_file()
    return WORKFLOW / params if is_ours and not params.exists() else params


def run_workflow(params: Path | None, cores: int | None, *arguments: str) -> NoReturn:
    """Become Snakemake, so that its signals and exit status are this command's."""
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    if params is not None:
        os.environ[NAMED] = str(params)
    if cores or "--profile" not in arguments:
        command += ["--cores", str(cores or "all")]
    sys.stdout.flush()
    os.execv(sys.executable, [*command, *arguments])


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PARAMS.yaml] [SNAKEMAKE OPTIONS]")
@cores_option
@click.option("--dry-run", "-n", is_flag=True, help="Check the file and count the jobs, but run none.")
@click.option("--profile", help="Run on a cluster: slurm, cluster-generic, or a Snakemake profile's folder.")
def run(arguments: tuple[str, ...], cores: int | None, dry_run: bool, profile: str | None) -> None:
    """Run the comparison that a params file describes.

    The default is ./params.yaml or, without one, the shipped comparison on orl-sample. The shipped
    experiments/*.yaml can be named from any folder too.
    """
    options, params = [*arguments, *["--dry-run"] * dry_run], None
    names = [
        position
        for position, word in enumerate(arguments)
        if not word.startswith("-")
        and (position == 0 or (_is_yaml(word) and not arguments[position - 1].startswith("--configfile")))
    ]
    if len(names) > 1:
        raise click.UsageError(f"Name one params file, not {' and '.join(arguments[i] for i in names)}.")
    if names:
        params = Path(options.pop(names[0]))
        params = shipped(params) if params.parent.name else params
    elif not Path("params.yaml").exists() and not any(
        word.startswith(("--config", "-C")) for word in arguments
    ):
        params = WORKFLOW / "params.yaml"
    for setting in _config_settings(options):
        if (key := setting.partition("=")[0]) != "params":
            raise no_effect(key, "--config")
    if profile:
        folder = WORKFLOW / "profiles" / profile
        options += ["--profile", str(folder) if folder.is_dir() and not Path(profile).is_dir() else profile]
    run_workflow(params, cores, *options)


def _config_settings(options: list[str]) -> Iterator[str]:
    for position, word in enumerate(options):
        if word in ("--config", "-C"):
            yield from takewhile(lambda setting: not setting.startswith("-"), options[position + 1 :])


def _is_yaml(word: str) -> bool:
    return word.lower().endswith((".yaml", ".yml")) and (Path(word).is_file() or "=" not in word)
