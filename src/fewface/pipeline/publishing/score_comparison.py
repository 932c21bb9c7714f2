"""A report on score files."""

import tempfile
from importlib.metadata import version
from pathlib import Path

from fewface.errors import InputError
from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.score_files import Reading, sweeps_of
from fewface.pipeline.publishing.report_folder import copy_comparison
from fewface.reporting.section_registry import parts_in
from fewface.reporting.study import Study
from fewface.reporting.terminal import summary
from fewface.reporting.writer import write_report


def compare(paths: list[Path], how: Reading, rates: list[float], out: Path | None) -> tuple[str, Path]:
    """Gives the summary, and the report's folder."""
    case = PairCase(
        "score files", "pairs", sweeps_of([own for path in paths for own in _files(path)], how), rates
    )
    versions = {name: version(name) for name in ("fewface", "numpy", "scipy")}
    study = Study("Scores compared", None, how.seed, versions, {}, [], {}, [], pair_cases=[case])
    with tempfile.TemporaryDirectory() as scratch:
        written = write_report(study, Path(scratch), parts_in())
        return summary(study, written.finding), copy_comparison(Path(scratch), out)


def _files(path: Path) -> list[Path]:
    """A folder stands for its CSV files, or else for its text files."""
    if not path.is_dir():
        return [path]
    if files := sorted(path.rglob("[!.]*.csv")) or sorted(path.rglob("[!.]*.txt")):
        return files
    raise InputError(f"{path} holds no .csv or .txt file.")
