"""``fewface compare``: writing a report on score files."""

import tempfile
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from fewface.datasets.listing.records import Note
from fewface.datasets.readers.compression import without_packing_suffix
from fewface.errors import InputError
from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.score_files import ScoreFileOptions, load_score_sweeps
from fewface.pipeline.publishing.report_folder import copy_comparison
from fewface.reporting.section_registry import find_section_writers
from fewface.reporting.study import Study
from fewface.reporting.terminal import terminal_summary
from fewface.reporting.writer import write_report

# The names of the score files in a folder, in order of preference. The last is for bob's, as "scores-dev".
_FILE_PATTERNS = ("*.csv", "*.txt", "scores*")


@dataclass(frozen=True)
class _ScoreFileStudy(Study):
    """A study that has no datasets, and whose notes are on score files."""

    file_notes: tuple[Note, ...] = ()

    def notes(self) -> list[Note]:
        return list(self.file_notes)


def compare_score_files(
    paths: list[Path], options: ScoreFileOptions, rates: list[float], out: Path | None
) -> tuple[str, Path]:
    """Write a report on score files or folders of them, and return its summary and its folder.

    `rates` are the false-accept rates to report.
    """
    files = [file for path in paths for file in _score_files_at(path)]
    sweeps, notes = load_score_sweeps(files, options)
    study = _ScoreFileStudy(
        title="Scores compared",
        paper=None,
        seed=options.seed,
        versions={name: version(name) for name in ("fewface", "numpy", "scipy")},
        datasets={},
        cases=[],
        not_run={},
        failures=[],
        pair_cases=[PairCase("score files", "pairs", sweeps, rates)],
        file_notes=tuple(notes),
    )
    # This report has no private pages, so the notes' details are only printed.
    public = replace(study, file_notes=tuple(Note(note.summary) for note in notes))
    with tempfile.TemporaryDirectory() as scratch:
        written = write_report(public, Path(scratch), find_section_writers())
        return terminal_summary(study, written.finding), copy_comparison(Path(scratch), out)


def _score_files_at(path: Path) -> list[Path]:
    """Return a file by itself, or a folder's files of the first kind that it has, packed or not."""
    if not path.is_dir():
        return [path]
    files = sorted(filter(Path.is_file, path.rglob("[!.]*")))
    for pattern in _FILE_PATTERNS:
        if matching := [file for file in files if without_packing_suffix(file).match(pattern)]:
            return matching
    raise InputError(f"{path} holds no .csv or .txt file, and none with a name such as scores-dev.")
