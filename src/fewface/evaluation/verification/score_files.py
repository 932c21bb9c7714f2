"""Turning score files into methods that `fewface compare` can rank and test.

A table's columns describe the two *sides* of a comparison, the enrolled photo and the probe, as in
``bio_ref_subject_id`` and ``probe_subject_id``. A *field* is such a name without its side.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.readers.pair_file import IS_GENUINE_BY_WORD
from fewface.datasets.readers.score_file import SCORE_FILE_SIDES, CategoricalColumn, ScoreTable, read_scores
from fewface.errors import InputError
from fewface.evaluation.stats.cross_validation import folds_by_person
from fewface.evaluation.verification.case import PairSweep
from fewface.evaluation.verification.metrics import VerificationMetrics, has_genuine_and_impostor
from fewface.evaluation.verification.pairs import VerificationPairs, assign_pair_folds
from fewface.files.atomic import sha256_of

# Safety limits on the work of one comparison. The last two are for each file.
MAX_FILES = 100
MAX_GROUPS = 200
MAX_FOLDS = 20

# The words in the path of a plain list that say which kind of scores it holds.
_IMPOSTOR_WORDS = r"impost[oe]rs?|imp|non[-_ ]?(?:mated?|match(?:es)?)|false|neg(?:atives?)?|diff(?:erent)?"
_GENUINE_WORDS = r"genuines?|gen|mated?|match(?:es)?|true|pos(?:itives?)?|same"
_KIND_WORD = re.compile(
    rf"(?<![a-z])(?:(?P<impostor>{_IMPOSTOR_WORDS})|{_GENUINE_WORDS})(?![a-z])", re.IGNORECASE
)


@dataclass(frozen=True)
class ScoreFileOptions:
    """The options of `fewface compare` that say how to read the files."""

    distances: bool | None = None  # Whether lower scores mean more alike. None decides it for each file.
    by: Collection[str] = ()  # Fields whose values are groups, besides the tags.
    both_tagged: bool = True  # Whether a pair needs a tag on both photos to be in its group, or on either.
    same_order: bool = False  # Whether files that name no photos list the same pairs in the same order.
    seed: int = 0  # For dealing the folds of a file that lists none.


@dataclass(frozen=True)
class _System:
    """The scores of one system: a table, or a list of genuine scores joined with one of impostor scores."""

    stem: Path  # The absolute path that names it, without the suffix or a word such as "genuine".
    files: list[Path]
    table: ScoreTable


def load_score_sweeps(paths: list[Path], options: ScoreFileOptions) -> dict[str, PairSweep]:
    """Return a named method for each table, and for each two lists of genuine and impostor scores."""
    if len(paths) > MAX_FILES:
        raise InputError(
            f"There are {len(paths):,} files, and the limit is {MAX_FILES}. Name those to compare."
        )
    systems = list(_read_systems(paths, options))
    tables = [system.table for system in systems]
    for field in options.by:
        if not any(_columns_by_side(table, field) for table in tables):
            raise InputError(f"No file has a column probe_{field} or bio_ref_{field} to group by.")
    pair_ids = _pair_ids_by_order(tables) if options.same_order else _pair_ids_by_photos(tables)
    return {
        name: _make_sweep(name, system, ids, options)
        for name, system, ids in zip(_system_names(systems), systems, pair_ids, strict=True)
    }


def _read_systems(paths: list[Path], options: ScoreFileOptions) -> Iterator[_System]:
    """Yield a system for each table, and then one for each two plain lists whose paths share a stem."""
    lists_by_stem: dict[Path, dict[str, tuple[Path, ScoreTable]]] = defaultdict(dict)
    for path in {path.resolve(): path for path in paths}.values():
        table = read_scores(path, options.by)
        if table.columns:
            yield _System(path.absolute().with_suffix(""), [path], table)
            continue
        stem, kind = _stem_and_kind(path)
        if kind in lists_by_stem[stem]:
            earlier_path, _ = lists_by_stem[stem][kind]
            raise InputError(
                f"{path} and {earlier_path} are both named as the {kind} scores of one system. Rename one."
            )
        lists_by_stem[stem][kind] = path, table
    for stem, lists in lists_by_stem.items():
        yield _join_lists(stem, lists)


def _stem_and_kind(path: Path) -> tuple[Path, str]:
    """Split a plain list's path into the stem that names its system, and "genuine" or "impostor"."""
    text = str(path.absolute().with_suffix(""))
    words = list(_KIND_WORD.finditer(text))
    if not words:
        raise InputError(f"{path} is a plain list, so its name must say 'genuine' or 'impostor'.")
    word = words[-1]
    stem = text[: word.start()].rstrip("-_. ") + text[word.end() :]
    return Path(stem), "impostor" if word["impostor"] else "genuine"


def _join_lists(stem: Path, lists: dict[str, tuple[Path, ScoreTable]]) -> _System:
    """Join a system's "genuine" and "impostor" lists into one table, whose column `same` tells them apart."""
    for kind, other_kind in (("genuine", "impostor"), ("impostor", "genuine")):
        if kind not in lists:
            path, _ = lists[other_kind]
            raise InputError(
                f"{path} needs a list of {kind} scores too, whose name differs only in that word."
            )
    genuine_path, genuine = lists["genuine"]
    impostor_path, impostor = lists["impostor"]
    same = CategoricalColumn(np.repeat([1, 0], [len(genuine.scores), len(impostor.scores)]), ["0", "1"])
    table = ScoreTable(np.concatenate([genuine.scores, impostor.scores]), {"same": same})
    return _System(stem, [genuine_path, impostor_path], table)


def _system_names(systems: list[_System]) -> Iterator[str]:
    """Yield each system's file stem, with as much of its folder as tells it from the others."""
    n_seen: Counter[str] = Counter()
    for system in systems:
        folders = [other.stem.parent for other in systems if other.stem.name == system.stem.name]
        name = system.stem.relative_to(os.path.commonpath(folders)).as_posix().strip("-_. ") or "scores"
        n_seen[name] += 1
        yield name if n_seen[name] == 1 else f"{name} ({n_seen[name]})"


def _shared_codes(columns: list[CategoricalColumn]) -> list[NDArray[np.int64]]:
    """Return each column as integers, which are equal across the columns wherever the texts are."""
    texts = sorted({text for column in columns for text in column.values})
    code = {text: i for i, text in enumerate(texts)}
    return [np.array([code[text] for text in column.values])[column.codes] for column in columns]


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


def _as_booleans(column: CategoricalColumn) -> NDArray[np.bool_]:
    return np.array([IS_GENUINE_BY_WORD.get(text.lower(), False) for text in column.values])[column.codes]


def _mark_genuine(table: ScoreTable) -> NDArray[np.bool_]:
    if "same" in table.columns:
        return _as_booleans(table.columns["same"])
    return np.equal(*_shared_codes(_columns_by_side(table, "subject_id")))


def _pair_ids_by_order(tables: list[ScoreTable]) -> list[NDArray[np.int64]]:
    """Number each table's comparisons by their position among those of their kind, genuine or impostor."""
    genuine_masks = list(map(_mark_genuine, tables))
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
                key[row_is_matchable] = np.concatenate(_shared_codes([t.columns[name] for t in matchable]))
                keys.append(key)
    pair = _combined_codes(*keys)
    # A table may list a pair several times. Its n-th occurrence then matches the n-th in another table.
    pair_in_table = _combined_codes(table_of_row, pair)
    order = np.argsort(pair_in_table, kind="stable")
    occurrence = np.empty(len(pair), np.int64)
    occurrence[order] = np.arange(len(pair)) - np.searchsorted(pair_in_table[order], pair_in_table[order])
    return _combined_codes(pair, occurrence)


def _make_sweep(
    name: str, system: _System, pair_ids: NDArray[np.int64], options: ScoreFileOptions
) -> PairSweep:
    """Return a system as a method with one grid point, whose scores are finite or NaN and higher if alike."""
    table = system.table
    try:
        pairs = _make_pairs(table, options)
        if not has_genuine_and_impostor(table.scores, pairs.genuine):
            raise InputError(f"there is no {'impostor' if pairs.genuine.any() else 'genuine'} score.")
    except InputError as error:
        raise InputError(f"{system.files[0]}: {error}") from None
    finite = table.scores[np.isfinite(table.scores)]
    scores = table.scores.clip(finite.min(initial=0) * 2 - 1, finite.max(initial=0) * 2 + 1)
    distances = options.distances
    if distances is None:
        distances = table.has_distance_heading or _genuine_scores_are_lower(pairs, scores)
    return PairSweep(
        name=name,
        variant_of=None,
        estimator="",
        inputs=[],
        code="+".join(map(sha256_of, system.files)),
        fixed={"scores": "distances" if distances else "similarities"},
        swept=[{}],
        keys=[""],
        results=[{"score": -scores if distances else scores}],
        pairs=pairs,
        pair_ids=pair_ids,
        probe_ids=_probe_ids(table) if pairs.people_known else None,
    )


def _genuine_scores_are_lower(pairs: VerificationPairs, scores: NDArray[np.float64]) -> bool:
    """Return whether genuine pairs score lower than impostor pairs by more than chance."""
    auc = VerificationMetrics(pairs, scores, None).select_pairs(~np.isnan(scores)).auc
    return auc is not None and bool(auc.high < 0.5)


def _probe_ids(table: ScoreTable) -> NDArray[np.int64] | None:
    """Return each comparison's probe if all probes have equally many comparisons, as against one gallery."""
    probe = table.columns.get("probe_template_id") or table.columns.get("probe_key")
    if probe is None:
        return None
    counts = np.bincount(probe.codes)
    return probe.codes if counts.min() == counts.max() > 1 else None


def _make_pairs(table: ScoreTable, options: ScoreFileOptions) -> VerificationPairs:
    """Return a table's comparisons as pairs. If it names no people, each pair gets people of its own."""
    n_pairs = len(table.scores)
    people_known = "same" not in table.columns
    if people_known:
        people = np.column_stack(_shared_codes(_columns_by_side(table, "subject_id")))
        photo_names = _shared_codes(_columns_by_side(table, "key", "template_id", "subject_id"))
        photos = _combined_codes(people.T.ravel(), np.concatenate(photo_names)).reshape(2, n_pairs).T
    else:
        photos = np.arange(2 * n_pairs).reshape(n_pairs, 2)
        people = np.where(_mark_genuine(table)[:, None], photos[:, :1], photos)
    no_face_columns = _columns_by_side(table, "no_face")
    if len(no_face_columns) == 2:
        no_face = np.column_stack(list(map(_as_booleans, no_face_columns)))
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
    folds = np.column_stack(_shared_codes(_for_both_sides(columns)))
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
