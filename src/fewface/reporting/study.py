"""Everything that a report is made from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Listing, Note
from fewface.evaluation.identification.case import Case, Grid
from fewface.evaluation.splits.roles import Role, number_people
from fewface.evaluation.verification.case import PairCase
from fewface.features.base import Input
from fewface.features.patches import Patches
from fewface.imaging.resize import resize_images
from fewface.text import counted, some

PUBLIC_FACES = ("orl", "orl-sample")  # the only sets whose terms allow a face in a published figure


class Stack(Protocol):
    """Images that are indexed as an array is, and may be too many to hold at once."""

    def __getitem__(self, which: Any, /) -> NDArray[np.uint8]: ...


@dataclass(frozen=True)
class Data:
    """A dataset's photos, and their faces as the methods saw them."""

    listing: Listing
    faces: Stack | None  # a dataset of vectors has none
    found: NDArray[np.bool_]
    picture: NDArray[np.int64]
    framing: str  # a sentence on how the faces were framed, and why
    inputs: list[Input]  # those in use
    found_by_fewface: bool = False  # whether the embedded detector framed the faces
    doubts: list[Note] = field(default_factory=list)  # on labels that the faces contradict

    @property
    def patches(self) -> Patches | None:
        return next((spec for spec in self.inputs if isinstance(spec, Patches)), None)

    @property
    def people(self) -> list[str]:
        return number_people(self.listing.records)[0]

    @property
    def person(self) -> NDArray[np.int64]:
        return number_people(self.listing.records)[1]

    @property
    def may_be_shown(self) -> bool:
        return self.listing.builtin and self.listing.source in PUBLIC_FACES

    def virtual_gallery(self, case: Case) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """The first gallery of a case with its virtual samples, and their labels."""
        assert self.patches is not None and self.faces is not None
        gallery = case.roles[0] == Role.GALLERY
        return self.patches.patching.extended(
            resize_images(self.faces[gallery], self.patches.size), self.person[gallery]
        )

    def notes(self) -> list[Note]:
        """What the reader should know about the photos. Only a note's summary may be published."""
        names = [record.name for record in self.listing.records]
        notes = [Note(self.framing), *self.listing.notes, *self.doubts]
        if missed := [names[i] for i in np.flatnonzero(~self.found)]:
            notes.append(
                Note(f"No face was found in {counted(len(missed), 'photo', 'photos')}.", some(missed))
            )
        hashes = [record.sha256 for record in self.listing.records]  # the listing has named equal files
        if alike := [
            f"{names[i]} = {names[j]}" for i, j in enumerate(self.picture) if hashes[i] != hashes[j]
        ]:
            notes.append(Note("Some files differ, but show the same picture.", some(alike)))
        if unused := np.sum(self.picture != np.arange(len(names))):
            notes.append(Note(f"Each picture is used once, which leaves out {unused:,} of the files."))
        return notes


class Failure(NamedTuple):
    """Results that are missing. The `reason` is in a method's own words, and so is private."""

    what: str
    reason: str

    def __str__(self) -> str:
        return f"{self.what}: {self.reason}"


C = TypeVar("C", Case, PairCase)


def _grouped(cases: list[C]) -> list[list[C]]:
    having = (case for case in cases if case.sweeps)
    return [list(group) for _, group in groupby(having, lambda case: (case.dataset, case.protocol))]


@dataclass(frozen=True)
class Study:
    title: str
    paper: str | None
    seed: int
    versions: dict[str, str]
    datasets: dict[str, Data]
    cases: list[Case]
    not_run: dict[str, str]  # the reason for each dataset or method
    failures: list[Failure]
    names: dict[str, str] = field(default_factory=dict)  # to show for methods and datasets
    pair_cases: list[PairCase] = field(default_factory=list)

    def name(self, key: str) -> str:
        """What readers see of a method or a dataset. No two look alike."""
        shown = self.names.get(key, key)
        peers = self.datasets if key in self.datasets else self.methods
        alike = shown != key and any(self.names.get(peer, peer) == shown for peer in peers if peer != key)
        return f"{shown} ({key})" if alike else shown

    @cached_property
    def methods(self) -> dict[str, Grid]:
        """A sweep of each method that has a result, with the variants last."""
        cases: list[Case | PairCase] = [*self.cases, *self.pair_cases]
        sweeps: dict[str, Grid] = {name: sweep for case in cases for name, sweep in case.sweeps.items()}
        return dict(sorted(sweeps.items(), key=lambda item: item[1].variant_of is not None))

    def notes(self) -> list[Note]:
        return [
            replace(note, summary=f"{name}: {note.summary}")
            for name, data in self.datasets.items()
            for note in data.notes()
        ]

    def left_out(self) -> list[str]:
        return [f"{name}: not run. {reason}" for name, reason in self.not_run.items()]

    def by_protocol(self) -> list[list[Case]]:
        """The cases that have results, grouped by dataset and protocol. Of growing galleries, the largest."""
        return [[c for c in own if c.crowd == own[-1].crowd] for own in _grouped(self.cases)]

    def by_crowd(self) -> list[list[Case]]:
        """Likewise all the cases of the protocols whose galleries grow."""
        return [own for own in _grouped(self.cases) if own[0].crowd != own[-1].crowd]

    def by_pairs(self) -> list[list[PairCase]]:
        """Likewise those that verify."""
        return _grouped(self.pair_cases)

    def find(self, dataset: str, protocol: str, gallery_size: int | None = None) -> list[Case]:
        return [
            case
            for case in self.cases
            if (case.dataset, case.protocol) == (dataset, protocol)
            and gallery_size in (None, case.gallery_size)
        ]
