"""The section on selected hyperparameters that lie at the edge of the values that were searched."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from fewface.evaluation.final_selection import selected_setting
from fewface.reporting.document import Section, Table, format_setting, parameter_label, round_setting
from fewface.reporting.search_space import (
    Setting,
    is_logarithmic,
    is_number,
    is_scattered,
    numeric_axes,
    positions,
)
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.text import join_truncated

NEAR = 0.1  # Among scattered points, this share of an axis at each end counts as its edge.
MAX_NAMED = 6  # The finding names at most this many values, so that it stays short.
CAPTION = (
    "The values in selected.yaml that lie at an end of those searched or, among scattered points, in the "
    "outer tenth. A better value may lie beyond them. Natural limits such as 0 are left out, and so are "
    "values that do no better than one further in."
)
_COUNT_NAME = re.compile(r"(^|[._])(n|num|max)_")  # As in n_clusters and max_iter.
_PENALTY_NAME = re.compile(r"(ridge|locality)$")  # These have no natural limit but 0.


class Edge(NamedTuple):
    """A selected value at the edge of those searched."""

    method: str
    parameter: str
    value: float
    searched: list[float]  # Sorted.
    is_highest: bool

    @property
    def place(self) -> str:
        """Return a phrase such as "near the lowest"."""
        end = "the highest" if self.is_highest else "the lowest"
        return end if self.value in (self.searched[0], self.searched[-1]) else f"near {end}"


@section(order=42)
def edges(study: Study) -> Iterator[Section]:
    """Yield the table of selected values at an edge, with a caveat for the finding."""
    found = [edge for method in study.methods for edge in find_edges(study, method)]
    rows = [
        {
            "method": study.name(edge.method),
            "hyperparameter": parameter_label(edge.parameter),
            "selected": round_setting(edge.value),
            "edge": edge.place,
            "searched from": round_setting(edge.searched[0]),
            "searched to": round_setting(edge.searched[-1]),
        }
        for edge in found
    ]
    named = [
        f"{format_setting({edge.parameter: edge.value})} for {study.name(edge.method)} ({edge.place})"
        for edge in found
    ]
    yield Section(
        "Selected values at the edge of the search",
        [Table("edges", CAPTION, rows)],
        caveat="Selected at the edge of the values searched, so a wider search may do better: "
        f"{join_truncated(named, MAX_NAMED)}.",
    )


def find_edges(study: Study, method: str) -> Iterator[Edge]:
    """Yield those of a method's selected values beyond which a better one may lie."""
    if len(study.methods[method].swept) == 1:
        return
    accuracies = _accuracies_by_setting(study, method)
    swept = [json.loads(key) for key in accuracies]
    selected = selected_setting(method, study.cases, study.pair_cases)
    at_selected = accuracies[json.dumps(selected)]
    as_good = [
        point
        for point, at_point in zip(swept, accuracies.values(), strict=True)
        if all(at_point.get(case, -1) >= accuracy for case, accuracy in at_selected.items())
    ]
    margin = NEAR if is_scattered(swept) else 0
    for name, values in numeric_axes(swept).items():
        if not is_number(selected.get(name)):
            continue
        places = positions([point[name] for point in as_good if is_number(point.get(name))], values)
        is_highest = bool(places.min() >= 1 - margin)
        if (is_highest or places.max() <= margin) and not _is_natural_limit(
            name, values, is_highest, swept, margin
        ):
            yield Edge(method, name, selected[name], values, is_highest)


def _accuracies_by_setting(study: Study, method: str) -> dict[str, dict[Any, float]]:
    """Return, for each setting as JSON, a method's accuracy on each case where it has a result."""
    accuracies: dict[str, dict[Any, float]] = defaultdict(dict)
    for n, case in enumerate(study.cases):
        if sweep := case.sweeps.get(method):
            correct = (sweep if sweep.can_meet_fpir else sweep.closed_set).correct
            for setting, hits in zip(sweep.swept, correct, strict=True):
                accuracies[json.dumps(setting)]["probes", n] = hits[case.probes.mated].mean()
    if not accuracies:  # Pairs select a setting only for a method that identifies nowhere.
        for n, pair_case in enumerate(study.pair_cases):
            if pair_sweep := pair_case.sweeps.get(method):
                for point, setting in enumerate(pair_sweep.swept):
                    accuracy = pair_sweep.metrics_at(point).accuracy
                    accuracies[json.dumps(setting)]["pairs", n] = accuracy.value if accuracy else 0
    return accuracies


def _is_natural_limit(
    name: str, values: list[float], is_highest: bool, swept: list[Setting], margin: float
) -> bool:
    """Return whether no value can lie beyond one end of those searched.

    Such ends are 0, a count of 1, a share of 1, and a count that None lifts. Scattered values only come
    within `margin` of their limits. The estimator is not asked, so its values and their name decide.
    """
    lowest, highest = values[0], values[-1]
    is_linear, reach = not is_logarithmic(values), margin * (highest - lowest)
    is_penalty, is_named_count = bool(_PENALTY_NAME.search(name)), bool(_COUNT_NAME.search(name))
    if is_highest:
        is_share = is_linear and not is_penalty and lowest >= 0 and 1 - reach <= highest <= 1
        return is_share or (is_named_count and any(point.get(name, 0) is None for point in swept))
    if all(isinstance(value, int) for value in values) and not is_penalty:
        are_decades = all(str(value).rstrip("0") == "1" for value in values)  # As a penalty's 1, 10, 100 are.
        if lowest == 1 and (is_named_count or not are_decades):
            return True
    return 0 <= lowest <= (reach if is_linear else 0)
