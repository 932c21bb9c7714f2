"""What a dataset holds: its photos' names, people and hashes, without any pixels."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Role = Literal["gallery", "probe"]


@dataclass(frozen=True)
class Record:
    """One photo or row. `name` is relative to its set, and `tags` name the probe subsets that it is in.

    A `stranger` is a probe of someone who must never be enrolled, and whose `person` is nobody else's.
    """

    name: str
    person: str
    sha256: str
    tags: tuple[str, ...] = ()
    role: Role | None = None
    stranger: bool = False


@dataclass(frozen=True)
class Note:
    """A remark on a dataset. `summary` is a sentence that names no person and no file; `details` names them.

    >>> print(Note("2 people have only one photo.", "Ada; Alan"))
    2 people have only one photo: Ada; Alan.
    """

    summary: str
    details: str = ""

    def __str__(self) -> str:
        return f"{self.summary.removesuffix('.')}: {self.details}." if self.details else self.summary


class Contents(NamedTuple):
    """What a reader finds in a user's folder or file."""

    records: list[Record]
    notes: list[Note]
    has_pictures: bool = True
    has_rows: bool = False


@dataclass(frozen=True)
class Listing:
    """A dataset's photos in natural order, each person's neutral one first.

    `source` is the built-in name or the path as the user gave it, `location` the folder or file where it
    was found, and `notes` are for the report. `content.read_records` gives the pictures of a set that
    `has_pictures`, and `content.read_rows` the rows of one that `has_rows`. `pairs` is the text of a
    benchmark's own list of pairs.
    """

    source: str
    location: Path
    records: tuple[Record, ...]
    builtin: bool
    notes: tuple[Note, ...] = ()
    credit: str = ""
    has_pictures: bool = True
    has_rows: bool = False
    pairs: str = ""

    @property
    def digest(self) -> str:
        """SHA-256 of the sorted, newline-terminated hashes of the photos. Labels play no part in it."""
        lines = sorted(f"{record.sha256}\n" for record in self.records)
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    @property
    def labelled_digest(self) -> str:
        """Like `digest`, but of each photo's person, role and tags too. Names of files play no part in it."""
        lines = sorted(json.dumps([r.sha256, r.person, r.role, r.stranger, r.tags]) for r in self.records)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"location": str(self.location)}, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Listing":
        fields = json.loads(text)
        fields["location"] = Path(fields["location"])
        fields["notes"] = tuple(Note(**note) for note in fields["notes"])
        fields["records"] = tuple(Record(**row | {"tags": tuple(row["tags"])}) for row in fields["records"])
        return cls(**fields)
