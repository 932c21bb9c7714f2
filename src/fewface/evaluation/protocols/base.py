"""The base classes of protocols, which handle strangers, generic people, duplicates, tags and occlusion.

Their fields are keys of the params file, which docs/parameters.md describes.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fewface.datasets.listing.records import Record
from fewface.errors import InputError, suggest
from fewface.evaluation.identification.pooling import assign_pools
from fewface.evaluation.splits.roles import Role, number_people
from fewface.imaging.occlusion import Occluder, OcclusionLevel
from fewface.param_validation import Count, CountOrZero, Flag, Fraction
from fewface.settings import OneOrMore, ParamsSection, SubclassRegistry

MAX_REPEATS = 1_000  # A safety limit on the splits of one case.


class Occlusion(ParamsSection):
    """A protocol's `occlusion` section. Every kind is run at every fraction."""

    kind: OneOrMore[Occluder]
    fraction: OneOrMore[Annotated[Fraction, Field(le=0.5)]]
    before_detection: Flag = False  # Whether to draw on the photo, and not on the aligned face.


class BaseProtocol(ParamsSection):
    """The settings that identification and verification protocols share."""

    only: OneOrMore[str] | None = None
    occlusion: Occlusion | None = None
    methods: OneOrMore[str] | None = None
    timed: Flag = False

    @property
    def occlusion_levels(self) -> list[OcclusionLevel | None]:
        """Return each distinct combination of occluder and fraction. A fraction of 0 gives None."""
        if self.occlusion is None:
            return [None]
        levels = [
            OcclusionLevel(kind, fraction, self.occlusion.before_detection) if fraction else None
            for kind in self.occlusion.kind
            for fraction in self.occlusion.fraction
        ]
        return list(dict.fromkeys(levels))

    @property
    def occludes_photos(self) -> bool:
        """Return whether an occluder can keep a probe's face from being detected."""
        return self.occlusion is not None and self.occlusion.before_detection

    @property
    def n_cases(self) -> int:
        """Return the number of cases that the protocol gives on one dataset."""
        return len(self.occlusion_levels)

    def duplicate_rank(self, photo: Record) -> int:
        """Rank a photo among the copies of one picture. The first copy of the lowest rank is used."""
        return 0

    def usable_photos(self, records: tuple[Record, ...], picture: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Mark the photos that pass the `only` filter, keeping one of those with each `picture` number."""
        tags = sorted({tag for record in records for tag in record.tags})
        for tag in self.only or []:
            if tag not in tags:
                raise InputError(f"no image has the tag {tag!r}. {suggest(tag, tags)}")
        wanted = [i for i, record in enumerate(records) if not self.only or set(self.only) & set(record.tags)]
        wanted.sort(key=lambda i: self.duplicate_rank(records[i]))
        _, first = np.unique(picture[wanted], return_index=True)
        usable = np.zeros(len(records), bool)
        usable[np.array(wanted)[first]] = True
        return usable


class Protocol(BaseProtocol):
    """An identification protocol, which divides a dataset into gallery and probes.

    A subclass in this package implements `divide`, and narrows the type of `gallery` to the literal values
    by which a params file selects it.
    """

    gallery: str = "first"
    gallery_size: OneOrMore[Count] = [1]  # noqa: RUF012 (pydantic copies it)
    repeats: Annotated[Count, Field(le=MAX_REPEATS)] = 1
    strangers: Annotated[Fraction, Field(lt=1)] = 0
    false_positive_rates: OneOrMore[Annotated[Fraction, Field(gt=0, lt=1)]] | None = None
    generic_people: CountOrZero = 0
    generic_from: str | None = None
    probe_size: Count = 1
    max_probes: Count | None = None
    gallery_people: OneOrMore[Annotated[Count, Field(ge=2)]] | None = None
    probed_people: Count | None = None
    distractors: str | None = None

    def divide(self, photos: list[Record], size: int, rng: np.random.Generator) -> list[Role]:
        """Return the role of each of one person's photos, for a gallery of `size` photos per person."""
        raise NotImplementedError

    @property
    def gallery_sizes(self) -> list[int]:
        """Return the distinct numbers of photos per person to run."""
        return list(dict.fromkeys(self.gallery_size))

    def reported_gallery_size(self, size: int, largest: int) -> int:
        """Return the gallery size to report. `largest` is the most gallery photos that anyone has."""
        return size

    @property
    def gallery_people_counts(self) -> list[int | None]:
        """Return the distinct numbers of enrolled people to run, in rising order. None means everyone."""
        return [*sorted(set(self.gallery_people))] if self.gallery_people else [None]

    @property
    def n_set_aside_as_generic(self) -> int:
        """Return how many people of the probed dataset are set aside as generic people."""
        return 0 if self.generic_from else self.generic_people

    @property
    def n_cases(self) -> int:
        return len(self.gallery_sizes) * len(self.gallery_people_counts) * len(self.occlusion_levels)

    def split_settings(self) -> dict[str, Any]:
        """Return the settings that a split depends on, other than its gallery size and number of people."""
        others = {"gallery_size", "gallery_people", "false_positive_rates", "occlusion", "methods", "timed"}
        return self.model_dump(mode="json", exclude=others)

    def require_different_repeats(self) -> None:
        """Raise a `ValueError` if all repeats would be equal. This is for protocols that draw no photos."""
        draws_people = (
            self.strangers or self.n_set_aside_as_generic or self.gallery_people or self.probed_people
        )
        if self.repeats > 1 and not draws_people:
            raise ValueError(f"with 'gallery: {self.gallery}' all repeats are equal. Use 'gallery: random'")

    def split(
        self, records: tuple[Record, ...], picture: NDArray[np.int64], size: int = 1, seed: int = 0
    ) -> NDArray[np.int8]:
        """Return the `Role` of every photo in each repeat, as (repeats, photos).

        Photos with the same `picture` number are copies. Only one is used, so that no picture is both in the
        gallery and a probe.
        """
        _, person = number_people(records)
        usable = self.usable_photos(records, picture)
        listed_stranger = usable & np.array([record.stranger for record in records])
        photos_by_person: dict[int, list[int]] = {}
        for photo in np.flatnonzero(usable & ~listed_stranger).tolist():
            photos_by_person.setdefault(int(person[photo]), []).append(photo)
        n_people = len(photos_by_person)
        n_strangers = max(1, round(self.strangers * n_people)) if self.strangers else 0
        n_generic = self.n_set_aside_as_generic
        if n_people - n_strangers - n_generic < 2:
            raise InputError(
                f"a gallery needs two people; there are {n_people}, less {n_strangers} strangers and "
                f"{n_generic} generic people. Add people, or set fewer aside."
            )
        roles = np.zeros((self.repeats, len(records)), np.int8)
        for repeat, role in enumerate(roles):
            for who, photos in photos_by_person.items():
                rng = np.random.default_rng([seed, repeat, who])
                role[photos] = self.divide([records[i] for i in photos], size, rng)
            people = np.random.default_rng([seed, repeat, len(records)]).permutation(sorted(photos_by_person))
            role[listed_stranger | (usable & np.isin(person, people[:n_strangers]))] = Role.STRANGER
            role[usable & np.isin(person, people[n_strangers:][:n_generic])] = Role.GENERIC
            if len(np.unique(person[role == Role.GALLERY])) < 2:
                raise InputError(f"'gallery: {self.gallery}' needs gallery photos of two people or more.")
            if Role.PROBE not in role:
                most = max(map(len, photos_by_person.values()))
                noun = "images" if most > 1 else "image"
                raise InputError(
                    f"no probe is left once the gallery is taken: nobody has more than {most} different "
                    f"{noun}. Add images, or make the gallery smaller."
                )
            if self.probe_size > 1 or self.max_probes:
                assign_pools(role, person, self.probe_size, self.max_probes)
                if Role.PROBE not in role:
                    raise InputError(
                        f"nobody has {self.probe_size} photos left for a probe of that size. "
                        "Lower 'probe_size' or 'gallery_size'."
                    )
        return roles


PROTOCOLS = SubclassRegistry(Protocol, "gallery")
