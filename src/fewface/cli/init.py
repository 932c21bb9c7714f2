"""``fewface init``."""

import subprocess
import sys
from pathlib import Path

import click

from fewface.errors import InputError
from fewface.experiment.project import WORKFLOW
from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import append_lines

COPIED = ("params.yaml", "dvc.yaml", ".dvcignore", "experiments/*.yaml", "profiles/*/*.yaml")
SNAKEFILE = """\
# The rules come from the installed fewface, so they always match it. Add your own below.
from fewface.experiment.project import WORKFLOW


include: WORKFLOW / "Snakefile"


workflow.default_target = "all"
"""
IGNORED = (
    *("__pycache__/", ".venv/", "/.snakemake/", "/work/", "/mlflow.db*", "/mlartifacts/", "*.gallery"),
    *("/reports/results.csv", "/reports/plots"),  # which DVC versions, and cannot once Git has them
)


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a starter project, with Git and DVC set up. Files that exist are kept.

    In a repository that has no commit yet, it commits the files that it wrote.
    """
    files = {
        path.relative_to(WORKFLOW): path.read_bytes()
        for name in COPIED
        for path in sorted(WORKFLOW.glob(name))
    }
    written = []
    for name, content in (files | {Path("Snakefile"): SNAKEFILE.encode()}).items():
        if not (folder / name).exists():
            write_if_changed(folder / name, content)
            written.append(str(name))
        elif (folder / name).read_bytes() != content:
            click.echo(f"Kept your {folder / name}")
    append_lines(folder / ".gitignore", [line.encode() for line in IGNORED])

    inside = _git(folder, "rev-parse", "--show-prefix")
    if inside.returncode:
        _call(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        dvc = (sys.executable, "-P", "-m", "dvc")
        _call(folder, *dvc, "init", "--quiet", *["--subdir"] * bool(inside.stdout.strip()))
        write_if_changed(folder / ".dvc" / "config", (WORKFLOW / ".dvc" / "config").read_bytes())
        _call(folder, "git", "add", ".dvc/config")  # DVC has staged its empty one
    if _git(folder, "rev-parse", "--verify", "HEAD").returncode:
        _first_commit(folder, [*written, ".gitignore", ".dvc/config", ".dvc/.gitignore"])
    click.echo(f"A project is ready in {folder.resolve()}.")
    click.echo("Edit params.yaml, then run `snakemake --cores all` or `dvc repro` there.")


def _first_commit(folder: Path, names: list[str]) -> None:
    """DVC's experiments branch from a commit. It holds the starter's files, and none of the user's."""
    unknown = _git(folder, "var", "GIT_COMMITTER_IDENT").returncode
    author = ["-c", "user.name=fewface", "-c", "user.email=fewface@localhost"] * bool(unknown)
    _git(folder, "add", "--", *names)
    done = _git(folder, *author, "commit", "--quiet", "--message", "Start a fewface project", "--", *names)
    if done.returncode:
        click.echo(f"`dvc exp run` needs a first commit, which Git did not make: {done.stderr.strip()}")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=False)


def _call(folder: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
