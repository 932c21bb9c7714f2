"""Recognizing the formats of score files, and combining the files of each system into one table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewface.datasets.listing.records import Note
from fewface.datasets.readers.compression import without_packing_suffix
from fewface.datasets.readers.pair_file import IS_GENUINE_BY_WORD
from fewface.datasets.readers.score_file import (
    MAX_COMPARISONS,
    CategoricalColumn,
    ScoreList,
    ScoreTable,
    mark_genuine,
    read_scores,
    read_true_pairs,
    shared_codes,
)
from fewface.errors import InputError
from fewface.text import format_count, join_truncated

# The values of `--format`, which says what the files without a header are.
ListFormat = Literal["bob", "lists", "histogram"]

# The columns before the score in bob's formats without a header, by their number.
_BOB_COLUMNS = {
    1: ("same",),
    3: ("bio_ref_subject_id", "probe_subject_id", "probe_key"),
    4: ("bio_ref_subject_id", "bio_ref_key", "probe_subject_id", "probe_key"),
}
_BOB_ATTACK_ID = re.compile(r"attack(/.*)?")  # The real id of a spoof in those formats.

# The words in the path of a plain list that say which kind of scores it holds.
_IMPOSTOR_WORDS = r"impost[oe]rs?|imp|non[-_ ]?(?:mated?|match(?:es)?)|false|neg(?:atives?)?|diff(?:erent)?"
_GENUINE_WORDS = r"genuines?|gen|mated?|match(?:es)?|true|pos(?:itives?)?|same"
_KIND_WORD = re.compile(
    rf"(?<![a-z])(?:(?P<impostor>{_IMPOSTOR_WORDS})|{_GENUINE_WORDS})(?![a-z])", re.IGNORECASE
)
_TRUE_PAIRS_WORD = re.compile(r"(?<![a-z])(tp|true|truth)(pairs)?(?![a-z])", re.IGNORECASE)
# Whole numbers are no histogram if their median as one would be this many times the highest genuine score.
_MAX_HISTOGRAM_SPAN = 10


class System(NamedTuple):
    """The scores of one system, from one file or two."""

    stem: Path  # The absolute path that names it, without the suffix or a word such as "genuine".
    files: list[Path]
    table: ScoreTable
    notes: tuple[Note, ...] = ()


def read_systems(
    paths: Sequence[Path],
    extra_fields: Collection[str] = (),
    list_format: ListFormat | None = None,
    true_pairs: Sequence[Path] = (),
) -> list[System]:
    """Return the systems whose scores some files hold, or raise an error if their format is ambiguous.

    `extra_fields` are as in `read_scores`. `true_pairs` are those of PyEER's CMC files, which may instead be
    among `paths` under a name that says so.
    """
    given_true_pairs = {path.resolve() for path in true_pairs}
    paths = [path for real, path in {p.resolve(): p for p in paths}.items() if real not in given_true_pairs]
    partnered = _lists_with_partner(paths)
    if not true_pairs and list_format is None and len(paths) > 1:
        true_pairs = [path for path in paths if path not in partnered and _is_named_true_pairs(path)]
    systems = []
    plain_lists: dict[Path, ScoreList] = {}
    cmc_lists: dict[Path, ScoreList] = {}
    for path in (path for path in paths if path not in true_pairs):
        contents = read_scores(path, extra_fields)
        if isinstance(contents, ScoreTable):
            systems.append(System(_stem(path), [path], contents))
        elif true_pairs and len(contents.columns) == 2 and path not in partnered:
            cmc_lists[path] = contents
        elif table := _as_bob_table(path, contents, list_format, path in partnered):
            systems.append(System(_stem(path), [path], table))
        else:
            plain_lists[path] = contents
    return [*systems, *_cmc_systems(cmc_lists, true_pairs), *_list_systems(plain_lists, list_format)]


def _stem(path: Path) -> Path:
    return without_packing_suffix(path.absolute()).with_suffix("")


def _stem_and_kind(path: Path) -> tuple[Path, str]:
    """Split a plain list's path into the stem that names its system, and "genuine", "impostor" or ""."""
    text = str(_stem(path))
    words = list(_KIND_WORD.finditer(text))
    if not words:
        return Path(text), ""
    word = words[-1]
    stem = text[: word.start()].rstrip("-_. ") + text[word.end() :]
    return Path(stem), "impostor" if word["impostor"] else "genuine"


def _lists_with_partner(paths: Sequence[Path]) -> set[Path]:
    """Return the paths that are named as the genuine and the impostor list of one system."""
    named = {path: _stem_and_kind(path) for path in paths}
    present = set(named.values())
    return {path for path, (stem, _) in named.items() if {(stem, "genuine"), (stem, "impostor")} <= present}


def _is_named_true_pairs(path: Path) -> bool:
    """Return whether a file has both the name and the two columns of PyEER's true pairs."""
    return bool(_TRUE_PAIRS_WORD.search(path.name)) and read_true_pairs(path) is not None


def _as_bob_table(
    path: Path, contents: ScoreList, list_format: ListFormat | None, has_partner: bool
) -> ScoreTable | None:
    """Return a file in one of bob's formats without a header as a table, and None for a plain list.

    Without `list_format`, a file is bob's if that gives both genuine and impostor scores.
    """
    if list_format not in (None, "bob"):
        return None
    table = _name_bob_columns(contents)
    if list_format == "bob":
        if table is None:
            raise _unknown_format_error(path, contents, "is in none of bob's formats")
        return table
    if table is None or contents.has_unknown_header or len(np.unique(mark_genuine(table))) < 2:
        return None
    if has_partner:
        raise InputError(
            f"{path} is named as a list of {_stem_and_kind(path)[1]} scores, but its columns are also those "
            "of bob's format, with scores of both kinds. Add --format lists or --format bob."
        )
    return table


def _name_bob_columns(contents: ScoreList) -> ScoreTable | None:
    """Return a list as a table with the columns of bob's format of that width, or None if it fits none."""
    if len(contents.columns) not in _BOB_COLUMNS:
        return None
    columns = dict(zip(_BOB_COLUMNS[len(contents.columns)], contents.columns, strict=True))
    if "same" in columns:
        if not all(word.lower() in IS_GENUINE_BY_WORD for word in columns["same"].values):
            return None
    else:
        real_ids = columns["probe_subject_id"]
        attack_types = [text if _BOB_ATTACK_ID.fullmatch(text) else "" for text in real_ids.values]
        columns["probe_attack_type"] = CategoricalColumn.of(real_ids.codes, attack_types)
    return ScoreTable(contents.scores, columns)


def _unknown_format_error(path: Path, contents: ScoreList, problem: str) -> InputError:
    uneven = f" Row {contents.uneven_row} has a different number of columns than the first."
    return InputError(
        f"{path} {problem}.{uneven if contents.uneven_row else ''} A score file can be:\n"
        "  a table with the columns probe_subject_id, bio_ref_subject_id and score, or label and score\n"
        "  a plain list, whose name must say 'genuine' or 'impostor'\n"
        "  bob's 'label score', 'claimed-id real-id probe score' or 'claimed-id model real-id probe score', "
        "with scores of both kinds (--format bob)\n"
        "  PyEER's 'query template score', with --true-pairs FILE"
    )


def _list_systems(lists: dict[Path, ScoreList], list_format: ListFormat | None) -> Iterator[System]:
    """Yield a system for each two plain lists whose paths share a stem."""
    paths_by_stem: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path, contents in lists.items():
        stem, kind = _stem_and_kind(path)
        if not kind:
            raise _unknown_format_error(path, contents, "does not show which of its scores are genuine")
        if (earlier := paths_by_stem[stem].setdefault(kind, path)) != path:
            raise InputError(
                f"{path} and {earlier} are both named as the {kind} scores of one system. Rename one."
            )
    for stem, path_by_kind in paths_by_stem.items():
        for missing in {"genuine", "impostor"} - path_by_kind.keys():
            (path,) = path_by_kind.values()
            problem = f"needs a list of {missing} scores too, whose name differs only in that word"
            raise _unknown_format_error(path, lists[path], problem)
        files = [path_by_kind["genuine"], path_by_kind["impostor"]]
        genuine, impostor = (lists[path].scores for path in files)
        if list_format == "histogram":
            impostor = _expand_histogram(impostor, files[1])
        elif list_format is None and _may_be_histogram(impostor, genuine):
            raise InputError(
                f"{files[1]} holds only whole numbers. They could be {len(impostor):,} impostor scores, or "
                f"PyEER's histogram of {impostor.sum():,.0f}, in which each line counts one score from 0 "
                "upwards. Add --format lists or --format histogram."
            )
        same = CategoricalColumn(np.repeat([1, 0], [len(genuine), len(impostor)]), ["0", "1"])
        yield System(stem, files, ScoreTable(np.concatenate([genuine, impostor]), {"same": same}))


def _are_counts(values: np.ndarray) -> bool:
    return bool(np.all((values >= 0) & (values < 2**53) & (values == np.floor(values))) and values.any())


def _may_be_histogram(impostor: np.ndarray, genuine: np.ndarray) -> bool:
    """Return whether an impostor file could be a histogram on the scale of the genuine scores."""
    if not _are_counts(impostor):
        return False
    median = np.searchsorted(np.cumsum(impostor), impostor.sum() / 2)
    return bool(median <= _MAX_HISTOGRAM_SPAN * genuine.max(where=np.isfinite(genuine), initial=1))


def _expand_histogram(counts: np.ndarray, path: Path) -> np.ndarray:
    """Return the scores of PyEER's histogram, whose line n, from 0, says how often the score n occurs."""
    if not _are_counts(counts):
        raise InputError(f"{path} is no histogram: its lines must be counts, and not all of them 0.")
    if counts.sum() > MAX_COMPARISONS:
        raise InputError(f"{path} counts more than the limit of {MAX_COMPARISONS:,} scores.")
    return np.repeat(np.arange(len(counts), dtype=np.float64), counts.astype(np.int64))


def _cmc_systems(lists: dict[Path, ScoreList], true_pairs: Sequence[Path]) -> Iterator[System]:
    """Yield a system for each of PyEER's CMC files. One file of true pairs serves all, or each has one."""
    if true_pairs and not lists:
        raise InputError(
            f"{true_pairs[0]} is taken for PyEER's true pairs, but no file has 'query template score' on "
            "every line."
        )
    if len(true_pairs) not in (1, len(lists)):
        raise InputError(
            f"There are {len(true_pairs)} files of true pairs for {len(lists)} of CMC scores. Give "
            "--true-pairs once for all of them, or once for each in the same order."
        )
    for number, (path, contents) in enumerate(lists.items()):
        yield _cmc_system(path, contents, true_pairs[number % len(true_pairs)])


def _cmc_system(path: Path, contents: ScoreList, true_pairs_path: Path) -> System:
    """Return a CMC file as a table, in which the queries and templates that true pairs link are a person."""
    true_pairs = read_true_pairs(true_pairs_path)
    if true_pairs is None:
        raise InputError(f"{true_pairs_path} must have 'query template' on every line, and nothing else.")
    queries, templates = contents.columns
    # Templates and then queries are numbered as the nodes of a graph, whose edges are the true pairs.
    template_names = sorted({*templates.values, *true_pairs[1].values})
    names = [*template_names, *(f"query {name}" for name in sorted({*queries.values, *true_pairs[0].values}))]
    template, true_template = shared_codes([templates, true_pairs[1]])
    query, true_query = (codes + len(template_names) for codes in shared_codes([queries, true_pairs[0]]))
    genuine = np.isin(query * len(names) + template, true_query * len(names) + true_template)
    if not genuine.any():
        raise InputError(f"{path} scores none of the true pairs in {true_pairs_path}.")
    edges = coo_array((np.ones(len(true_query)), (true_query, true_template)), (len(names), len(names)))
    _, person = connected_components(edges, directed=False)

    columns = {"probe_key": queries, "bio_ref_key": templates}
    if np.array_equal(genuine, person[query] == person[template]):
        person_names = [names[node] for node in np.unique(person, return_index=True)[1]]
        columns["probe_subject_id"] = CategoricalColumn.of(person[query], person_names)
        columns["bio_ref_subject_id"] = CategoricalColumn.of(person[template], person_names)
    else:  # Queries that share one true template disagree on another, so the links define no people.
        columns["same"] = CategoricalColumn(genuine.astype(np.int64), ["0", "1"])
    notes = []
    if strangers := [names[node] for node in np.setdiff1d(query, true_query)]:
        subject = format_count(len(strangers), "query has", "queries have")
        notes.append(Note(f"{subject} no true pair, and so only impostor scores.", join_truncated(strangers)))
    return System(_stem(path), [path, true_pairs_path], ScoreTable(contents.scores, columns), tuple(notes))
