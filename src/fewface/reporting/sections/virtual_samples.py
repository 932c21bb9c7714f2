"""CNR's dictionary, for the sets whose faces may be published."""

from collections.abc import Iterator

from fewface.reporting.document import Section
from fewface.reporting.plots import cnr_dictionary
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study


@section(order=50)
def virtual_samples(study: Study) -> Iterator[Section]:
    yield Section("The mirrored and blended faces", [*cnr_dictionary.virtual_samples(study, public=True)])
