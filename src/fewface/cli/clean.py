"""``fewface clean``, which removes cached work that is no longer needed."""

from pathlib import Path

import click


@click.command()
@click.argument("keep", metavar="[PARAMS.yaml]...", nargs=-1, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--dry-run", "-n", is_flag=True, help="Only report how much would be removed.")
def clean(keep: tuple[Path, ...], dry_run: bool) -> None:
    """Remove cached work that is no longer needed.

    This also erases all that the cache holds of photos that you have deleted. A gallery keeps its samples of
    them until you remove the person. The command keeps the work that is needed by ./params.yaml, by every
    params file that has been run here and still exists, and by the params files that you name.

    From an outdated report it removes the folder private/, which shows faces and names. It never removes
    datasets, downloads, galleries, the rest of a report, or MLflow runs.
    """
    from fewface.pipeline.cache import cleaning
    from fewface.pipeline.execution.project_lock import lock_project
    from fewface.pipeline.project import Project
    from fewface.pipeline.publishing.report_folder import report_folders

    project = Project.here()
    has_cache = any((project.store.root / name).is_dir() for name in ("jobs", "sources"))
    if not has_cache and not report_folders():
        click.echo("There is no cached work in this folder.")
        return
    with lock_project(project):
        needed = cleaning.find_needed_work(project, list(keep))
        paths = list(cleaning.removable_paths(project.store, needed))
        megabytes = sum(map(cleaning.size_in_bytes, paths)) / 1e6
        if not dry_run:
            for path in paths:
                cleaning.delete(path)
            for job in needed.jobs.values():
                if project.store.job_file(job.output).exists():
                    job.save()  # Its earlier spec may name files that are gone.
    kept = f" Kept the work of {', '.join(map(str, needed.files))}." if needed.files else ""
    summary = f"{'Would remove' if dry_run else 'Removed'} {len(paths):,} entries, {megabytes:,.1f} MB.{kept}"
    click.echo("\n".join([*needed.notes, summary]))
