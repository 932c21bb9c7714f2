"""``fewface clean``."""

from pathlib import Path

import click


@click.command()
@click.argument("keep", metavar="[PARAMS.yaml]...", nargs=-1, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--dry-run", "-n", is_flag=True, help="Say how much would go, and remove nothing.")
def clean(keep: tuple[Path, ...], dry_run: bool) -> None:
    """Remove cached work that no params file refers to.

    It keeps what is needed by ./params.yaml, by every params file that has been run here and still exists,
    and by those named. Datasets, downloads, galleries, reports and MLflow runs are never removed.
    """
    from fewface.pipeline import cleaning
    from fewface.pipeline.lock import lock
    from fewface.pipeline.project import Project

    project = Project.here()
    if not (project.store.root / "jobs").is_dir():
        click.echo("There is no cached work in this folder.")
        return
    with lock(project):
        files = [*cleaning.params_files(project), *keep]
        paths = cleaning.unused(project, files)
        megabytes = sum(map(cleaning.size_of, paths)) / 1e6
        for path in [] if dry_run else paths:
            cleaning.delete(path)
    kept = f" Kept the work of {', '.join(map(str, files))}." if files else ""
    click.echo(
        f"{'Would remove' if dry_run else 'Removed'} {len(paths):,} entries, {megabytes:,.1f} MB.{kept}"
    )
