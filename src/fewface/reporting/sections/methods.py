"""What each method is."""

from collections.abc import Iterator

from fewface.reporting.document import Section, Table
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text import glossary
from fewface.reporting.text.wording import built_in, explain, set_up


@section(order=11)
def methods(study: Study) -> Iterator[Section]:
    sweeps = study.methods.values()
    rows = [
        {
            "method": study.name(sweep.name),
            "what it is": f"A variant of {study.name(sweep.variant_of)}; {set_up(sweep)}."
            if sweep.variant_of in study.methods
            and study.methods[sweep.variant_of].estimator == sweep.estimator
            else explain(sweep),
        }
        for sweep in sweeps
    ]
    used = {name for sweep in filter(built_in, sweeps) for own in (sweep.fixed, *sweep.swept) for name in own}
    symbols = [meaning for name, meaning in glossary.PARAMETERS.items() if name in used]
    yield Section("The methods", [Table("methods", " ".join(["The methods compared.", *symbols]), rows)])
