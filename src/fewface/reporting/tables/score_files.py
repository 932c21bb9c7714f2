"""Writing scores as bob and PyEER read them. The files name people and photos, and so are private."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Record
from fewface.files.atomic import replacing
from fewface.files.gitignore import keep_from_git
from fewface.reporting.tables.formats import guard

_BLOCK = 50_000


class Template(NamedTuple):
    """One side of a comparison. The fields are its columns, after ``probe_`` or ``bio_ref_``."""

    template_id: str
    key: str
    subject_id: str
    tags: str
    no_face: int

    @classmethod
    def of(cls, photos: Sequence[Record], found: bool, prefix: str = "") -> "Template":
        """Of one person's photos, with the tags that all of them have."""
        key, tags = ";".join(photo.name for photo in photos), set.intersection(*({*p.tags} for p in photos))
        return cls(prefix + key, key, photos[0].person, ";".join(sorted(tags)), int(not found))


class Comparisons(NamedTuple):
    """`sides` has the positions in `templates` of each reference and probe, and `folds` any folds."""

    templates: list[Template]
    sides: NDArray[np.int64]
    scores: NDArray[np.float64]
    folds: NDArray[np.int64] | None = None


def write_scores(made: Comparisons, folder: Path, stem: str) -> Path:
    """Write ``stem.csv``, ``stem-genuine.txt`` and ``stem-impostor.txt`` where Git ignores them."""
    table, *lists = (folder / f"{stem}{end}" for end in (".csv", "-genuine.txt", "-impostor.txt"))
    keep_from_git(folder, *(path.name for path in (table, *lists)), ".*.tmp")
    cells = [tuple(map(guard, template)) for template in made.templates]
    header = [f"{side}_{name}" for side in ("probe", "bio_ref") for name in Template._fields]
    folds = np.zeros((len(made.scores), 0), int) if made.folds is None else made.folds[:, ::-1] + 1
    with (
        replacing(table) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*header, *["probe_fold", "bio_ref_fold"][: folds.shape[1]], "score"])
        for start in range(0, len(folds), _BLOCK):
            rows = zip(
                *(own[start : start + _BLOCK].tolist() for own in (made.sides, folds, made.scores)),
                strict=True,
            )
            writer.writerows((*cells[probe], *cells[ref], *fold, score) for (ref, probe), fold, score in rows)

    # PyEER knows no failures. A genuine pair without a face goes below every score, and an impostor goes out.
    people = np.unique([template.subject_id for template in made.templates], return_inverse=True)[1][
        made.sides
    ]
    genuine, scored = people[:, 0] == people[:, 1], ~np.isnan(made.scores)
    floor = 2 * made.scores.min(where=scored, initial=0) - 1
    for path, among in zip(lists, (genuine, ~genuine & scored), strict=True):
        with replacing(path) as temporary, temporary.open("w") as file:
            file.writelines(f"{score!r}\n" for score in np.where(scored, made.scores, floor)[among].tolist())
    return table
