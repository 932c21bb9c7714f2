"""Score files as methods that can be compared."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.readers.pair_file import ANSWERS
from fewface.datasets.readers.score_file import SIDES, Column, ScoreTable, read_scores
from fewface.errors import InputError
from fewface.evaluation.stats.cross_validation import folds_by_person
from fewface.evaluation.verification.case import PairSweep
from fewface.evaluation.verification.metrics import Scored, has_both_kinds
from fewface.evaluation.verification.pairs import Trials, folds_of
from fewface.files.atomic import sha256_of

MAX_FILES = 100
MAX_GROUPS = 200
MAX_FOLDS = 20
_IMPOSTOR = r"impost[oe]rs?|imp|non[-_ ]?(?:mated?|match(?:es)?)|false|neg(?:atives?)?|diff(?:erent)?"
_KIND = re.compile(
    rf"(?<![a-z])(?:(?P<impostor>{_IMPOSTOR})|genuines?|gen|mated?|match(?:es)?|true|pos(?:itives?)?|same)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Reading:
    """How to read the files."""

    distances: bool | None = None  # None leaves it to each file
    by: Collection[str] = ()  # further fields whose values are groups
    both_tagged: bool = True
    same_order: bool = False  # files that name no photos list the same pairs in the same order
    seed: int = 0


@dataclass(frozen=True)
class _System:
    place: Path  # which names it
    files: list[Path]
    table: ScoreTable


def sweeps_of(paths: list[Path], how: Reading) -> dict[str, PairSweep]:
    """A method for each table, and for each two lists of genuine and impostor scores."""
    if len(paths) > MAX_FILES:
        raise InputError(
            f"These are {len(paths):,} files, and the limit is {MAX_FILES}. Name those to compare."
        )
    systems = list(_systems(paths, how))
    for name in how.by:
        if not any(f"{side}_{name}" in own.table.columns for own in systems for side in SIDES):
            raise InputError(f"No file has a column probe_{name} or bio_ref_{name} to group by.")
    ids = _pair_ids([own.table for own in systems], how.same_order)
    named = zip(_names(systems), systems, strict=True)
    return {name: _sweep(name, own, ids[i], how) for i, (name, own) in enumerate(named)}


def _systems(paths: list[Path], how: Reading) -> Iterator[_System]:
    lists: dict[Path, dict[bool, tuple[Path, ScoreTable]]] = defaultdict(dict)
    for path in {path.resolve(): path for path in paths}.values():
        table, place = read_scores(path, how.by), str(path.absolute().with_suffix(""))
        if table.columns:
            yield _System(Path(place), [path], table)
        elif words := list(_KIND.finditer(place)):
            rest = place[: words[-1].start()].rstrip("-_. ") + place[words[-1].end() :]
            if (genuine := not words[-1]["impostor"]) in lists[Path(rest)]:
                raise InputError(f"{path} and {lists[Path(rest)][genuine][0]} are named as the same scores.")
            lists[Path(rest)][genuine] = path, table
        else:
            raise InputError(f"{path} is a plain list, so its name must say 'genuine' or 'impostor'.")
    for stem, own in lists.items():
        if len(own) < 2:
            ((genuine, (path, _)),) = own.items()
            lacking = "impostor" if genuine else "genuine"
            raise InputError(f"{path} needs a list of {lacking} scores too, named alike but for that word.")
        files, tables = [own[True][0], own[False][0]], [own[True][1], own[False][1]]
        same = Column(np.repeat([1, 0], [len(table.scores) for table in tables]), ["0", "1"])
        yield _System(stem, files, ScoreTable(np.concatenate([t.scores for t in tables]), {"same": same}))


def _names(systems: list[_System]) -> Iterator[str]:
    """A file's stem, with as much of its folder as tells it from the others."""
    seen: Counter[str] = Counter()
    for own in systems:
        alike = [other.place.parent for other in systems if other.place.name == own.place.name]
        name = own.place.relative_to(os.path.commonpath(alike)).as_posix().strip("-_. ") or "scores"
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


def _joined(columns: list[Column]) -> list[NDArray[np.int64]]:
    """Codes that are equal where the texts are."""
    position = {text: i for i, text in enumerate(sorted({text for own in columns for text in own.values}))}
    return [np.array([position[text] for text in own.values])[own.codes] for own in columns]


def _sides(table: ScoreTable, *fields: str) -> list[Column]:
    """For each side, the first of these fields that it has. A side with none is left out."""
    names = ([name for field in fields if (name := f"{side}_{field}") in table.columns] for side in SIDES)
    return [table.columns[own[0]] for own in names if own]


def _said(column: Column) -> NDArray[np.bool_]:
    return np.array([ANSWERS.get(text.lower(), False) for text in column.values])[column.codes]


def _combined(*codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """One code for each combination."""
    joint = np.zeros(len(codes[0]), np.int64)
    for own in codes:
        joint = np.unique(joint * (own.max() + 1) + own, return_inverse=True)[1]
    return joint


def _pair_ids(tables: list[ScoreTable], same_order: bool) -> list[NDArray[np.int64]]:
    """Equal for comparisons of the same photos, by their files' names or else by their templates."""
    ends = np.cumsum([len(table.scores) for table in tables])
    which = np.repeat(np.arange(len(tables)), np.diff(ends, prepend=0))

    def ids(field: str) -> NDArray[np.int64]:
        has = [f"probe_{field}" in table.columns and "same" not in table.columns for table in tables]
        named, rows = list(compress(tables, has)), np.array(has)[which]
        names = [f"{side}_{own}" for side in SIDES for own in ("subject_id", field)]
        shared = [name for name in names if named and all(name in table.columns for table in named)]
        keys = np.zeros((len(shared) + 1, ends[-1]), np.int64)
        keys[0] = np.where(rows, 0, which + 1)
        for row, name in enumerate(shared, 1):
            keys[row, rows] = np.concatenate(_joined([table.columns[name] for table in named]))
        pair = _combined(*keys)
        order = np.argsort(within := _combined(which, pair), kind="stable")
        repeat = np.empty(len(pair), np.int64)
        repeat[order] = np.arange(len(pair)) - np.searchsorted(within[order], within[order])
        return _combined(pair, repeat)

    if not same_order:
        return np.split(min(map(ids, ("key", "template_id")), key=np.max), ends[:-1])
    kinds = list(map(_genuine, tables))
    if len({(own.sum(), len(own)) for own in kinds}) > 1:
        raise InputError("--same-order needs equally many genuine, and impostor, scores from every system.")
    return [np.argsort(np.argsort(own, kind="stable")) for own in kinds]


def _genuine(table: ScoreTable) -> NDArray[np.bool_]:
    return (
        _said(table.columns["same"])
        if "same" in table.columns
        else np.equal(*_joined(_sides(table, "subject_id")))
    )


def _sweep(name: str, system: _System, ids: NDArray[np.int64], how: Reading) -> PairSweep:
    table = system.table
    try:
        trials = _trials(table, how)
        if not has_both_kinds(table.scores, trials.genuine):
            raise InputError(f"there is no {'impostor' if trials.genuine.any() else 'genuine'} score.")
    except InputError as error:
        raise InputError(f"{system.files[0]}: {error}") from None
    finite = table.scores[np.isfinite(table.scores)]
    scores = table.scores.clip(finite.min(initial=0) * 2 - 1, finite.max(initial=0) * 2 + 1)
    distances = how.distances
    if distances is None:  # only where genuine pairs score lower by more than chance
        scored = Scored(trials, scores, None).only(~np.isnan(scores))
        distances = table.says_distance or bool(scored.auc and scored.auc.high < 0.5)
    probe = table.columns.get("probe_template_id") or table.columns.get("probe_key")
    counts = np.bincount(probe.codes) if probe and trials.people_known else np.ones(1)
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
        trials=trials,
        pair_ids=ids,
        questions=probe.codes if probe and counts.min() == counts.max() > 1 else None,
    )


def _trials(table: ScoreTable, how: Reading) -> Trials:
    n, known = len(table.scores), "same" not in table.columns
    photos = np.arange(2 * n).reshape(n, 2)
    if known:
        people = np.column_stack(_joined(_sides(table, "subject_id")))
        own = _joined(_sides(table, "key", "template_id", "subject_id"))
        photos = _combined(people.T.ravel(), np.concatenate(own)).reshape(2, n).T
    else:
        people = np.where(_genuine(table)[:, None], photos[:, :1], photos)
    if len(stated := _sides(table, "no_face")) == 2:
        faceless = np.column_stack(list(map(_said, stated)))
    else:  # a photo that never has a score
        faceless = ~np.isin(photos, photos[~np.isnan(table.scores)])
    if listed := _sides(table, "fold") or [table.columns[name] for name in table.columns.keys() & {"fold"}]:
        folds = np.column_stack(_joined((listed * 2)[:2]))
        if folds.max() >= MAX_FOLDS:
            raise InputError(f"there are {folds.max() + 1:,} folds, and the limit is {MAX_FOLDS}.")
    if not listed or not folds.any():
        folds = folds_of(
            people, np.full(n, -1) if known else folds_by_person(np.arange(n), how.seed), how.seed
        )
    return Trials(photos, people, faceless, folds, _tags(table, how.by), how.both_tagged, known)


def _tags(table: ScoreTable, by: Collection[str]) -> dict[str, NDArray[np.bool_]]:
    """A field that only one side has stands for both."""
    tags: dict[str, NDArray[np.bool_]] = defaultdict(lambda: np.zeros((len(table.scores), 2), bool))
    for field in dict.fromkeys(["tags", *by]):
        for side, column in enumerate((_sides(table, field) * 2)[:2]):
            codes = defaultdict(list)
            for code, text in enumerate(column.values):
                own = re.split("[,;|]", text) if field == "tags" else [f"{field}:{text}" * bool(text)]
                for tag in filter(None, map(str.strip, own)):
                    codes["tag all" if tag == "all" else tag].append(code)
            if len(tags.keys() | codes.keys()) > MAX_GROUPS:
                raise InputError(f"{field} gives more than the limit of {MAX_GROUPS} groups.")
            for tag, having in codes.items():
                tags[tag][:, side] |= np.isin(column.codes, having)
    return dict(sorted(tags.items()))
