"""The input of a report: all datasets, results and failures of one params file."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Listing, Note
from fewface.evaluation.final_selection import selected_settings
from fewface.evaluation.identification.case import Case, GridResults
from fewface.evaluation.splits.roles import Role, number_people
from fewface.evaluation.verification.case import PairCase
from fewface.features.base import Input
from fewface.features.patches import PatchesInput
from fewface.imaging.resize import resize_images
from fewface.reporting.standings import Standings
from fewface.text import format_count, join_truncated

PUBLISHABLE_DATASETS = ("orl", "orl-sample")  # Only their terms allow a face in a published figure.


class IndexableFaces(Protocol):
    """Face images that can be indexed like an array, but may be too many to hold in memory."""

    def __getitem__(self, index: Any, /) -> NDArray[np.uint8]: ...


@dataclass(frozen=True)
class StudyDataset:
    """A dataset's listing, and its faces as the methods saw them. The arrays have an entry for each photo."""

    listing: Listing
    faces: IndexableFaces | None  # None for a dataset of vectors.
    face_found: NDArray[np.bool_]
    first_copy: NDArray[np.int64]  # The index of the first photo that shows the same picture.
    alignment_note: str  # A sentence that says whether the faces were aligned or used uncropped, and why.
    inputs: list[Input]  # The inputs that methods use on this dataset.
    used_embedded_detector: bool = False  # Whether fewface's own detector found the faces.
    label_error_notes: list[Note] = field(default_factory=list)  # On labels that the faces contradict.

    @property
    def patches(self) -> PatchesInput | None:
        """Return the first `patches` input in use, if there is one."""
        return next((spec for spec in self.inputs if isinstance(spec, PatchesInput)), None)

    @property
    def people(self) -> list[str]:
        """Return the people's names, in the order of their numbers."""
        return number_people(self.listing.records)[0]

    @property
    def person(self) -> NDArray[np.int64]:
        """Return the number of each photo's person."""
        return number_people(self.listing.records)[1]

    @property
    def may_be_shown(self) -> bool:
        """Return whether the dataset's faces may appear in the public files of a report."""
        return self.listing.builtin and self.listing.source in PUBLISHABLE_DATASETS

    def virtual_gallery(self, case: Case) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Return the gallery images of a case's first split with their virtual samples, and their labels."""
        assert self.patches is not None and self.faces is not None
        gallery = case.roles[0] == Role.GALLERY
        return self.patches.patching.with_virtual_samples(
            resize_images(self.faces[gallery], self.patches.size), self.person[gallery]
        )

    def notes(self) -> list[Note]:
        """Return what the reader should know about the photos. Only a note's summary may be published."""
        names = [record.name for record in self.listing.records]
        notes = [Note(self.alignment_note), *self.listing.notes, *self.label_error_notes]
        faceless = [names[i] for i in np.flatnonzero(~self.face_found)]
        if faceless:
            summary = f"No face was found in {format_count(len(faceless), 'photo', 'photos')}."
            notes.append(Note(summary, join_truncated(faceless)))
        # The listing's notes already name the files that are equal byte for byte.
        hashes = [record.sha256 for record in self.listing.records]
        copies = [f"{names[i]} = {names[j]}" for i, j in enumerate(self.first_copy) if hashes[i] != hashes[j]]
        if copies:
            notes.append(Note("Some files differ, but show the same picture.", join_truncated(copies)))
        n_unused = np.sum(self.first_copy != np.arange(len(names)))
        if n_unused:
            notes.append(Note(f"Each picture is used once, which leaves out {n_unused:,} of the files."))
        return notes


class FailedResults(NamedTuple):
    """Results that are missing because a method failed."""

    what: str  # The method, the dataset and the number of results.
    reason: str  # The method's error message. It may name people or files, so it is private.

    def __str__(self) -> str:
        return f"{self.what}: {self.reason}"


AnyCase = TypeVar("AnyCase", Case, PairCase)


def _group_by_protocol(cases: list[AnyCase]) -> list[list[AnyCase]]:
    """Group consecutive cases by dataset and protocol, leaving out those without results."""
    with_results = (case for case in cases if case.sweeps)
    return [list(group) for _, group in groupby(with_results, lambda case: (case.dataset, case.protocol))]


def occlusion_extremes(cases: list[Case]) -> list[Case]:
    """Return those of one protocol's cases that have no occlusion, or the largest occluded fraction."""
    largest = max(case.occlusion.fraction if case.occlusion else 0 for case in cases)
    return [case for case in cases if case.occlusion is None or case.occlusion.fraction == largest]


@dataclass(frozen=True)
class Study:
    """Everything that a report is made from."""

    title: str
    paper: str | None  # The paper whose claims the report tests, from `report.paper`.
    seed: int
    versions: dict[str, str]  # The version of each library.
    datasets: dict[str, StudyDataset]
    cases: list[Case]  # The cases of identification.
    not_run: dict[str, str]  # Why each skipped dataset or method was not run.
    failures: list[FailedResults]
    names: dict[str, str] = field(default_factory=dict)  # Display names, from `report.names`.
    pair_cases: list[PairCase] = field(default_factory=list)  # The cases of verification.

    def name(self, key: str) -> str:
        """Return the display name of a method or a dataset. If another has it too, the key is appended."""
        shown = self.names.get(key, key)
        peers = self.datasets if key in self.datasets else self.methods
        clashes = shown != key and any(self.names.get(peer, peer) == shown for peer in peers if peer != key)
        return f"{shown} ({key})" if clashes else shown

    @cached_property
    def methods(self) -> dict[str, GridResults]:
        """Return one sweep of each method that has a result, with the variants last."""
        cases: list[Case | PairCase] = [*self.cases, *self.pair_cases]
        sweeps: dict[str, GridResults] = {
            name: sweep for case in cases for name, sweep in case.sweeps.items()
        }
        return dict(sorted(sweeps.items(), key=lambda item: item[1].variant_of is not None))

    @cached_property
    def selection(self) -> dict[str, dict[str, Any]]:
        """Return each method's selected setting, with the best method first."""
        return selected_settings(self.cases, self.pair_cases)

    @cached_property
    def comparisons(self) -> list[Case]:
        """Return the cases that count as the study's comparisons of methods."""
        return [case for cases in self.by_protocol() for case in occlusion_extremes(cases)]

    @cached_property
    def standings(self) -> Standings:
        """Return the methods' standings over all `comparisons`."""
        return Standings(self.comparisons)

    def notes(self) -> list[Note]:
        """Return the notes on all datasets, each starting with its dataset's name.

        A dataset that only gives pairs or generic people is not divided into gallery and probes, so its
        listing's notes on those are left out.
        """
        divided = {case.dataset for case in self.cases}
        return [
            replace(note, summary=f"{name}: {note.summary}")
            for name, data in self.datasets.items()
            for note in data.notes()
            if name in divided or not note.about_roles
        ]

    def not_run_notes(self) -> list[str]:
        """Return a line for each dataset or method that was not run, with the reason."""
        return [f"{name}: not run. {reason}" for name, reason in self.not_run.items()]

    def by_protocol(self) -> list[list[Case]]:
        """Return the identification cases that have results, grouped by dataset and protocol.

        Where a protocol tries several numbers of enrolled people, only the cases of the largest are returned.
        """
        groups = _group_by_protocol(self.cases)
        return [
            [case for case in group if case.gallery_people == group[-1].gallery_people] for group in groups
        ]

    def growing_galleries(self) -> list[list[Case]]:
        """Return all cases of each dataset and protocol that tries several numbers of enrolled people."""
        return [
            group
            for group in _group_by_protocol(self.cases)
            if group[0].gallery_people != group[-1].gallery_people
        ]

    def pair_cases_by_protocol(self) -> list[list[PairCase]]:
        """Return the verification cases that have results, grouped by dataset and protocol."""
        return _group_by_protocol(self.pair_cases)

    def find_cases(self, dataset: str, protocol: str, gallery_size: int | None = None) -> list[Case]:
        """Return the identification cases of a dataset and protocol, at one gallery size or at all."""
        return [
            case
            for case in self.cases
            if (case.dataset, case.protocol) == (dataset, protocol)
            and gallery_size in (None, case.gallery_size)
        ]
