"""The `section` decorator, which adds a function's sections to reports, and the search for such functions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from fewface.loading import import_submodules
from fewface.reporting.document import Section, Table
from fewface.reporting.study import Study

SectionFunction = Callable[[Study], Iterable[Section]]


@dataclass(frozen=True)
class SectionWriter:
    """A function that yields sections of a report, with their place in it.

    The function must accept any study, even one without results. Its output is public, so it must name no
    person and no photo, and show faces only of datasets that `may_be_shown`.
    """

    write: SectionFunction
    order: int  # Lower comes earlier.
    paper: str | None  # If set, only the reports on this paper get the sections.

    def __call__(self, study: Study) -> Iterator[Section]:
        """Yield the function's sections, leaving out empty tables and empty sections."""
        if self.paper not in (None, study.paper):
            return
        for written in self.write(study):
            blocks = [block for block in written.blocks if not isinstance(block, Table) or block.rows]
            if blocks:
                yield replace(written, blocks=blocks)


def section(order: int, paper: str | None = None) -> Callable[[SectionFunction], SectionWriter]:
    """Add a function's sections to every report, or to those on one `paper`. A lower `order` is earlier."""
    return lambda write: SectionWriter(write, order, paper)


def find_section_writers(*packages: str) -> list[SectionWriter]:
    """Return the writers in `fewface.reporting.sections` and in any further packages, in report order."""
    writers = []
    for package in (f"{__package__}.sections", *packages):
        for module in import_submodules(package):
            writers += [value for value in vars(module).values() if isinstance(value, SectionWriter)]
    return sorted(dict.fromkeys(writers), key=lambda writer: writer.order)
