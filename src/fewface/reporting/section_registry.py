"""The contract of a report section, and how sections are found."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from fewface.loading import modules_of
from fewface.reporting.document import Section, Table
from fewface.reporting.study import Study

Writer = Callable[[Study], Iterable[Section]]


@dataclass(frozen=True)
class Part:
    """A function that gives any number of sections for any study, even one without a result.

    What it gives is public: it names no person and no photo, and shows only faces that `may_be_shown`.
    """

    write: Writer
    order: int
    paper: str | None

    def __call__(self, study: Study) -> Iterator[Section]:
        """Its sections, without the tables and sections that are empty."""
        for whole in self.write(study) if self.paper in (None, study.paper) else ():
            if blocks := [block for block in whole.blocks if not isinstance(block, Table) or block.rows]:
                yield replace(whole, blocks=blocks)


def section(order: int, paper: str | None = None) -> Callable[[Writer], Part]:
    """Put a function in every report, or in those on one `paper`. A lower `order` comes earlier."""
    return lambda write: Part(write, order, paper)


def parts_in(*packages: str) -> list[Part]:
    """The general parts and those of some further packages, in order."""
    modules = (module for name in (f"{__package__}.sections", *packages) for module in modules_of(name))
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Part))
    return sorted(dict.fromkeys(found), key=lambda part: part.order)
