"""The section that shows CNR's virtual samples, for the datasets whose faces may be published."""

from collections.abc import Iterator

from fewface.reporting.document import Section
from fewface.reporting.plots import cnr_dictionary
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study


@section(order=50)
def virtual_samples(study: Study) -> Iterator[Section]:
    """Yield a picture of the virtual samples for each publishable dataset that is used as patches."""
    figures = cnr_dictionary.virtual_samples(study, public=True)
    yield Section("Virtual samples: mirrored and blended faces", list(figures))
