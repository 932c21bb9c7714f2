"""Turning score files into methods that `fewface compare` can rank and test.

A table's columns describe the two *sides* of a comparison, the enrolled photo and the probe, as in
``bio_ref_subject_id`` and ``probe_subject_id``. A *field* is such a name without its side.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.names import look_alike_notes
from fewface.datasets.listing.records import Note
from fewface.datasets.readers.score_file import (
    SCORE_FILE_SIDES,
    CategoricalColumn,
    ScoreTable,
    as_booleans,
    mark_genuine,
    mark_spoofs,
    shared_codes,
)
from fewface.datasets.readers.score_systems import ListFormat, System, read_systems
from fewface.errors import InputError
from fewface.evaluation.stats.cross_validation import folds_by_person
from fewface.evaluation.verification.case import PairSweep
from fewface.evaluation.verification.metrics import VerificationMetrics, has_genuine_and_impostor
from fewface.evaluation.verification.pairs import VerificationPairs, assign_pair_folds
from fewface.files.atomic import sha256_of
from fewface.text import format_count, join_truncated

# Safety limits on the work of one comparison. The last two are for each file.
MAX_FILES = 100
MAX_GROUPS = 200
MAX_FOLDS = 20


@dataclass(frozen=True)
class ScoreFileOptions:
    """The options of `fewface compare` that say how to read the files."""

    distances: bool | None = None  # Whether lower scores mean more alike. None decides it for each file.
    by: Collection[str] = ()  # Fields whose values are groups, besides the tags.
    both_tagged: bool = True  # Whether a pair needs a tag on both photos to be in its group, or on either.
    same_order: bool = False  # Whether files that name no photos list the same pairs in the same order.
    seed: int = 0  # For dealing the folds of a file that lists none.
    list_format: ListFormat | None = None  # That of the files without a header. None recognizes it.
    true_pairs: Sequence[Path] = ()  # For PyEER's CMC files: one for all of them, or one for each.


def load_score_sweeps(
    paths: list[Path], options: ScoreFileOptions
) -> tuple[dict[str, PairSweep], list[Note]]:
    """Return a named method for each system whose scores the files hold, and notes on the files."""
    if len(paths) > MAX_FILES:
        raise InputError(
            f"There are {len(paths):,} files, and the limit is {MAX_FILES}. Name those to compare."
        )
    systems = read_systems(paths, options.by, options.list_format, options.true_pairs)
    tables = list(map(_without_spoofs, systems))
    for field in options.by:
        if not any(_columns_by_side(table, field) for table in tables):
            raise InputError(f"No file has a column probe_{field} or bio_ref_{field} to group by.")
    pair_ids = _pair_ids_by_order(tables) if options.same_order else _pair_ids_by_photos(tables)
    sweeps = {}
    notes: list[Note] = []
    for name, system, table, ids in zip(_system_names(systems), systems, tables, pair_ids, strict=True):
        sweeps[name] = _make_sweep(name, system.files, table, ids, options)
        people = sorted({name for column in _columns_by_side(table, "subject_id") for name in column.values})
        system_notes = [*system.notes, *look_alike_notes(people), *_spoof_notes(system.table, sweeps[name])]
        notes += [replace(note, summary=f"{name}: {note.summary}") for note in system_notes]
    return sweeps, notes


def _without_spoofs(system: System) -> ScoreTable:
    """Return a system's genuine and impostor comparisons."""
    spoofs = mark_spoofs(system.table)
    if spoofs.all():
        raise InputError(f"{system.files[0]}: every probe has an attack type, so there is no genuine score.")
    return system.table.select_rows(~spoofs) if spoofs.any() else system.table


def _spoof_notes(table: ScoreTable, sweep: PairSweep) -> Iterator[Note]:
    """Yield a note on how many of a table's spoofs, if any, are accepted. `sweep` has its other rows."""
    is_spoof = mark_spoofs(table)
    if not is_spoof.any() or (roc := sweep.cross_validated_metrics.roc) is None:
        return
    spoofs = table.select_rows(is_spoof)
    sign = -1 if sweep.fixed["scores"] == "distances" else 1
    accepted = sign * spoofs.scores >= roc.threshold[roc.eer_index]
    codes, attack_types = spoofs.columns["probe_attack_type"]
    counts = zip(attack_types, np.bincount(codes, accepted), np.bincount(codes), strict=True)
    yield Note(
        f"{format_count(len(accepted), 'spoof is', 'spoofs are')} neither genuine nor impostor, and left out "
        f"of the other figures. The threshold of the equal error rate accepts {accepted.sum():,} of them "
        f"({accepted.mean():.1%}).",
        join_truncated([f"{name}, {n_accepted:,.0f} of {n:,}" for name, n_accepted, n in counts]),
    )


def _system_names(systems: list[System]) -> Iterator[str]:
    """Yield each system's file stem, with as much of its folder as tells it from the others."""
    n_seen: Counter[str] = Counter()
    for system in systems:
        folders = [other.stem.parent for other in systems if other.stem.name == system.stem.name]
        name = system.stem.relative_to(os.path.commonpath(folders)).as_posix().strip("-_. ") or "scores"
        n_seen[name] += 1
        yield name if n_seen[name] == 1 else f"{name} ({n_seen[name]})"


def _combined_codes(*codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return one integer for each row, numbering the distinct combinations of some codes from 0."""
    combined = np.zeros(len(codes[0]), np.int64)
    for column in codes:
        combined = np.unique(combined * (column.max() + 1) + column, return_inverse=True)[1]
    return combined


def _columns_by_side(table: ScoreTable, *fields: str) -> list[CategoricalColumn]:
    """Return, for each side, the column of the first of these fields that it has. Skip a side with none."""
    columns = []
    for side in SCORE_FILE_SIDES:
        names = [f"{side}_{field}" for field in fields if f"{side}_{field}" in table.columns]
        if names:
            columns.append(table.columns[names[0]])
    return columns


def _for_both_sides(columns: list[CategoricalColumn]) -> list[CategoricalColumn]:
    """Return the columns of `_columns_by_side`, repeating one that only one side has."""
    return [columns[0], columns[0]] if len(columns) == 1 else columns


def _pair_ids_by_order(tables: list[ScoreTable]) -> list[NDArray[np.int64]]:
    """Number each table's comparisons by their position among those of their kind, genuine or impostor."""
    genuine_masks = list(map(mark_genuine, tables))
    if len({(genuine.sum(), len(genuine)) for genuine in genuine_masks}) > 1:
        raise InputError(
            "--same-order needs the same numbers of genuine and impostor scores in every system."
        )
    return [np.argsort(np.argsort(genuine, kind="stable")) for genuine in genuine_masks]


def _pair_ids_by_photos(tables: list[ScoreTable]) -> list[NDArray[np.int64]]:
    """Number each table's comparisons, so that those of the same photos are equal across the tables.

    Photos are recognized by their file names, or by their template ids if that matches more comparisons.
    """
    by_file_name = _pair_ids_by_field(tables, "key")
    by_template = _pair_ids_by_field(tables, "template_id")
    ends = np.cumsum([len(table.scores) for table in tables])
    return np.split(min(by_file_name, by_template, key=np.max), ends[:-1])


def _pair_ids_by_field(tables: list[ScoreTable], field: str) -> NDArray[np.int64]:
    """Number the comparisons of all tables, end to end, by their people and the photos that `field` names.

    A table that lacks the field or the people shares no number with another.
    """
    table_of_row = np.repeat(np.arange(len(tables)), [len(table.scores) for table in tables])
    has_field = [f"probe_{field}" in table.columns and "same" not in table.columns for table in tables]
    matchable = list(compress(tables, has_field))
    row_is_matchable = np.array(has_field)[table_of_row]
    keys = [np.where(row_is_matchable, 0, table_of_row + 1)]
    for side in SCORE_FILE_SIDES:
        for name in (f"{side}_subject_id", f"{side}_{field}"):
            if matchable and all(name in table.columns for table in matchable):
                key = np.zeros(len(table_of_row), np.int64)
                key[row_is_matchable] = np.concatenate(shared_codes([t.columns[name] for t in matchable]))
                keys.append(key)
    pair = _combined_codes(*keys)
    # A table may list a pair several times. Its n-th occurrence then matches the n-th in another table.
    pair_in_table = _combined_codes(table_of_row, pair)
    order = np.argsort(pair_in_table, kind="stable")
    occurrence = np.empty(len(pair), np.int64)
    occurrence[order] = np.arange(len(pair)) - np.searchsorted(pair_in_table[order], pair_in_table[order])
    return _combined_codes(pair, occurrence)


def _make_sweep(
    name: str, files: list[Path], table: ScoreTable, pair_ids: NDArray[np.int64], options: ScoreFileOptions
) -> PairSweep:
    """Return a system as a method with one grid point, whose scores are finite or NaN and higher if alike."""
    finite = table.scores[np.isfinite(table.scores)]
    scores = table.scores.clip(finite.min(initial=0) * 2 - 1, finite.max(initial=0) * 2 + 1)
    distances = table.are_distances if options.distances is None else options.distances
    try:
        pairs = _make_pairs(table, options)
        if not has_genuine_and_impostor(table.scores, pairs.genuine):
            raise InputError(f"there is no {'impostor' if pairs.genuine.any() else 'genuine'} score.")
        if distances is None:
            distances = _infer_distances(pairs, scores)
    except InputError as error:
        raise InputError(f"{files[0]}: {error}") from None
    return PairSweep(
        name=name,
        variant_of=None,
        estimator="",
        inputs=[],
        code="+".join(map(sha256_of, files)),
        fixed={"scores": "distances" if distances else "similarities"},
        swept=[{}],
        keys=[""],
        results=[{"score": -scores if distances else scores}],
        pairs=pairs,
        pair_ids=pair_ids,
        probe_ids=_probe_ids(table) if pairs.people_known else None,
    )


def _infer_distances(pairs: VerificationPairs, scores: NDArray[np.float64]) -> bool:
    """Return whether genuine pairs score lower than impostor pairs. Raise an error if that may be chance."""
    auc = VerificationMetrics(pairs, scores, None).select_pairs(~np.isnan(scores)).auc
    if auc is None or auc.value >= 0.5:
        return False
    if auc.high < 0.5:
        return True
    raise InputError(
        "genuine pairs score lower than impostor pairs, but by no more than chance allows. The scores could "
        "be distances, or the similarities of a poor method. Add --distances or --similarities."
    )


def _probe_ids(table: ScoreTable) -> NDArray[np.int64] | None:
    """Return each comparison's probe if all probes have equally many comparisons, as against one gallery."""
    probe = table.columns.get("probe_template_id") or table.columns.get("probe_key")
    if probe is None:
        return None
    # Different people's probes may have the same label, such as "1.jpg".
    probe_ids = _combined_codes(table.columns["probe_subject_id"].codes, probe.codes)
    counts = np.bincount(probe_ids)
    return probe_ids if counts.min() == counts.max() > 1 else None


def _make_pairs(table: ScoreTable, options: ScoreFileOptions) -> VerificationPairs:
    """Return a table's comparisons as pairs. If it names no people, each pair gets people of its own."""
    n_pairs = len(table.scores)
    people_known = "same" not in table.columns
    if people_known:
        people = np.column_stack(shared_codes(_columns_by_side(table, "subject_id")))
        photo_names = shared_codes(_columns_by_side(table, "key", "template_id", "subject_id"))
        photos = _combined_codes(people.T.ravel(), np.concatenate(photo_names)).reshape(2, n_pairs).T
    else:
        photos = np.arange(2 * n_pairs).reshape(n_pairs, 2)
        people = np.where(mark_genuine(table)[:, None], photos[:, :1], photos)
    no_face_columns = _columns_by_side(table, "no_face")
    if len(no_face_columns) == 2:
        no_face = np.column_stack(list(map(as_booleans, no_face_columns)))
    else:  # A photo is taken to have no face if none of its comparisons has a score.
        no_face = ~np.isin(photos, photos[~np.isnan(table.scores)])
    folds = _listed_folds(table)
    if folds is None:
        # Without people to deal into folds, whole pairs are dealt.
        pair_folds = (
            np.full(n_pairs, -1) if people_known else folds_by_person(np.arange(n_pairs), options.seed)
        )
        folds = assign_pair_folds(people, pair_folds, options.seed)
    tags = _read_tags(table, options.by)
    return VerificationPairs(photos, people, no_face, folds, tags, options.both_tagged, people_known)


def _listed_folds(table: ScoreTable) -> NDArray[np.int64] | None:
    """Return a table's folds as (pairs, 2), or None if it lists fewer than two different ones."""
    columns = _columns_by_side(table, "fold")
    if not columns and "fold" in table.columns:
        columns = [table.columns["fold"]]
    if not columns:
        return None
    folds = np.column_stack(shared_codes(_for_both_sides(columns)))
    if folds.max() >= MAX_FOLDS:
        raise InputError(f"there are {folds.max() + 1:,} folds, and the limit is {MAX_FOLDS}.")
    return folds if folds.any() else None


def _read_tags(table: ScoreTable, group_fields: Collection[str]) -> dict[str, NDArray[np.bool_]]:
    """Return, for each tag and each value of the `group_fields`, the photos that have it, as (pairs, 2)."""
    tags: dict[str, NDArray[np.bool_]] = defaultdict(lambda: np.zeros((len(table.scores), 2), bool))
    for field in dict.fromkeys(["tags", *group_fields]):
        for side, column in enumerate(_for_both_sides(_columns_by_side(table, field))):
            codes_by_tag = defaultdict(list)
            for code, text in enumerate(column.values):
                for tag in _tags_in_cell(field, text):
                    codes_by_tag[tag].append(code)
            if len(tags.keys() | codes_by_tag.keys()) > MAX_GROUPS:
                raise InputError(f"{field} gives more than the limit of {MAX_GROUPS} groups.")
            for tag, codes in codes_by_tag.items():
                tags[tag][:, side] |= np.isin(column.codes, codes)
    return dict(sorted(tags.items()))


def _tags_in_cell(field: str, text: str) -> list[str]:
    """Return the tags that a cell lists or, for any other field, one tag such as ``camera:front``."""
    if field != "tags":
        return [f"{field}:{text}".strip()] if text else []
    tags = filter(None, map(str.strip, re.split("[,;|]", text)))
    return ["tag all" if tag == "all" else tag for tag in tags]  # The subset of all pairs is called "all".
