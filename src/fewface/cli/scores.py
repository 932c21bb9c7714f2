"""``fewface export`` and ``compare``, which write and read score files."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fewface.pipeline.execution.invocation import resolve_shipped_params

if TYPE_CHECKING:
    from fewface.datasets.readers.score_systems import ListFormat

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument(
    "params", metavar="[PARAMS.yaml]", required=False, type=click.Path(dir_okay=False, path_type=Path)
)
@click.option(
    "--out", "-o", type=_FOLDER, default="scores", show_default=True, help="The folder to write to."
)
@click.option("--protocol", "protocols", multiple=True, help="Export only this protocol. May be repeated.")
@click.option("--method", "methods", multiple=True, help="Export only this method. May be repeated.")
@click.option(
    "--all-points", is_flag=True, help="Also export every hyperparameter setting, besides the selected ones."
)
def export(
    params: Path | None, out: Path, protocols: tuple[str, ...], methods: tuple[str, ...], all_points: bool
) -> None:
    """Write a finished run's scores to files.

    Every comparison's score is written in the formats of the biometrics tools bob (CSV) and PyEER.
    PARAMS.yaml is the file that was run, by default ./params.yaml. The files name people and photos, so Git
    is told to ignore them.
    """
    from fewface.config.params import ParamsFile
    from fewface.pipeline.project import Project
    from fewface.pipeline.publishing import score_export
    from fewface.reporting.tables.formats import printable

    file = ParamsFile(resolve_shipped_params(params or Path("params.yaml")))
    for line in score_export.export_scores(file, Project.here(), out, protocols, methods, all_points):
        click.echo(printable(line))


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option("--out", "-o", type=_FOLDER, help="The report's folder. By default, reports/compare.")
@click.option(
    "--distances/--similarities",
    default=None,
    help="Whether lower or higher scores mean a better match. By default this is inferred per file.",
)
@click.option(
    "--format",
    "list_format",
    type=click.Choice(["bob", "lists", "histogram"]),
    help="What the files without a header are: bob's 2, 4 or 5 columns, PyEER's two lists, or those with the "
    "impostor scores as a histogram. It is needed only where the files leave that open.",
)
@click.option(
    "--true-pairs",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The lines 'query template' for PyEER's CMC files. Give one file for all, or one for each in order.",
)
@click.option(
    "--far",
    "rates",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="A false-accept rate at which to report the true-accept rate. May be repeated. The first sets "
    "the threshold at which groups are compared.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="NAME",
    help="Also report on groups, by the columns probe_NAME and bio_ref_NAME. May be repeated.",
)
@click.option(
    "--tagged",
    type=click.Choice(["both", "either"]),
    default="both",
    show_default=True,
    help="Whether a pair belongs to a group if both of its photos do, or if either does.",
)
@click.option(
    "--same-order",
    is_flag=True,
    help="Match the files' comparisons by position, for files that name no photos.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    help="The seed for dividing pairs into folds, if the files have none.",
)
def compare(
    files: tuple[Path, ...],
    out: Path | None,
    distances: bool | None,
    list_format: "ListFormat | None",
    true_pairs: tuple[Path, ...],
    rates: tuple[float, ...],
    by: tuple[str, ...],
    tagged: str,
    same_order: bool,
    seed: int,
) -> None:
    """Report on score files from any face recognition systems.

    FILE is in one of bob's formats (CSV, or 2, 4 or 5 columns), one of PyEER's two lists (named like
    NAME-genuine.txt and NAME-impostor.txt), PyEER's CMC scores, or a folder of such files. It may be
    compressed, or in a tar archive. Files that hold the same comparisons also get paired significance tests.
    """
    from fewface.evaluation.verification.score_files import ScoreFileOptions
    from fewface.pipeline.publishing import score_comparison

    read_options = ScoreFileOptions(
        distances, by, tagged == "both", same_order, seed, list_format, true_pairs
    )
    summary, folder = score_comparison.compare_score_files(list(files), read_options, list(rates), out)
    click.echo(f"{summary}\n\nReport:  {folder / 'report.html'}\nTable:   {folder / 'verification.csv'}")
