"""``fewface export`` and ``fewface compare``."""

from pathlib import Path

import click

from fewface.cli.run import shipped

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument(
    "params", metavar="[PARAMS.yaml]", required=False, type=click.Path(dir_okay=False, path_type=Path)
)
@click.option(
    "--out", "-o", type=_FOLDER, default="scores", show_default=True, help="The folder for the files."
)
@click.option("--protocol", "protocols", multiple=True, help="Only this protocol; may be repeated.")
@click.option("--method", "methods", multiple=True, help="Only this method; may be repeated.")
@click.option("--all-points", is_flag=True, help="Every grid point too, besides the settings chosen.")
def export(
    params: Path | None, out: Path, protocols: tuple[str, ...], methods: tuple[str, ...], all_points: bool
) -> None:
    """Write the score of every comparison of a finished run, in bob's CSV and PyEER's formats.

    The files name people and photos, so Git is told to ignore them.
    """
    from fewface.config.params import ParamsFile
    from fewface.pipeline.execution.project_lock import lock
    from fewface.pipeline.project import Project
    from fewface.pipeline.publishing import score_export
    from fewface.reporting.tables.formats import printable

    file, project = ParamsFile(shipped(params or Path("params.yaml"))), Project.here()
    with lock(project):
        for line in score_export.export(file, project, out, protocols, methods, all_points):
            click.echo(printable(line))


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option("--out", "-o", type=_FOLDER, help="The report's folder; reports/compare by default.")
@click.option(
    "--distances/--similarities",
    default=None,
    help="Whether lower or higher scores are more alike. By default each file's own scores tell.",
)
@click.option(
    "--far",
    "rates",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="A false-accept rate to report; may be repeated. The first sets the groups' threshold.",
)
@click.option("--by", multiple=True, metavar="NAME", help="Group by the columns probe_NAME and bio_ref_NAME.")
@click.option(
    "--tagged",
    type=click.Choice(["both", "either"]),
    default="both",
    show_default=True,
    help="Which of a pair's photos must be in a group.",
)
@click.option(
    "--same-order", is_flag=True, help="The files list the same pairs in the same order: pair them so."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Deals the folds, if the files have none."
)
def compare(
    files: tuple[Path, ...],
    out: Path | None,
    distances: bool | None,
    rates: tuple[float, ...],
    by: tuple[str, ...],
    tagged: str,
    same_order: bool,
    seed: int,
) -> None:
    """Report on the score files of any systems, with paired tests where their comparisons match.

    A FILE is a table in bob's format, one of PyEER's two lists, named as NAME-genuine.txt and
    NAME-impostor.txt are, or a folder of such files.
    """
    from fewface.evaluation.verification.score_files import Reading
    from fewface.pipeline.publishing import score_comparison

    how = Reading(distances, by, tagged == "both", same_order, seed)
    summary, folder = score_comparison.compare(list(files), how, list(rates), out)
    click.echo(f"{summary}\n\nReport:  {folder / 'report.html'}\nTable:   {folder / 'verification.csv'}")
