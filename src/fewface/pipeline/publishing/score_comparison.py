"""``fewface compare``: writing a report on score files."""

import tempfile
from importlib.metadata import version
from pathlib import Path

from fewface.errors import InputError
from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.score_files import ScoreFileOptions, load_score_sweeps
from fewface.pipeline.publishing.report_folder import copy_comparison
from fewface.reporting.section_registry import find_section_writers
from fewface.reporting.study import Study
from fewface.reporting.terminal import terminal_summary
from fewface.reporting.writer import write_report


def compare_score_files(
    paths: list[Path], options: ScoreFileOptions, rates: list[float], out: Path | None
) -> tuple[str, Path]:
    """Write a report on score files or folders of them, and return its summary and its folder.

    `rates` are the false-accept rates to report.
    """
    files = [file for path in paths for file in _score_files_at(path)]
    case = PairCase("score files", "pairs", load_score_sweeps(files, options), rates)
    study = Study(
        title="Scores compared",
        paper=None,
        seed=options.seed,
        versions={name: version(name) for name in ("fewface", "numpy", "scipy")},
        datasets={},
        cases=[],
        not_run={},
        failures=[],
        pair_cases=[case],
    )
    with tempfile.TemporaryDirectory() as scratch:
        written = write_report(study, Path(scratch), find_section_writers())
        return terminal_summary(study, written.finding), copy_comparison(Path(scratch), out)


def _score_files_at(path: Path) -> list[Path]:
    """Return a file by itself. For a folder, return its CSV files or, if it has none, its text files."""
    if not path.is_dir():
        return [path]
    if files := sorted(path.rglob("[!.]*.csv")) or sorted(path.rglob("[!.]*.txt")):
        return files
    raise InputError(f"{path} holds no .csv or .txt file.")
