"""Parsing the roles and tags that folders, manifests and array files give, and building records from them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from fewface.datasets.listing.names import loose_name_key, strict_name_key
from fewface.datasets.listing.records import Note, Record, Role
from fewface.errors import InputError, suggest
from fewface.text import format_count

# A role as a folder name or a table states it. "unknown" marks a stranger's photo.
DeclaredRole = Literal["gallery", "probe", "validation", "unknown"]

_WORDS_BY_ROLE: dict[DeclaredRole, str] = {
    "gallery": "gallery galleries train training known enrolled reference references",
    "probe": "probe probes test tests testing query queries",
    "validation": "val valid validation dev",
    "unknown": "unknown unknowns stranger strangers impostor impostors imposter imposters",
}
_ROLE_BY_WORD = {word: role for role, words in _WORDS_BY_ROLE.items() for word in words.split()}
_RECORD_ROLES: dict[DeclaredRole | None, Role | None] = {
    None: None,
    "gallery": "gallery",
    "probe": "probe",
    "validation": "probe",
    "unknown": "probe",
}


class DatasetEntry(NamedTuple):
    """A photo or row as the user labelled it, before it becomes a `Record`."""

    name: str
    person: str  # It may be empty for a stranger.
    role: DeclaredRole | None = None
    tags: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def parse_role(word: str) -> DeclaredRole | None:
    """Return the role that a word such as "Train" stands for, or None."""
    return _ROLE_BY_WORD.get(loose_name_key(word))


def parse_entry(name: str, person: str, role_word: str, tags: str) -> DatasetEntry:
    """Return the entry for the texts of a table's row, or raise `InputError` if one of them is invalid."""
    role = parse_role(role_word) if role_word else None
    if role_word and not role:
        raise InputError(
            f"{role_word!r} is not a role. {suggest(role_word, ['gallery', 'probe', 'unknown'])}"
        )
    if not person and role != "unknown":
        raise InputError("the person is empty.")
    subsets = {tag.strip() for tag in re.split("[,;|]", tags)} - {""}
    if "all" in subsets:
        raise InputError("the tag 'all' is reserved for the whole set of probes. Choose another.")
    return DatasetEntry(name, person, role, tuple(sorted(subsets)))


def records_from_entries(
    entries: Sequence[DatasetEntry], hashes: dict[str, str]
) -> tuple[list[Record], list[Note]]:
    """Return the records for some entries, given each one's SHA-256 by name, and notes on those left out.

    Validation photos become probes if there are no other probes, and are otherwise left out. Strangers' names
    get a prefix that no known person's name has. Spellings that differ only in kinds of space or in Unicode
    form are one person, spelt as first seen.
    """
    notes = []
    kept = entries
    if any(entry.role == "probe" for entry in entries):
        kept = [entry for entry in entries if entry.role != "validation"]
    if n_left_out := len(entries) - len(kept):
        photos = format_count(n_left_out, "validation photo was", "validation photos were")
        notes.append(Note(f"{photos} left out, so that the figures are those of the test photos."))
    known_people = {entry.person for entry in kept if entry.role != "unknown"}
    stranger_prefix = "unknown/"
    while any(person.startswith(stranger_prefix) for person in known_people):
        stranger_prefix = f"({stranger_prefix[:-1]})/"
    records = []
    spellings: dict[str, str] = {}
    for name, person, role, tags in kept:
        is_stranger = role == "unknown"
        if not is_stranger:
            person = spellings.setdefault(strict_name_key(person), person)
        elif person and parse_role(person) != "unknown":
            person = stranger_prefix + person
        else:  # Each photo of an unnamed stranger counts as a different person.
            person = stranger_prefix + name.removeprefix("unknown/")
        records.append(Record(name, person, hashes[name], tags, _RECORD_ROLES[role], is_stranger))
    return records, notes
