"""Finding, downloading and listing datasets. This precedes every run, so it imports nothing heavy."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from natsort import natsort_keygen

from fewface.datasets.benchmark import Benchmark
from fewface.datasets.file_memo import memoized_per_file
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES, list_arrays
from fewface.datasets.listing.folder import list_folder
from fewface.datasets.listing.manifest import list_manifest
from fewface.datasets.listing.names import describe_duplicates, look_alike_notes, loose_name_key
from fewface.datasets.listing.pattern import Pattern
from fewface.datasets.listing.records import Listing, Note, Record
from fewface.datasets.readers.archives import ARCHIVE_SUFFIXES, read_archive
from fewface.datasets.readers.manifest_file import MANIFEST_SUFFIXES
from fewface.datasets.readers.pair_file import BENCHMARK_PAIRS_FILE, photos_in_lfw_pairs
from fewface.errors import InputError, suggest
from fewface.files.atomic import atomic_write
from fewface.files.download import download as download_file
from fewface.files.download import download_error
from fewface.loading import import_submodules
from fewface.text import format_count, join_truncated


def _discover_benchmarks() -> dict[str, Benchmark]:
    """Return every set that a module in `builtin` describes, by name and in order of rank."""
    benchmarks = []
    for module in import_submodules("fewface.datasets.builtin"):
        benchmarks += [value for value in vars(module).values() if isinstance(value, Benchmark)]
    benchmarks.sort(key=lambda benchmark: (benchmark.rank, benchmark.name))
    return {benchmark.name: benchmark for benchmark in benchmarks}


BUILTIN_DATASETS = _discover_benchmarks()
# Where a project keeps the copies of built-in sets that DVC versions.
SNAPSHOTS_FOLDER = Path("data", "snapshots")

_LISTERS_BY_SUFFIX = dict.fromkeys(MANIFEST_SUFFIXES, list_manifest) | dict.fromkeys(
    ARRAY_SUFFIXES, list_arrays
)


class MissingDataset(InputError):
    """A built-in set of which there is no copy, and none could be downloaded."""


def list_dataset(
    source: str,
    root: Path,
    cache: Path,
    download: bool = True,
    allow_one_person: bool = False,
    pattern: str | None = None,
    memos: Path | None = None,
) -> Listing:
    """List a built-in set by name, or a folder, manifest or array file by its path from `root`.

    `cache` is the folder for file hashes and downloads. `allow_one_person` is for photos that are to join a
    gallery. `pattern` says which part of a path in a folder names the person.

    What is read from files goes into `memos` instead, if that is given. A caller whose `cache` outlives the
    process must give a folder that is named after this package's code, as `Project.listing_memos` is.
    """
    memos = memos or cache
    if source in BUILTIN_DATASETS:
        if pattern is not None:
            raise InputError(f"A pattern is for a folder of your own, and {source!r} is a built-in dataset.")
        listing = _list_builtin(BUILTIN_DATASETS[source], root, cache, memos, download)
    else:
        min_people = 1 if allow_one_person else 2
        listing = _list_user_dataset(source, root, memos, min_people, pattern)
    return replace(listing, notes=(*listing.notes, *_notes_on_records(listing.records)))


def _download_path(benchmark: Benchmark, cache: Path) -> Path:
    return cache / "downloads" / benchmark.name


def _candidate_locations(benchmark: Benchmark, root: Path, cache: Path) -> Iterator[Path | None]:
    """Yield the paths where a copy of a built-in set may be, in order of preference. Some may be None."""
    setting = os.environ.get("FEWFACE_DATA", "")
    folder = Path(setting).expanduser()
    if setting and folder.is_dir():
        entries = {entry.name.lower(): entry for entry in sorted(folder.iterdir())}
        for stem in (*benchmark.stems, benchmark.name):
            for suffix in (*ARCHIVE_SUFFIXES, ""):
                yield entries.get(stem.lower() + suffix)
        if benchmark.loose and (folder / benchmark.loose).is_file():
            yield folder
    yield root / SNAPSHOTS_FOLDER / f"{benchmark.name}.zip"
    yield _download_path(benchmark, cache)
    yield benchmark.installed()


def _find_copy(benchmark: Benchmark, root: Path, cache: Path) -> Path | None:
    """Return the preferred copy of a built-in set, or None if there is none."""
    return next(
        (place for place in _candidate_locations(benchmark, root, cache) if place and place.exists()), None
    )


def how_to_get(benchmark: Benchmark) -> str:
    """Return instructions for getting a built-in set by hand, and for where to put it."""
    stem = (benchmark.stems or (benchmark.name,))[0]
    setting = os.environ.get("FEWFACE_DATA")
    state = "it is not set" if not setting else f"now {setting}"
    if setting and not Path(setting).expanduser().is_dir():
        state += ", which is not a folder"
    return (
        f"{benchmark.obtain} Put it as {stem}.zip, {stem}.tgz or an unpacked folder {stem} in the folder "
        f"that the environment variable FEWFACE_DATA names ({state})."
    )


def _list_builtin(benchmark: Benchmark, root: Path, cache: Path, memos: Path, download: bool) -> Listing:
    """List a built-in set, with a note if the copy differs from the known one."""
    location = _find_copy(benchmark, root, cache)
    if location is None:
        if not (download and benchmark.url):
            raise _missing_error(benchmark, "the dataset")
        location = _download_path(benchmark, cache)
        try:
            _download_archive(benchmark.url, benchmark.url_sha256, location)
        except InputError as error:
            raise _missing_error(benchmark, "the dataset", error) from error
    location = location.absolute()
    records = benchmark.records(location, memos)
    pairs = _read_pair_list(benchmark, location, cache, memos, download)
    if benchmark.pairs:
        paired_photos = photos_in_lfw_pairs(pairs)
        records = tuple(record for record in records if record.name.rpartition(".")[0] in paired_photos)
    if not records:
        raise MissingDataset(f"{location} holds no images of {benchmark.name!r}. {how_to_get(benchmark)}")
    listing = Listing(benchmark.name, location, records, builtin=True, credit=benchmark.credit, pairs=pairs)
    if benchmark.digest in (None, listing.digest):
        return listing
    note = Note(
        f"This copy of {benchmark.name} ({len({record.person for record in records})} people, "
        f"{len(records):,} images) differs from the known one ({benchmark.title}), so scores may differ too."
    )
    return replace(listing, notes=(note,))


def _missing_error(benchmark: Benchmark, what: str, cause: InputError | None = None) -> MissingDataset:
    """Return the error for a missing archive or list of pairs. `cause` is why its download failed."""
    reason = "" if cause is None else f"{cause} "
    return MissingDataset(f"There is no copy of {what} {benchmark.name!r}. {reason}{how_to_get(benchmark)}")


def _download_archive(url: str, sha256: str | None, path: Path) -> None:
    """Download an archive. `path` appears only if all its members can be read, and any checksum matches."""
    with atomic_write(path) as temporary:
        download_file(url, sha256, temporary)
        try:
            for _ in read_archive(temporary, lambda name: True):
                pass
        except InputError as error:
            raise download_error(url, "what arrived is a web page or a damaged archive") from error


def _read_pair_list(benchmark: Benchmark, location: Path, cache: Path, memos: Path, download: bool) -> str:
    """Return the text of a set's own list of pairs, or "" if it has none.

    The list is looked for inside the copy at `location`, then beside it, and is otherwise downloaded.
    """
    if not benchmark.pairs:
        return ""
    if location.is_file() and (
        text := memoized_per_file(_pair_list_in_archive, [location], location, memos)[0]
    ):
        return text
    download_path = _download_path(benchmark, cache).with_suffix(".txt")
    for path in (location / BENCHMARK_PAIRS_FILE, location.parent / BENCHMARK_PAIRS_FILE, download_path):
        if path.is_file():
            return path.read_text("utf-8-sig", "replace")
    url, sha256 = benchmark.pairs
    if not (download and url):
        raise _missing_error(benchmark, f"{BENCHMARK_PAIRS_FILE} for")
    try:
        download_file(url, sha256, download_path)
    except InputError as error:
        raise _missing_error(benchmark, f"{BENCHMARK_PAIRS_FILE} for", error) from error
    return download_path.read_text("utf-8-sig", "replace")


def _pair_list_in_archive(archive: Path) -> str:
    members = read_archive(archive, lambda name: name.rpartition("/")[2] == BENCHMARK_PAIRS_FILE)
    return next((content.decode("utf-8-sig", "replace") for _, content in members), "")


def _list_user_dataset(source: str, root: Path, cache: Path, min_people: int, pattern: str | None) -> Listing:
    """List a user's folder, manifest or array file, which must have at least `min_people` known people."""
    location = Path(os.path.abspath(root / Path(source).expanduser()))  # noqa: PTH100 (a link keeps its name)
    if not source.strip() or not location.exists():
        raise InputError(
            f"{source!r} is not a built-in dataset, and there is no {location}. "
            f"{suggest(source, BUILTIN_DATASETS)}"
        )
    if not (location.is_dir() or (location.is_file() and location.suffix.lower() in _LISTERS_BY_SUFFIX)):
        raise InputError(
            f"{location} is not a dataset. Give a folder with a subfolder of photos for each person, "
            f"or a file that ends in {', '.join(_LISTERS_BY_SUFFIX)}."
        )
    if pattern is not None and not location.is_dir():
        raise InputError(f"A pattern is for a folder, and {location} names its people itself.")
    try:
        if location.is_dir():
            contents = list_folder(location, cache, None if pattern is None else Pattern(pattern), min_people)
        else:
            contents = _LISTERS_BY_SUFFIX[location.suffix.lower()](location, cache)
    except PermissionError as error:
        raise InputError(f"There is no permission to use {error.filename}.") from error
    records, notes, has_pictures, has_rows = contents
    if len({record.person for record in records if not record.stranger}) < min_people:
        raise InputError(f"{location} lists fewer than two people, and identification needs at least two.")
    _sort_records(records)
    return Listing(
        source,
        location,
        tuple(records),
        builtin=False,
        notes=tuple(notes),
        has_pictures=has_pictures,
        has_rows=has_rows,
    )


def _sort_records(records: list[Record]) -> None:
    """Sort records in natural order by person and then by name, with strangers last."""
    natural = natsort_keygen()  # It ties 1 with 01, so the plain text follows it in each key.
    person_keys = {person: (natural(person), person) for person in {record.person for record in records}}
    records.sort(
        key=lambda r: (r.stranger, person_keys[r.person], natural(r.name), r.name, r.tags, r.role or "")
    )


def _notes_on_records(records: Sequence[Record]) -> Iterator[Note]:
    """Yield notes on people who lack probes or gallery photos, strangers, copies and look-alike names."""
    photo_counts = Counter(record.person for record in records)
    if without_probes := [r.person for r in records if photo_counts[r.person] == 1 and r.role != "probe"]:
        subject = format_count(len(without_probes), "person has", "people have")
        yield Note(
            f"{subject} only one photo, which is in the gallery, and so no probe.",
            join_truncated(without_probes),
            about_roles=True,
        )

    known_people = dict.fromkeys(record.person for record in records if not record.stranger)
    if any(record.role == "gallery" for record in records):
        with_other_photos = {record.person for record in records if record.role != "probe"}
        if only_probed := [person for person in known_people if person not in with_other_photos]:
            subject = format_count(len(only_probed), "person has", "people have")
            yield Note(
                f"{subject} probes but no gallery photo, and so the right answer is 'unknown'.",
                join_truncated(only_probed),
                about_roles=True,
            )

    if strangers := [record.person for record in records if record.stranger]:
        subject = format_count(len(strangers), "photo is", "photos are")
        yield Note(f"{subject} of strangers, who are never enrolled.")
        known_keys = set(map(loose_name_key, known_people))
        namesakes = [
            name for name in dict.fromkeys(strangers) if loose_name_key(name.partition("/")[2]) in known_keys
        ]
        if namesakes:
            yield Note(
                "Some strangers have a known person's name, but count as other people.",
                join_truncated(namesakes),
            )

    if copies := describe_duplicates((record.sha256, record.name) for record in records):
        yield Note(
            f"{format_count(len(copies), 'file has', 'files have')} exact copies.", join_truncated(copies)
        )
    yield from look_alike_notes(known_people)
