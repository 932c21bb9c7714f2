"""What every protocol shares: strangers, generic people, copies and subsets."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fewface.datasets.listing.records import Record
from fewface.errors import InputError, suggest
from fewface.evaluation.identification.pooling import pool
from fewface.evaluation.splits.roles import Role, number_people
from fewface.imaging.occlusion import Occluder
from fewface.param_validation import Count, CountOrZero, Flag, Fraction
from fewface.settings import Kinds, Many, ParamsSection

MAX_REPEATS = 1_000

Cover = tuple[Occluder, float] | None  # an occluder and the fraction that it covers


class Occlusion(ParamsSection):
    kind: Many[Occluder]
    fraction: Many[Annotated[Fraction, Field(le=0.5)]]


class Conditions(ParamsSection):
    """What a protocol may say, whether it identifies or verifies."""

    only: Many[str] | None = None
    occlusion: Occlusion | None = None
    methods: Many[str] | None = None
    timed: Flag = False

    @property
    def covers(self) -> list[Cover]:
        if self.occlusion is None:
            return [None]
        kinds, fractions = self.occlusion.kind, self.occlusion.fraction
        return list(dict.fromkeys((kind, part) if part else None for kind in kinds for part in fractions))

    @property
    def n_cases(self) -> int:
        return len(self.covers)

    def precedence(self, photo: Record) -> int:
        """Of photos that are the same picture, the one with the least is used; of equals, the first."""
        return 0

    def usable(self, records: tuple[Record, ...], picture: NDArray[np.int64]) -> NDArray[np.bool_]:
        """The photos that `only` leaves, with one copy of each picture."""
        tags = sorted({tag for record in records for tag in record.tags})
        for tag in self.only or []:
            if tag not in tags:
                raise InputError(f"no image has the tag {tag!r}. {suggest(tag, tags)}")
        wanted = [i for i, record in enumerate(records) if not self.only or set(self.only) & set(record.tags)]
        wanted.sort(key=lambda i: self.precedence(records[i]))
        _, first = np.unique(picture[wanted], return_index=True)
        usable = np.zeros(len(records), bool)
        usable[np.array(wanted)[first]] = True
        return usable


class Protocol(Conditions):
    """One way to divide photos. A subclass in this package narrows `gallery` to its literals."""

    gallery: str = "first"
    gallery_size: Many[Count] = [1]  # noqa: RUF012 (pydantic copies it)
    repeats: Annotated[Count, Field(le=MAX_REPEATS)] = 1
    strangers: Annotated[Fraction, Field(lt=1)] = 0
    false_positive_rates: Many[Annotated[Fraction, Field(gt=0, lt=1)]] | None = None
    generic_people: CountOrZero = 0
    generic_from: str | None = None
    probe_size: Count = 1
    max_probes: Count | None = None
    gallery_people: Many[Annotated[Count, Field(ge=2)]] | None = None
    probed_people: Count | None = None
    distractors: str | None = None

    def divide(self, photos: list[Record], size: int, rng: np.random.Generator) -> list[Role]:
        """The role of each of one person's photos, for a gallery of `size` photos a person."""
        raise NotImplementedError

    @property
    def sizes(self) -> list[int]:
        return list(dict.fromkeys(self.gallery_size))

    def size_shown(self, size: int, most: int) -> int:
        """The gallery size to report, where `most` is the most gallery photos that anyone has."""
        return size

    @property
    def crowds(self) -> list[int | None]:
        """The numbers of people in a gallery. None is all that there are."""
        return [*sorted(set(self.gallery_people))] if self.gallery_people else [None]

    @property
    def own_generic(self) -> int:
        """How many of the dataset's own people are generic."""
        return 0 if self.generic_from else self.generic_people

    @property
    def n_cases(self) -> int:
        return len(self.sizes) * len(self.crowds) * len(self.covers)

    def split_settings(self) -> dict[str, Any]:
        """Those of the settings that `split` depends on."""
        others = {"gallery_size", "gallery_people", "false_positive_rates", "occlusion", "methods", "timed"}
        return self.model_dump(mode="json", exclude=others)

    def require_different_repeats(self) -> None:
        """For a protocol that draws no photos."""
        if self.repeats > 1 and not (
            self.strangers or self.own_generic or self.gallery_people or self.probed_people
        ):
            raise ValueError(f"with 'gallery: {self.gallery}' all repeats are equal. Use 'gallery: random'")

    def split(
        self, records: tuple[Record, ...], picture: NDArray[np.int64], size: int = 1, seed: int = 0
    ) -> NDArray[np.int8]:
        """Give every image a `Role` in each repeat: an array of shape (repeats, images).

        Images with the same `picture` number are copies, of which one is used, so that no picture is both
        gallery and probe.
        """
        _, person = number_people(records)
        usable = self.usable(records, picture)
        outsider = usable & np.array([record.stranger for record in records])
        own: dict[int, list[int]] = {}
        for image in np.flatnonzero(usable & ~outsider).tolist():
            own.setdefault(int(person[image]), []).append(image)
        n_strangers = max(1, round(self.strangers * len(own))) if self.strangers else 0
        if len(own) - n_strangers - self.own_generic < 2:
            raise InputError(
                f"a gallery needs two people; there are {len(own)}, "
                f"less {n_strangers} strangers and {self.own_generic} generic people."
            )
        roles = np.zeros((self.repeats, len(records)), np.int8)
        for repeat, role in enumerate(roles):
            for who, images in own.items():
                rng = np.random.default_rng([seed, repeat, who])
                role[images] = self.divide([records[i] for i in images], size, rng)
            outside = np.random.default_rng([seed, repeat, len(records)]).permutation(sorted(own))
            role[outsider | (usable & np.isin(person, outside[:n_strangers]))] = Role.STRANGER
            role[usable & np.isin(person, outside[n_strangers:][: self.own_generic])] = Role.GENERIC
            if len(np.unique(person[role == Role.GALLERY])) < 2:
                raise InputError(f"'gallery: {self.gallery}' needs gallery photos of two people or more.")
            if Role.PROBE in role and (self.probe_size > 1 or self.max_probes):
                pool(role, person, self.probe_size, self.max_probes)
                if Role.PROBE not in role:
                    raise InputError(f"nobody has {self.probe_size} photos left for a probe of that size.")
            if Role.PROBE not in role:
                most = max(map(len, own.values()))
                raise InputError(
                    f"no probe is left once the gallery is taken: nobody has more than {most} different "
                    f"image{'s' * (most > 1)}. Add images, or make the gallery smaller."
                )
        return roles


PROTOCOLS = Kinds(Protocol, "gallery")
