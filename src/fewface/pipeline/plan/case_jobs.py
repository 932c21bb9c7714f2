"""Planning the cases: each dataset under each of its protocols, at every gallery size and occlusion."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from fewface.config.params import ParamsFile
from fewface.config.schema import MAX_SCORES
from fewface.datasets.listing.records import Listing
from fewface.datasets.readers.pair_file import read_pairs
from fewface.errors import InputError
from fewface.evaluation.identification.open_set import DEFAULT_FPIR, calibration_size, require_strangers
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.protocols.base import BaseProtocol, Protocol
from fewface.evaluation.protocols.pairs import PairProtocol
from fewface.evaluation.splits.distractors import make_splits
from fewface.evaluation.splits.generic_people import choose_generic_photos
from fewface.evaluation.splits.roles import Role, number_people
from fewface.evaluation.verification.background_galleries import count_background_people
from fewface.pipeline.plan.data_jobs import DatasetJobs
from fewface.pipeline.plan.method_jobs import MethodJobs, PlannedSplit
from fewface.pipeline.specs import CaseSpec, PairCaseSpec
from fewface.text import format_count

_CANNOT_VERIFY = "It does not score every enrolled person, which verifying a pair needs."


class CaseJobs:
    """Adds the jobs of every case to the graph, and refuses a protocol that the data cannot support.

    `identification` and `verification` describe the cases. `not_run` has what was left out, with the reason.
    """

    def __init__(self, file: ParamsFile, methods: dict[str, MethodJobs], datasets: list[DatasetJobs]) -> None:
        self._file = file
        self._seed = file.params.seed
        self._datasets = {dataset.name: dataset for dataset in datasets}
        self._methods = methods
        self._n_pair_scores = 0
        self._open_set_splits: list[tuple[PlannedSplit, list[CaseSpec]]] = []
        self.identification: list[CaseSpec] = []
        self.verification: list[PairCaseSpec] = []
        self.not_run: dict[str, str] = {}
        for dataset in datasets:
            for protocol_name, protocol in file.protocols_for_dataset(dataset.name).items():
                if isinstance(protocol, Protocol):
                    self._add_identification(dataset, protocol_name, protocol)
                elif isinstance(protocol, PairProtocol):
                    self._add_verification(dataset, protocol_name, protocol)
        self._add_deployments()

    @property
    def all(self) -> list[CaseSpec | PairCaseSpec]:
        return [*self.identification, *self.verification]

    def _add_deployments(self) -> None:
        """Add a deploy job for each method on each split that has strangers."""
        open_set_cases = [case for _, cases in self._open_set_splits for case in cases]
        for split, cases in self._open_set_splits:
            protocol = cases[0].protocol
            if protocol.probe_size > 1:  # A gallery takes no pooled probes.
                continue
            rate = (protocol.false_positive_rates or [DEFAULT_FPIR])[0]
            for sweep in cases[0].sweeps:
                if job := self._methods[sweep.name].deploy(split, rate, open_set_cases):
                    for case in cases:
                        case.deployments[sweep.name] = job

    def _methods_for(
        self, dataset: DatasetJobs, protocol_name: str, protocol: BaseProtocol
    ) -> list[MethodJobs]:
        """Return the protocol's methods that can run on a dataset. Refuse to occlude a dataset's vectors."""
        methods = [self._methods[name] for name in dict.fromkeys(protocol.methods or self._methods)]
        inputs = (point.input.spec for method in methods for point in method.points_for(dataset))
        if any(protocol.occlusion_levels) and any(
            part.view == "rows" for spec in inputs for part in spec.parts
        ):
            problem = (
                f"the vectors of {dataset.name} cannot be occluded. Leave out the methods that take them."
            )
            raise self._file.error(("protocols", protocol_name, "occlusion"), problem)
        return [method for method in methods if method.points_for(dataset)]

    def _add_identification(self, dataset: DatasetJobs, protocol_name: str, protocol: Protocol) -> None:
        methods = self._methods_for(dataset, protocol_name, protocol)
        if not self._check_other_datasets(dataset, protocol_name, protocol, methods):
            return
        distractors = self._datasets.get(protocol.distractors or "")
        if distractors is dataset:
            distractors = None
        generic_from = self._datasets.get(protocol.generic_from or "")
        if generic_from:
            self._check_generic_people(dataset, protocol_name, protocol, distractors, generic_from)
        generic = generic_from or (dataset if protocol.generic_people else None)
        for size, n_people in product(protocol.gallery_sizes, protocol.gallery_people_counts):
            photo_counts, has_strangers = self._try_split(
                dataset, protocol_name, protocol, size, n_people, distractors
            )
            most_photos = int(photo_counts.max())
            label = (
                f"{dataset.name}, {protocol_name}, {format_count(most_photos, 'photo', 'photos')} per person"
            )
            name = protocol_name
            if len(protocol.gallery_sizes) > 1:
                name += f".size-{size}"
            if n_people:
                label += f", {n_people:,} people"
                name += f".people-{n_people}"
            output = dataset.split(protocol, size, n_people, distractors, generic_from, name, label)
            split = PlannedSplit(
                dataset, protocol, output, name, label, int(photo_counts.sum()), distractors, generic
            )
            sweeps = [method.sweep(split) for method in methods]
            cases = [
                CaseSpec(
                    dataset=dataset.name,
                    protocol_name=protocol_name,
                    protocol=protocol,
                    gallery_size=protocol.reported_gallery_size(size, most_photos),
                    gallery_people=n_people,
                    occlusion=occlusion,
                    split=output,
                    sweeps=[by_occlusion[occlusion] for by_occlusion in sweeps],
                )
                for occlusion in protocol.occlusion_levels
            ]
            self.identification += cases
            if has_strangers:
                self._open_set_splits.append((split, cases))

    def _check_other_datasets(
        self, dataset: DatasetJobs, protocol_name: str, protocol: Protocol, methods: list[MethodJobs]
    ) -> bool:
        """Return whether the datasets of a protocol's distractors and generic people are present.

        Raise `InputError` if one of them cannot give a method its input.
        """
        for key, people in (("distractors", "distractors"), ("generic_from", "generic people")):
            other = getattr(protocol, key)
            if not other:
                continue
            if other not in self._datasets:
                reason = f"The dataset of its {people}, {other}, is missing."
                self.not_run[f"{protocol_name} on {dataset.name}"] = reason
                return False
            for method in methods:
                inputs = (point.input.spec for point in method.points_for(dataset))
                if not all(map(self._datasets[other].can_provide, inputs)):
                    problem = f"{method.name} cannot use {other}: one dataset holds vectors, and one photos."
                    raise self._file.error(("protocols", protocol_name, key), problem)
        return True

    def _check_generic_people(
        self,
        dataset: DatasetJobs,
        protocol_name: str,
        protocol: Protocol,
        distractors: DatasetJobs | None,
        generic_from: DatasetJobs,
    ) -> None:
        """Raise `InputError` if another dataset has too few generic people for the protocol."""
        candidates = generic_from.listing.records
        in_use = dataset.listing.records + (distractors.listing.records if distractors else ())
        has_face = np.ones(len(candidates), bool)
        with self._file.errors_at("protocols", protocol_name, "generic_from"):
            choose_generic_photos(candidates, has_face, in_use, protocol.generic_people, self._seed)

    def _try_split(
        self,
        dataset: DatasetJobs,
        protocol_name: str,
        protocol: Protocol,
        size: int,
        n_people: int | None,
        distractors: DatasetJobs | None,
    ) -> tuple[NDArray[np.int64], bool]:
        """Split the listing without reading any photo, so that an impossible protocol fails before any job.

        Return each person's number of gallery photos in the first repeat, and whether there are strangers.
        """
        listing = dataset.listing
        distractor_records = distractors.listing.records if distractors else ()
        place: tuple[str, ...] = ("protocols", protocol_name)
        try:
            roles, person = make_splits(
                protocol, listing.records, _file_ids(listing), size, n_people, distractor_records, self._seed
            )
            place += ("false_positive_rates",)
            probes = Probes.of(roles, person, np.ones(len(person), bool), self._seed)
            for rate in protocol.false_positive_rates or []:
                require_strangers(calibration_size(probes), rate)
        except InputError as error:
            raise self._file.error(place, f"on {dataset.name}, {error}") from None
        return np.bincount(person[roles[0] == Role.GALLERY]), bool(probes.stranger.any())

    def _add_verification(self, dataset: DatasetJobs, protocol_name: str, protocol: PairProtocol) -> None:
        methods = self._methods_for(dataset, protocol_name, protocol)
        listing = dataset.listing
        try:
            listed = [] if protocol.pairs == "all" else read_pairs(protocol.pairs, self._file.folder, listing)
            pairs = protocol.choose(listing.records, _file_ids(listing), listed, self._seed)
            person = number_people(listing.records)[1]
            n_photos = 1 + count_background_people(protocol.cohort, len(np.unique(person[pairs[:, :2]])))
        except InputError as error:
            place = ("protocols", protocol_name, "pairs")
            raise self._file.error(place, f"on {dataset.name}, {error}") from None
        verifiers = []
        for method in methods:
            if points := method.points_for(dataset, verifying=True):
                verifiers.append(method)
                self._n_pair_scores += len(pairs) * protocol.n_cases * len(points)
            else:
                self.not_run[f"{method.name} on {protocol_name}"] = _CANNOT_VERIFY
        if self._n_pair_scores > MAX_SCORES:
            raise self._file.error(
                ("protocols", protocol_name),
                f"the file asks to keep {self._n_pair_scores:,} scores or more, "
                f"and the limit is {MAX_SCORES:,}. "
                "Lower 'max_pairs', sweep fewer values, or divide the work among several files.",
            )
        if not verifiers:
            return
        label = f"{dataset.name}, {protocol_name}, {len(pairs):,} pairs"
        output = dataset.pairs(protocol, list(listed), protocol_name, label)
        split = PlannedSplit(dataset, protocol, output, protocol_name, label, n_photos)
        sweeps = [method.sweep(split) for method in verifiers]
        self.verification += [
            PairCaseSpec(
                dataset=dataset.name,
                protocol_name=protocol_name,
                protocol=protocol,
                occlusion=occlusion,
                split=split.output,
                sweeps=[by_occlusion[occlusion] for by_occlusion in sweeps],
            )
            for occlusion in protocol.occlusion_levels
        ]


def _file_ids(listing: Listing) -> NDArray[np.int64]:
    """Return a number for each photo, which identical files share.

    The jobs use a stricter test for copies, which also finds different files of one picture.
    """
    return np.unique([record.sha256 for record in listing.records], return_inverse=True)[1]
