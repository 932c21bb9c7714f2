"""The sections on what failed and what was not run."""

from collections.abc import Iterator

from fewface.reporting.document import Section
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study

WHERE_REASONS_ARE = (
    "The error messages may name people and files, so they are only in the run's terminal output and in "
    "private/faces.html."
)


@section(order=10)
def missing(study: Study) -> Iterator[Section]:
    """Yield the failed results, without their private reasons, and the datasets and methods not run."""
    if study.failures:
        yield Section(
            "Failed results", [*(f"{failure.what}." for failure in study.failures), WHERE_REASONS_ARE]
        )
    yield Section("Not run", list(study.not_run_notes()))
