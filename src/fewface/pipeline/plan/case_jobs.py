"""The jobs of each case: one set of probes or of pairs, on which methods are compared."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from fewface.config.params import ParamsFile
from fewface.config.schema import MAX_SCORES
from fewface.datasets.listing.records import Listing
from fewface.datasets.readers.pair_file import read_pairs
from fewface.errors import InputError
from fewface.evaluation.identification.open_set import DEFAULT_RATE, calibration_size, require_strangers
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.protocols.base import Conditions, Protocol
from fewface.evaluation.protocols.pairs import Pairs
from fewface.evaluation.splits.distractors import splits_of
from fewface.evaluation.splits.generic_people import generic_photos
from fewface.evaluation.splits.roles import Role, number_people
from fewface.evaluation.verification.background_galleries import cohort_size
from fewface.pipeline.plan.data_jobs import DatasetJobs
from fewface.pipeline.plan.method_jobs import Galleries, MethodJobs
from fewface.pipeline.specs import CaseSpec, PairCaseSpec

NO_SCORES = "It gives no score for a person other than its answer, and a pair needs one."


class CaseJobs:
    """Adds the jobs of every dataset under its protocols. Refuses a protocol that the data cannot support."""

    def __init__(self, file: ParamsFile, methods: dict[str, MethodJobs], found: list[DatasetJobs]) -> None:
        self._file, self._seed, self._datasets = file, file.params.seed, {data.name: data for data in found}
        self._methods, self._n_scores = methods, 0
        self.identifying: list[CaseSpec] = []
        self.verifying: list[PairCaseSpec] = []
        self.not_run: dict[str, str] = {}
        self._with_strangers: list[tuple[Galleries, list[CaseSpec]]] = []
        for data in found:
            for name, protocol in file.protocols_of(data.name).items():
                if isinstance(protocol, Protocol):
                    self._identify(data, name, protocol)
                elif isinstance(protocol, Pairs):
                    self._verify(data, name, protocol)
        self._deploy()

    @property
    def all(self) -> list[CaseSpec | PairCaseSpec]:
        return [*self.identifying, *self.verifying]

    def _deploy(self) -> None:
        """Add a job for each method and split with strangers. A gallery takes no pooled probes."""
        deciding = [case for _, cases in self._with_strangers for case in cases]
        for on, cases in self._with_strangers:
            protocol = cases[0].protocol
            rate = (protocol.false_positive_rates or [DEFAULT_RATE])[0]
            for sweep in cases[0].sweeps if protocol.probe_size == 1 else ():
                if job := self._methods[sweep.name].deploy(on, rate, deciding):
                    for case in cases:
                        case.deployments[sweep.name] = job

    def _suited(self, data: DatasetJobs, name: str, protocol: Conditions) -> list[MethodJobs]:
        methods = [self._methods[own] for own in dict.fromkeys(protocol.methods or self._methods)]
        inputs = (checked.point.input for method in methods for checked in method.points_for(data))
        if any(part.view == "rows" for spec in inputs for part in spec.parts) and any(protocol.covers):
            problem = f"the vectors of {data.name} cannot be covered. Leave out the methods that take them."
            raise self._file.error(("protocols", name, "occlusion"), problem)
        return [method for method in methods if method.points_for(data)]

    def _identify(self, data: DatasetJobs, name: str, protocol: Protocol) -> None:
        methods = self._suited(data, name, protocol)
        for key, people in (("distractors", "distractors"), ("generic_from", "generic people")):
            if (lender := getattr(protocol, key)) and lender not in self._datasets:
                self.not_run[f"{name} on {data.name}"] = f"Its {people}, {lender}, are missing."
                return
            for method in methods if lender else []:
                if not all(self._datasets[lender].serves(own.point.input) for own in method.points_for(data)):
                    problem = f"{method.name} cannot use {lender}: one set holds vectors, and one photos."
                    raise self._file.error(("protocols", name, key), problem)
        others, generic = (
            self._datasets.get(own or "") for own in (protocol.distractors, protocol.generic_from)
        )
        others = None if others is data else others
        if generic:
            lent, own = (
                generic.listing.records,
                data.listing.records + (others.listing.records if others else ()),
            )
            with self._file.at("protocols", name, "generic_from"):
                generic_photos(lent, np.ones(len(lent), bool), own, protocol.generic_people, self._seed)
        lender = generic or (data if protocol.generic_people else None)
        for size, crowd in product(protocol.sizes, protocol.crowds):
            per_person, has_strangers = self._try_split(data, name, protocol, size, crowd, others)
            label = f"{data.name}, {name}, {per_person.max()} a person" + (
                f", {crowd} people" if crowd else ""
            )
            split = data.split(protocol, size, crowd, others, generic, label)
            on = Galleries(data, protocol, split, label, int(per_person.sum()), others, lender)
            sweeps = [method.sweep(on) for method in methods]
            cases = [
                CaseSpec(
                    dataset=data.name,
                    protocol_name=name,
                    protocol=protocol,
                    gallery_size=protocol.size_shown(size, int(per_person.max())),
                    crowd=crowd,
                    cover=cover,
                    split=split,
                    sweeps=[sweep[cover] for sweep in sweeps],
                )
                for cover in protocol.covers
            ]
            self.identifying += cases
            if has_strangers:
                self._with_strangers.append((on, cases))

    def _try_split(
        self,
        data: DatasetJobs,
        name: str,
        protocol: Protocol,
        size: int,
        crowd: int | None,
        others: DatasetJobs | None,
    ) -> tuple[NDArray[np.int64], bool]:
        """Return each person's number of gallery images, and whether any probe is a stranger."""
        records, outside = data.listing.records, others.listing.records if others else ()
        place: tuple[str, ...] = ("protocols", name)
        try:
            roles, person = splits_of(
                protocol, records, _copies(data.listing), size, crowd, outside, self._seed
            )
            place += ("false_positive_rates",)
            probes = Probes.of(roles, person, np.ones(len(person), bool), self._seed)
            for rate in protocol.false_positive_rates or []:
                require_strangers(calibration_size(probes), rate)
        except InputError as error:
            raise self._file.error(place, f"on {data.name}, {error}") from None
        return np.bincount(person[roles[0] == Role.GALLERY]), bool(probes.stranger.any())

    def _verify(self, data: DatasetJobs, name: str, protocol: Pairs) -> None:
        methods, listing = self._suited(data, name, protocol), data.listing
        try:
            listed = [] if protocol.pairs == "all" else read_pairs(protocol.pairs, self._file.folder, listing)
            pairs = protocol.choose(listing.records, _copies(listing), listed, self._seed)
            n_people = len(np.unique(number_people(listing.records)[1][pairs[:, :2]]))
            n_photos = 1 + cohort_size(protocol.cohort, n_people)
        except InputError as error:
            raise self._file.error(("protocols", name, "pairs"), f"on {data.name}, {error}") from None
        able = [method for method in methods if method.points_for(data, verifying=True)]
        self.not_run |= {f"{method.name} on {name}": NO_SCORES for method in methods if method not in able}
        self._n_scores += len(pairs) * protocol.n_cases * sum(len(m.points_for(data, True)) for m in able)
        if self._n_scores > MAX_SCORES:
            raise self._file.error(
                ("protocols", name),
                f"the file asks to keep {self._n_scores:,} scores or more, and the limit is {MAX_SCORES:,}. "
                "Lower 'max_pairs', sweep fewer values, or divide the work among several files.",
            )
        if able:
            label = f"{data.name}, {name}, {len(pairs):,} pairs"
            on = Galleries(data, protocol, data.pairs(protocol, list(listed), label), label, n_photos)
            sweeps = [method.sweep(on) for method in able]
            self.verifying += [
                PairCaseSpec(
                    dataset=data.name,
                    protocol_name=name,
                    protocol=protocol,
                    cover=cover,
                    split=on.split,
                    sweeps=[sweep[cover] for sweep in sweeps],
                )
                for cover in protocol.covers
            ]


def _copies(listing: Listing) -> NDArray[np.int64]:
    """A number that equal files share. The jobs will also know the pictures that only look the same."""
    return np.unique([record.sha256 for record in listing.records], return_inverse=True)[1]
