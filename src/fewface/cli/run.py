"""``fewface run``, which hands a params file to Snakemake."""

import os
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NoReturn

import click

from fewface.experiment.project import WORKFLOW
from fewface.pipeline.execution.invocation import ignored_key_error, resolve_shipped_params, snakemake_call

cores_option = click.option(
    "--cores",
    "-c",
    type=click.IntRange(min=1),
    envvar="FEWFACE_CORES",
    help="The number of cores to use. By default, FEWFACE_CORES or else all.",
)


def run_workflow(params: Path | None, cores: int | None, *arguments: str) -> NoReturn:
    """Replace this process with Snakemake, so that its signals and exit status are this command's."""
    if cores or "--profile" not in arguments:
        arguments = ("--cores", str(cores or "all"), *arguments)
    sys.stdout.flush()
    os.execve(sys.executable, *snakemake_call(params, *arguments))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PARAMS.yaml] [SNAKEMAKE OPTIONS]")
@cores_option
@click.option("--dry-run", "-n", is_flag=True, help="Check the params file and count the jobs, but run none.")
@click.option(
    "--profile", help="Run on a cluster. Give slurm, cluster-generic, or the folder of a Snakemake profile."
)
def run(arguments: tuple[str, ...], cores: int | None, dry_run: bool, profile: str | None) -> None:
    """Run the comparison that a params file describes.

    The default is ./params.yaml or, if there is none, a sample comparison on the dataset orl-sample. The
    files `experiments/*.yaml` that come with fewface can be named from any folder. The report is written
    under reports/. Other options are passed on to Snakemake.
    """
    options = list(arguments)
    if dry_run:
        options += ["--dry-run", "--quiet", "rules", "host"]
    position = _params_file_position(arguments)
    params = None
    if position is not None:
        params = Path(options.pop(position))
        if params.parent.name:  # A bare file name must exist here, and never means fewface's copy.
            params = resolve_shipped_params(params)
    elif not Path("params.yaml").exists() and not any(
        word.startswith(("--config", "-C")) for word in arguments
    ):
        params = WORKFLOW / "params.yaml"
    for setting in _config_settings(options):
        if (key := setting.partition("=")[0]) != "params":
            raise ignored_key_error(key, "--config")
    if profile:
        folders = (Path(profile), Path("profiles", profile), WORKFLOW / "profiles" / profile)
        options += ["--profile", str(next(filter(Path.is_dir, folders), profile))]
    run_workflow(params, cores, *options)


def _params_file_position(arguments: tuple[str, ...]) -> int | None:
    """Return which argument is the params file: the first, or a YAML file that is no ``--configfile``."""
    positions = []
    for position, word in enumerate(arguments):
        if word.startswith("-"):
            continue
        if position == 0 or (_is_yaml(word) and not arguments[position - 1].startswith("--configfile")):
            positions.append(position)
    if len(positions) > 1:
        raise click.UsageError(f"Name one params file, not {' and '.join(arguments[i] for i in positions)}.")
    return positions[0] if positions else None


def _config_settings(options: list[str]) -> Iterator[str]:
    """Yield the KEY=VALUE words that follow Snakemake's ``--config``."""
    for position, word in enumerate(options):
        if word in ("--config", "-C"):
            yield from takewhile(lambda setting: not setting.startswith("-"), options[position + 1 :])


def _is_yaml(word: str) -> bool:
    """Return whether a word names a YAML file, and is not a KEY=VALUE setting that ends like one."""
    return word.lower().endswith((".yaml", ".yml")) and (Path(word).is_file() or "=" not in word)
