"""Finding and listing a dataset. This runs before every pipeline run, so it imports nothing heavy."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from natsort import natsort_keygen

from fewface.datasets.benchmark import Benchmark
from fewface.datasets.download import fetch
from fewface.datasets.file_memo import remembered
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES, list_arrays
from fewface.datasets.listing.folder import list_folder
from fewface.datasets.listing.manifest import MANIFEST_SUFFIXES, list_manifest
from fewface.datasets.listing.names import plain_name
from fewface.datasets.listing.pattern import Pattern
from fewface.datasets.listing.records import Listing, Note, Record
from fewface.datasets.readers.archives import ARCHIVE_SUFFIXES, read_archive
from fewface.datasets.readers.pair_file import OWN, lfw_photos
from fewface.errors import InputError, suggest
from fewface.files.download import download as fetch_file
from fewface.loading import modules_of
from fewface.text import counted, some


def _discover() -> dict[str, Benchmark]:
    """Every set that a file in `builtin` describes."""
    modules = modules_of("fewface.datasets.builtin")
    found = [each for module in modules for each in vars(module).values() if isinstance(each, Benchmark)]
    return {each.name: each for each in sorted(found, key=lambda each: (each.rank, each.name))}


BUILTIN = _discover()
SNAPSHOTS = Path("data", "snapshots")  # where a project keeps its versioned copies of built-in sets

_READERS = dict.fromkeys(MANIFEST_SUFFIXES, list_manifest) | dict.fromkeys(ARRAY_SUFFIXES, list_arrays)


class MissingDataset(InputError):
    """A built-in set of which there is no copy, and none could be downloaded."""


def list_dataset(
    source: str,
    root: Path,
    cache: Path,
    download: bool = True,
    lone: bool = False,
    pattern: str | None = None,
) -> Listing:
    """List a built-in set by name, or a folder, manifest, .mat or .npz file by its path from `root`.

    `cache` keeps file hashes and downloads. `lone` allows a set of one person, who is to join a gallery.
    `pattern` says where a path in a folder names the person.
    """
    if source in BUILTIN:
        if pattern is not None:
            raise InputError(f"A pattern is for a folder of your own, and {source!r} is a built-in dataset.")
        listing = _list_builtin(BUILTIN[source], root, cache, download)
    else:
        listing = _list_own(source, root, cache, 1 if lone else 2, pattern)
    return replace(listing, notes=(*listing.notes, *_remarks(listing.records)))


def _download_path(benchmark: Benchmark, cache: Path) -> Path:
    return cache / "downloads" / benchmark.name


def _places(benchmark: Benchmark, root: Path, cache: Path) -> Iterator[Path | None]:
    if (setting := os.environ.get("FEWFACE_DATA")) and (folder := Path(setting).expanduser()).is_dir():
        entries = {entry.name.lower(): entry for entry in sorted(folder.iterdir())}
        for stem in (*benchmark.stems, benchmark.name):
            for suffix in (*ARCHIVE_SUFFIXES, ""):
                yield entries.get(stem.lower() + suffix)
        if benchmark.loose and (folder / benchmark.loose).is_file():
            yield folder
    yield root / SNAPSHOTS / f"{benchmark.name}.zip"
    yield _download_path(benchmark, cache)
    yield benchmark.installed()


def _locate(benchmark: Benchmark, root: Path, cache: Path) -> Path | None:
    """The copy of a built-in set that would be used, if there is one."""
    return next((place for place in _places(benchmark, root, cache) if place and place.exists()), None)


def how_to_get(benchmark: Benchmark) -> str:
    """Say what to put where."""
    stem = (benchmark.stems or (benchmark.name,))[0]
    setting = os.environ.get("FEWFACE_DATA")
    state = "it is not set" if not setting else f"now {setting}"
    if setting and not Path(setting).expanduser().is_dir():
        state += ", which is not a folder"
    return (
        f"{benchmark.obtain} Put it as {stem}.zip, {stem}.tgz or an unpacked folder {stem} in the folder "
        f"that the environment variable FEWFACE_DATA names ({state})."
    )


def _list_builtin(benchmark: Benchmark, root: Path, cache: Path, download: bool) -> Listing:
    kept = _download_path(benchmark, cache)

    def downloaded(what: str, url: str | None, sha256: str | None, path: Path) -> Path:
        missing = f"There is no copy of {what} {benchmark.name!r}."
        if not (download and url):
            raise MissingDataset(f"{missing} {how_to_get(benchmark)}")
        try:
            (fetch if path == kept else fetch_file)(url, sha256, path)
        except InputError as error:
            raise MissingDataset(f"{missing} {error} {how_to_get(benchmark)}") from error
        return path

    found = _locate(benchmark, root, cache)
    location = (found or downloaded("the dataset", benchmark.url, benchmark.url_sha256, kept)).absolute()
    records, pairs = benchmark.records(location, cache), ""
    if benchmark.pairs:
        pairs = remembered(_packed_pairs, [location], location, cache)[0] if location.is_file() else ""
        if not pairs:
            places = (location / OWN, location.parent / OWN, kept.with_suffix(".txt"))
            file = next(filter(Path.is_file, places), None)
            file = file or downloaded(f"{OWN} for", *benchmark.pairs, places[-1])
            pairs = file.read_text("utf-8-sig", "replace")
        named = lfw_photos(pairs)
        records = tuple(record for record in records if record.name.rpartition(".")[0] in named)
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


def _packed_pairs(archive: Path) -> str:
    members = read_archive(archive, lambda name: name.rpartition("/")[2] == OWN)
    return next((content.decode("utf-8-sig", "replace") for _, content in members), "")


def _list_own(source: str, root: Path, cache: Path, least: int, pattern: str | None) -> Listing:
    location = Path(os.path.abspath(root / Path(source).expanduser()))  # noqa: PTH100 (a link keeps its name)
    if not source.strip() or not location.exists():
        raise InputError(
            f"{source!r} is not a built-in dataset, and there is no {location}. {suggest(source, BUILTIN)}"
        )
    if not (location.is_dir() or (location.is_file() and location.suffix.lower() in _READERS)):
        raise InputError(
            f"{location} is not a dataset. Give a folder with a subfolder of photos for each person, "
            f"or a file that ends in {', '.join(_READERS)}."
        )
    if pattern is not None and not location.is_dir():
        raise InputError(f"A pattern is for a folder, and {location} names its people itself.")
    try:
        if location.is_dir():
            contents = list_folder(location, cache, None if pattern is None else Pattern(pattern), least)
        else:
            contents = _READERS[location.suffix.lower()](location, cache)
    except PermissionError as error:
        raise InputError(f"There is no permission to use {error.filename}.") from error
    records, notes, has_pictures, has_rows = contents
    if len({record.person for record in records if not record.stranger}) < least:
        raise InputError(f"{location} lists fewer than two people, and identification needs at least two.")
    natural = natsort_keygen()  # it ties 1 with 01, so the plain text follows it
    place = {person: (natural(person), person) for person in {record.person for record in records}}
    records.sort(key=lambda r: (r.stranger, place[r.person], natural(r.name), r.name, r.tags, r.role or ""))
    return Listing(
        source,
        location,
        tuple(records),
        builtin=False,
        notes=tuple(notes),
        has_pictures=has_pictures,
        has_rows=has_rows,
    )


def _remarks(records: Sequence[Record]) -> Iterator[Note]:
    photos = Counter(record.person for record in records)
    if single := [r.person for r in records if photos[r.person] == 1 and r.role != "probe"]:
        who = counted(len(single), "person has", "people have")
        yield Note(f"{who} only one photo, which is in the gallery, and so no probe.", some(single))
    enrolled = any(r.role == "gallery" for r in records)
    known = dict.fromkeys(r.person for r in records if not r.stranger)
    probed = {r.person for r in records if r.role == "probe"} - {
        r.person for r in records if r.role != "probe"
    }
    if enrolled and (outside := [person for person in known if person in probed]):
        who = counted(len(outside), "person has", "people have")
        yield Note(f"{who} probes but no gallery photo, and so the right answer is 'unknown'.", some(outside))
    if strangers := [r.person for r in records if r.stranger]:
        yield Note(
            f"{counted(len(strangers), 'photo is', 'photos are')} of strangers, who are never enrolled."
        )
        plain = set(map(plain_name, known))
        if both := [name for name in dict.fromkeys(strangers) if plain_name(name.partition("/")[2]) in plain]:
            yield Note("Some strangers have a known person's name, but count as other people.", some(both))
    if copies := _groups((record.sha256, record.name) for record in records):
        yield Note(f"{counted(len(copies), 'file has', 'files have')} exact copies.", some(copies))
    if alike := _groups((plain_name(person), repr(person)) for person in known):
        yield Note("Some names look alike, but count as different people.", some(alike))


def _groups(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Name the values that share their key with another."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return [some(group, separator=" = ") for group in groups.values() if len(group) > 1]
