"""Writing scores in the formats of bob and PyEER. The files name people and photos, so they are private."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Record
from fewface.files.atomic import atomic_write
from fewface.files.gitignore import make_ignored_folder
from fewface.reporting.tables.formats import escape_formula

_ROWS_PER_BLOCK = 50_000  # Rows are turned into Python objects in blocks of this many, to limit memory.


class ExportedTemplate(NamedTuple):
    """One side of a comparison. Its fields are the CSV's columns, after ``probe_`` or ``bio_ref_``."""

    template_id: str
    key: str  # The names of the photos, separated by semicolons.
    subject_id: str  # The person.
    tags: str  # Separated by semicolons.
    no_face: int  # 1 if no face was found, and otherwise 0.

    @classmethod
    def of(cls, photos: Sequence[Record], has_face: bool, prefix: str = "") -> "ExportedTemplate":
        """Return the template of some photos of one person, with the tags that all of them have."""
        key = ";".join(photo.name for photo in photos)
        shared_tags = set.intersection(*(set(photo.tags) for photo in photos))
        return cls(prefix + key, key, photos[0].person, ";".join(sorted(shared_tags)), int(not has_face))


class ExportedScores(NamedTuple):
    """The comparisons of one method, ready to be written."""

    templates: list[ExportedTemplate]
    sides: NDArray[np.int64]  # (comparisons, 2): the indices in `templates` of the reference and the probe.
    scores: NDArray[np.float64]  # NaN where no face was found.
    folds: NDArray[np.int64] | None = None  # (comparisons, 2): the fold of each side, from 0.


def write_scores(exported: ExportedScores, folder: Path, stem: str) -> Path:
    """Write ``stem.csv``, ``stem-genuine.txt`` and ``stem-impostor.txt``, and return the path of the first.

    Git is told to ignore all three.
    """
    paths = [folder / f"{stem}{suffix}" for suffix in (".csv", "-genuine.txt", "-impostor.txt")]
    make_ignored_folder(folder, *(path.name for path in paths), ".*.tmp")
    csv_path, genuine_path, impostor_path = paths
    _write_bob_csv(exported, csv_path)
    _write_pyeer_lists(exported, genuine_path, impostor_path)
    return csv_path


def _write_bob_csv(exported: ExportedScores, path: Path) -> None:
    cells = [tuple(map(escape_formula, template)) for template in exported.templates]
    header = [f"{side}_{name}" for side in ("probe", "bio_ref") for name in ExportedTemplate._fields]
    if exported.folds is None:
        folds = np.zeros((len(exported.scores), 0), int)
    else:
        folds = exported.folds[:, ::-1] + 1
        header += ["probe_fold", "bio_ref_fold"]
    with (
        atomic_write(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*header, "score"])
        for start in range(0, len(folds), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            columns = [array[block].tolist() for array in (exported.sides, folds, exported.scores)]
            writer.writerows(
                (*cells[probe], *cells[reference], *fold, score)
                for (reference, probe), fold, score in zip(*columns, strict=True)
            )


def _write_pyeer_lists(exported: ExportedScores, genuine_path: Path, impostor_path: Path) -> None:
    """Write the genuine and the impostor scores, one per line.

    PyEER cannot read a missing score. So a genuine comparison without a face gets a score below all others,
    and such an impostor comparison is left out.
    """
    _, person = np.unique([template.subject_id for template in exported.templates], return_inverse=True)
    people = person[exported.sides]
    genuine = people[:, 0] == people[:, 1]
    has_score = ~np.isnan(exported.scores)
    floor = 2 * exported.scores.min(where=has_score, initial=0) - 1
    scores = np.where(has_score, exported.scores, floor)
    for path, selected in ((genuine_path, genuine), (impostor_path, ~genuine & has_score)):
        with atomic_write(path) as temporary, temporary.open("w") as file:
            file.writelines(f"{score!r}\n" for score in scores[selected].tolist())
