"""The section that says what each method is."""

from collections.abc import Iterator
from typing import Any

from fewface.evaluation.identification.case import GridResults
from fewface.reporting.document import Section, Table, format_setting, parameter_label
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text import glossary
from fewface.reporting.text.wording import builtin_estimator, describe_inputs, describe_method, join_with_and

MAX_LISTED_VALUES = 4  # A description counts a hyperparameter's values if there are more.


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
    """Describe a method. A variant, or one that would read like an earlier method, says how it differs."""
    base = study.methods.get(sweep.variant_of) if sweep.variant_of else None
    if base and base.estimator == sweep.estimator:
        return f"A variant of {study.name(base.name)}, {_differences(base, sweep)}."
    description = describe_method(sweep)
    first = next(other for other in study.methods.values() if describe_method(other) == description)
    if first is sweep or not sweep.inputs:
        return description
    return f"As {study.name(first.name)}, but {_differences(first, sweep)}."


def _differences(base: GridResults, sweep: GridResults) -> str:
    """Return a phrase for the inputs and the hyperparameter values in which a method differs from another."""
    before, after = _values_by_name(base), _values_by_name(sweep)
    other_input = {spec.kind for spec in base.inputs} != {spec.kind for spec in sweep.inputs}
    changes = [
        _describe_values(name, after.get(name, []))
        for name in after | before
        if before.get(name) != after.get(name) and not (other_input and name.startswith("input."))
    ]
    phrases = [f"on {describe_inputs(sweep)}"] if other_input else []
    if changes:
        phrases.append(f"with {join_with_and(changes, len(changes))}")
    return ", ".join(phrases) or "under other options of the params file, such as its use of generic people"


def _values_by_name(sweep: GridResults) -> dict[str, list[Any]]:
    """Return the different values of each hyperparameter and of each setting of the input."""
    values: dict[str, list[Any]] = {}
    for spec, swept in zip(sweep.inputs, sweep.swept, strict=True):
        settings = {f"input.{name}": value for name, value in spec.settings().items()}
        for name, value in (sweep.fixed | swept | settings).items():
            if name != "input" and value not in values.setdefault(name, []):
                values[name].append(value)
    return values


def _describe_values(name: str, values: list[Any]) -> str:
    if not values:
        return f"the default {parameter_label(name)}"
    if len(values) > MAX_LISTED_VALUES:
        return f"{len(values)} values of {parameter_label(name)}"
    return " or ".join(format_setting({name: value}) for value in values)
