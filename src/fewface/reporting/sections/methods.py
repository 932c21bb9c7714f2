"""The section that says what each method is."""

from collections.abc import Iterator

from fewface.evaluation.identification.case import GridResults
from fewface.reporting.document import Section, Table
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text import glossary
from fewface.reporting.text.wording import builtin_estimator, describe_method, describe_setup


@section(order=11)
def methods(study: Study) -> Iterator[Section]:
    """Yield the table of methods. Its caption defines the built-in hyperparameters that are in use."""
    sweeps = study.methods.values()
    rows = [{"method": study.name(sweep.name), "description": _description(study, sweep)} for sweep in sweeps]
    used: set[str] = set()
    for sweep in filter(builtin_estimator, sweeps):
        for params in (sweep.fixed, *sweep.swept):
            used |= params.keys()
    definitions = [definition for name, definition in glossary.PARAMETERS.items() if name in used]
    yield Section("The methods", [Table("methods", " ".join(["The methods compared.", *definitions]), rows)])


def _description(study: Study, sweep: GridResults) -> str:
    """Describe a method. A variant refers to its base method if both have the same estimator."""
    base = study.methods.get(sweep.variant_of) if sweep.variant_of else None
    if base and base.estimator == sweep.estimator:
        return f"A variant of {study.name(base.name)}. {describe_setup(sweep)}"
    return describe_method(sweep)
