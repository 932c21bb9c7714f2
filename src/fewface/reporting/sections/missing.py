"""What failed, and what was not run."""

from collections.abc import Iterator

from fewface.reporting.document import Section
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study

WHY = "The reasons may quote names and files, so they are in the terminal and in private/faces.html."


@section(order=10)
def missing(study: Study) -> Iterator[Section]:
    if study.failures:
        yield Section("Failed", [*(f"{failure.what}." for failure in study.failures), WHY])
    yield Section("Not run", [*study.left_out()])
