"""``fewface clean``."""

from pathlib import Path

import click


@click.command()
@click.argument("keep", metavar="[PARAMS.yaml]...", nargs=-1, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--dry-run", "-n", is_flag=True, help="Say how much would go, and remove nothing.")
def clean(keep: tuple[Path, ...], dry_run: bool) -> None:
    """Remove cached work that no params file needs, and every trace of photos that you have deleted.

    It keeps what is needed by ./params.yaml, by every params file that has been run here and still exists,
    and by those named. Of a report that is out of date it removes private/, which shows faces and names.
    Datasets, downloads, galleries, the rest of the reports and MLflow runs are never removed.
    """
    from fewface.pipeline.cache import cleaning
    from fewface.pipeline.execution.project_lock import lock
    from fewface.pipeline.project import Project
    from fewface.pipeline.publishing.report_folder import reports

    project = Project.here()
    if not (any((project.store.root / name).is_dir() for name in ("jobs", "sources")) or reports()):
        click.echo("There is no cached work in this folder.")
        return
    with lock(project):
        needed = cleaning.needed(project, list(keep))
        paths = list(cleaning.unused(project.store, needed))
        megabytes = sum(map(cleaning.size_of, paths)) / 1e6
        if not dry_run:
            for path in paths:
                cleaning.delete(path)
            for job in needed.jobs.values():
                if project.store.spec(job.key).exists():
                    job.save()  # the one before may have named files that are gone
    kept = f" Kept the work of {', '.join(map(str, needed.files))}." if needed.files else ""
    done = f"{'Would remove' if dry_run else 'Removed'} {len(paths):,} entries, {megabytes:,.1f} MB.{kept}"
    click.echo("\n".join([*needed.notes, done]))
