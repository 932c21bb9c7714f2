"""What the words for roles and tags mean, in folders, manifests and array files alike."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from fewface.datasets.listing.names import plain_name, typed_name
from fewface.datasets.listing.records import Note, Record, Role
from fewface.errors import InputError, suggest
from fewface.text import counted

Part = Literal["gallery", "probe", "validation", "unknown"]

_WORDS: dict[Part, str] = {
    "gallery": "gallery galleries train training known enrolled reference references",
    "probe": "probe probes test tests testing query queries",
    "validation": "val valid validation dev",
    "unknown": "unknown unknowns stranger strangers impostor impostors imposter imposters",
}
_PARTS = {word: part for part, words in _WORDS.items() for word in words.split()}
_ROLES: dict[Part | None, Role | None] = {None: None, "gallery": "gallery"}


class Entry(NamedTuple):
    """A photo or row as the user labelled it. A stranger's `person` may be empty."""

    name: str
    person: str
    part: Part | None = None
    tags: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def part_of(word: str) -> Part | None:
    return _PARTS.get(plain_name(word))


def entry_of(name: str, person: str, role: str, tags: str) -> Entry:
    """Check the texts of a table's row."""
    part = part_of(role) if role else None
    if role and not part:
        raise InputError(f"{role!r} is not a role. {suggest(role, ['gallery', 'probe', 'unknown'])}")
    if not person and part != "unknown":
        raise InputError("the person is empty.")
    subsets = {tag.strip() for tag in re.split("[,;|]", tags)} - {""}
    if "all" in subsets:
        raise InputError("the tag 'all' is kept for the whole set of probes. Choose another.")
    return Entry(name, person, part, tuple(sorted(subsets)))


def records_of(entries: Sequence[Entry], hashes: dict[str, str]) -> tuple[list[Record], list[Note]]:
    """Give strangers names of their own, and let validation photos be probes only if there are no others.

    Spellings that differ only in kinds of space or in Unicode form are one person, spelt as first seen.
    """
    notes = []
    kept = entries
    if any(entry.part == "probe" for entry in entries):
        kept = [entry for entry in entries if entry.part != "validation"]
    if unused := len(entries) - len(kept):
        photos = counted(unused, "validation photo was", "validation photos were")
        notes.append(Note(f"{photos} left out, so that the figures are those of the test photos."))
    people = {entry.person for entry in kept if entry.part != "unknown"}
    prefix = "unknown/"
    while any(person.startswith(prefix) for person in people):
        prefix = f"({prefix[:-1]})/"
    records = []
    spellings: dict[str, str] = {}
    for name, person, part, tags in kept:
        if part == "unknown":
            named = person and part_of(person) != "unknown"
            person = prefix + (person if named else name.removeprefix("unknown/"))
        else:
            person = spellings.setdefault(typed_name(person), person)
        records.append(Record(name, person, hashes[name], tags, _ROLES.get(part, "probe"), part == "unknown"))
    return records, notes
