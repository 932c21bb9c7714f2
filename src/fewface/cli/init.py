"""``fewface init``, which writes a starter project."""

import subprocess
import sys
from pathlib import Path

import click

from fewface.errors import InputError
from fewface.experiment.project import SNAKEFILE, WORKFLOW
from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import append_lines
from fewface.pipeline.publishing.report_folder import REPORT_ENTRIES

# The shipped files that a new project gets a copy of.
COPIED = ("params.yaml", "dvc.yaml", ".dvcignore", "experiments/*.yaml", "profiles/*/*.yaml")
IGNORED = (
    "__pycache__/",
    ".venv/",
    "/.snakemake/",
    "/work/",
    "/mlflow.db*",
    "/mlartifacts/",
    "*.gallery",
    "/dvc_plots/",
    # DVC versions these, which it cannot do once Git tracks them.
    *(f"/reports/{name}" for name in REPORT_ENTRIES if name != "metrics.json"),
)


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Create a starter project, with Git and DVC set up.

    This writes params.yaml, a Snakefile and example experiments to DIR, which is the current folder by
    default. Existing files are kept. In a repository that has no commit yet, the new files are committed.
    """
    written = _write_starter_files(folder)
    append_lines(folder / ".gitignore", [line.encode() for line in IGNORED])
    _set_up_git_and_dvc(folder)
    has_commit = _git(folder, "rev-parse", "--verify", "HEAD").returncode == 0
    if not has_commit:
        _make_first_commit(folder, [*written, ".gitignore", ".dvc/config", ".dvc/.gitignore"])
    click.echo(f"A project is ready in {folder.resolve()}.")
    click.echo("Edit params.yaml, then run `snakemake --cores all` or `dvc repro` there.")
    click.echo("`fewface docs` lists the pages of the manual.")


def _write_starter_files(folder: Path) -> list[str]:
    """Write the starter files that `folder` lacks, and return their names."""
    files = {
        path.relative_to(WORKFLOW): path.read_bytes()
        for pattern in COPIED
        for path in sorted(WORKFLOW.glob(pattern))
    }
    files[Path("Snakefile")] = SNAKEFILE.encode()
    written = []
    for name, content in files.items():
        if not (folder / name).exists():
            write_if_changed(folder / name, content)
            written.append(str(name))
        elif (folder / name).read_bytes() != content:
            click.echo(f"Kept your {folder / name}")
    return written


def _set_up_git_and_dvc(folder: Path) -> None:
    """Initialize Git unless `folder` is in a repository, and DVC unless `folder` has it."""
    prefix = _git(folder, "rev-parse", "--show-prefix")  # The folder's path inside its repository.
    if prefix.returncode:
        _run_or_raise(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        command = [sys.executable, "-P", "-m", "dvc", "init", "--quiet"]
        if prefix.stdout.strip():
            command.append("--subdir")
        _run_or_raise(folder, *command)
        write_if_changed(folder / ".dvc" / "config", (WORKFLOW / ".dvc" / "config").read_bytes())
        # This replaces the empty file that DVC has staged.
        _run_or_raise(folder, "git", "add", ".dvc/config")


def _make_first_commit(folder: Path, names: list[str]) -> None:
    """Commit the starter files, and none of the user's. DVC's experiments need a commit to start from."""
    has_identity = _git(folder, "var", "GIT_COMMITTER_IDENT").returncode == 0
    author = [] if has_identity else ["-c", "user.name=fewface", "-c", "user.email=fewface@localhost"]
    _git(folder, "add", "--", *names)
    result = _git(folder, *author, "commit", "--quiet", "--message", "Start a fewface project", "--", *names)
    if result.returncode:
        click.echo(f"`dvc exp run` needs a first commit, which Git did not make: {result.stderr.strip()}")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=False)


def _run_or_raise(folder: Path, *command: str) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
