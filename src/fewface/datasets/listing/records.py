"""The types that describe a listed dataset."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Role = Literal["gallery", "probe"]


@dataclass(frozen=True)
class Record:
    """One photo of a dataset, or one row or image of an array file."""

    name: str  # A path relative to the dataset, or a name such as "row 3".
    person: str
    sha256: str  # Of its content.
    tags: tuple[str, ...] = ()  # The probe subsets that it is in.
    role: Role | None = None  # The role that the dataset itself gives it, if any.
    stranger: bool = False  # Whether its person must never be enrolled. No known person has the same name.


@dataclass(frozen=True)
class Note:
    """A remark on a dataset, for reports and commands.

    `summary` is a sentence that names no person and no file, so it can be published. `details` names them.

    >>> print(Note("2 people have only one photo.", "Ada; Alan"))
    2 people have only one photo: Ada; Alan.
    """

    summary: str
    details: str = ""
    about_roles: bool = False  # Whether it matters only where the photos are divided into gallery and probes.

    def __str__(self) -> str:
        return f"{self.summary.removesuffix('.')}: {self.details}." if self.details else self.summary


class DatasetContents(NamedTuple):
    """What was found in a user's folder or file, before it is sorted into a `Listing`."""

    records: list[Record]
    notes: list[Note]
    has_pictures: bool = True
    has_rows: bool = False


@dataclass(frozen=True)
class Listing:
    """A dataset's photos with their people, roles, tags and hashes, without any pixels."""

    source: str  # The built-in name, or the path as the user gave it.
    location: Path  # The folder or file where it was found.
    records: tuple[Record, ...]  # In natural order, which should put each person's neutral photo first.
    builtin: bool
    notes: tuple[Note, ...] = ()
    credit: str = ""  # Whom to cite for a built-in set.
    has_pictures: bool = True  # Whether `content.read_record_images` can read it.
    has_rows: bool = False  # Whether it has vectors of its own, which `content.read_dataset_vectors` reads.
    pairs: str = ""  # The text of a built-in set's own list of pairs.

    @property
    def digest(self) -> str:
        """Return the SHA-256 of the photos' sorted, newline-terminated hashes. Labels do not affect it."""
        lines = sorted(f"{record.sha256}\n" for record in self.records)
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    @property
    def labelled_digest(self) -> str:
        """Return a SHA-256 of each photo's hash, person, role and tags. File names do not affect it."""
        lines = sorted(json.dumps([r.sha256, r.person, r.role, r.stranger, r.tags]) for r in self.records)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def to_json(self) -> str:
        """Return the listing as JSON text, which `from_json` reads."""
        return json.dumps(vars(self) | {"location": str(self.location)}, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Listing":
        """Return the listing that `to_json` wrote."""
        fields = json.loads(text)
        fields["location"] = Path(fields["location"])
        fields["notes"] = tuple(Note(**note) for note in fields["notes"])
        fields["records"] = tuple(Record(**row | {"tags": tuple(row["tags"])}) for row in fields["records"])
        return cls(**fields)
