"""Curves of how an approximate search's cost and accuracy grow with its iteration limit."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import Figure, format_setting, round_setting, sweep_key
from fewface.reporting.plots.colours import palette
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import method_style
from fewface.reporting.search_space import is_scattered
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import file_stem
from fewface.reporting.text.wording import measure_name, photos_per_person, protocol_title

STOPPING_PARAMS = ("threshold", "false_accept_rate")  # These set ρ₀, the distance at which a search stops.
# The quantities that can be plotted, with their names in a title and on an axis.
QUANTITIES = {
    "limit": "iteration limit",
    "distances": "distances computed",
    "accuracy": "accuracy",
    "ms": "time",
}
COST_LABELS = {
    "limit": "iteration limit (max_iter)",
    "distances": "distances per probe",
    "ms": "ms per probe, search alone",
}
DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 3)), (0, (5, 1, 1, 1, 1, 1)))
MARKER_FILLS = ("full", "none", "left", "bottom", "right", "top")


@dataclass(frozen=True)
class SearchCurve:
    """The grid points of one search method that differ only in `max_iter`."""

    sweep: Sweep
    params: dict[str, Any]  # The fixed and the swept hyperparameters, without a swept `max_iter`.
    threshold_label: str  # How ρ₀ is set, as in "ρ₀ = 0.083".
    setting_label: str  # The other swept hyperparameters, as in "K=2".
    points: list[int]  # Indices into the sweep, by rising `max_iter`.

    def label(self, study: Study) -> str:
        """Return the curve's entry in a legend."""
        return f"{study.name(self.sweep.name)} {self.setting_label}".strip()

    @property
    def correct(self) -> NDArray[np.bool_]:
        """Return which probes are identified correctly, with the shape (points, probes)."""
        return self.sweep.correct[self.points]

    def values_of(self, quantity: str) -> NDArray[np.float64]:
        """Return one of `QUANTITIES` at each point. Accuracy is in percent, and costs are per probe."""
        sweep = self.sweep
        if quantity == "limit":
            return np.array([_iteration_limit(sweep.swept[i]) for i in self.points], float)
        if quantity == "distances":
            return np.array([sweep.results[i]["n_distances"].mean() for i in self.points])
        if quantity == "accuracy":
            return 100 * self.correct[:, sweep.probes.mated].mean(axis=1)
        return sweep.ms_per_probe[self.points]

    def cost_to_reach(self, cost: str, accuracy: float) -> float:
        """Return the least value of the quantity `cost` at which an accuracy (%) is reached, or infinity."""
        reaches = self.values_of("accuracy") >= accuracy - 1e-9
        return float(np.min(self.values_of(cost), where=reaches, initial=np.inf))


def _iteration_limit(params: dict[str, Any]) -> float:
    return np.inf if params["max_iter"] is None else params["max_iter"]


def _forms_curves(sweep: Sweep) -> bool:
    """Return whether a sweep's points join up into a few curves, as scattered ones may not."""
    others = [{name: value for name, value in point.items() if name != "max_iter"} for point in sweep.swept]
    mostly_alone = 2 * len(set(map(json.dumps, others))) > len(others)
    return not (is_scattered(others) or (mostly_alone and is_scattered(sweep.swept)))


def list_search_curves(case: Case) -> list[SearchCurve]:
    """Return the curves of the methods that count their distances and sweep `max_iter`."""
    curves: dict[str, SearchCurve] = {}
    for sweep in case.sweeps.values():
        if sweep.column("n_distances") is None or not all("max_iter" in point for point in sweep.swept):
            continue
        if not _forms_curves(sweep):
            continue
        for i in sorted(range(len(sweep.swept)), key=lambda i: _iteration_limit(sweep.swept[i])):
            swept = {name: value for name, value in sweep.swept[i].items() if name != "max_iter"}
            params = sweep.fixed | swept
            if params.get("threshold") is not None:
                stopping = f"ρ₀ = {round_setting(params['threshold']):g}"
            else:
                stopping = f"ρ₀ calibrated at {100 * params.get('false_accept_rate', 0.01):g}%"
            setting = format_setting({name: swept[name] for name in swept if name not in STOPPING_PARAMS})
            new_curve = SearchCurve(sweep, params, stopping, setting, [])
            curves.setdefault(json.dumps([sweep.name, swept]), new_curve).points.append(i)
    return list(curves.values())


def brute_force_sweep(case: Case, curve: SearchCurve) -> Sweep | None:
    """Return the grid points of an exhaustive search on the same input as a curve, if one was run."""
    curve_input = curve.sweep.inputs[curve.points[0]]
    for sweep in case.sweeps.values():
        matching = [i for i, spec in enumerate(sweep.inputs) if spec == curve_input]
        if matching and sweep.estimator.endswith("BruteForceClassifier"):
            return sweep.select_points(matching)
    return None


def plot_search_curves(study: Study, cases: list[Case], x: str, y: str, caption: str) -> Iterator[Figure]:
    """Yield a plot of one of `QUANTITIES` against another, if the cases have any search curves.

    Each ρ₀ and gallery size gets a panel. With accuracy on an axis, brute force is a reference line.
    """
    curves = [(case, curve) for case in cases for curve in list_search_curves(case)]
    if not curves:
        return
    all_curves = [curve for _, curve in curves]
    lines, reference_lines = [], {}
    for case, curve in curves:
        panel = f"{curve.threshold_label}, {photos_per_person(case.gallery_size)}"
        xs, ys = curve.values_of(x), curve.values_of(y)
        style = _curve_style(study, curve, all_curves)
        if x == "accuracy":  # Show the least cost at which each accuracy is reached.
            xs = np.unique(xs)
            ys = np.array([curve.cost_to_reach(y, accuracy) for accuracy in xs])
            style["drawstyle"] = "steps-pre"
        lines.append(Line(panel, curve.label(study), xs, ys, style))
        if "accuracy" in (x, y) and (exact := brute_force_sweep(case, curve)):
            reference = _brute_force_line(
                study, case, exact, panel, style["linestyle"], vertical=x == "accuracy"
            )
            reference_lines[panel, exact.keys[0]] = reference

    def axis(quantity: str) -> Axis:
        if quantity == "accuracy":
            return Axis(f"{measure_name(cases[0])} (%)", "stretched")
        return Axis(COST_LABELS[quantity], "log")

    # This one plot stands in for the heat maps that searches do not get.
    is_main_plot = (x, y) == ("distances", "accuracy")
    keys = dict.fromkeys(sweep_key(case, curve.sweep.name) for case, curve in curves)
    yield plot_lines(
        [*lines, *reference_lines.values()],
        axis(x),
        axis(y),
        heading=f"Approximate search on {protocol_title(study, cases)}",
        name=file_stem(cases, y, "against", x),
        title=f"Search on {study.name(cases[0].dataset)}: {QUANTITIES[y]} against {QUANTITIES[x]}",
        caption=caption,
        sweeps=tuple(keys) if is_main_plot else (),
    )


def _brute_force_line(
    study: Study, case: Case, exact: Sweep, panel: str, curve_dashes: Any, vertical: bool
) -> Line:
    """Return a reference line at brute force's accuracy. With a swept input, it has its curve's dashes."""
    swept_input = {name: value for name, value in exact.swept[0].items() if name.partition(".")[0] == "input"}
    label = f"{study.name(exact.name)} (brute force) {format_setting(swept_input)}".strip()
    style = method_style(study, exact.name) | {
        "linestyle": curve_dashes if swept_input else "-",
        "zorder": 1.9,
    }
    accuracy = [100 * case.estimate(exact.cross_validated_hits).value]
    if vertical:
        return Line(panel, label, accuracy, None, style)
    return Line(panel, label, None, accuracy, style)


def _curve_style(study: Study, curve: SearchCurve, curves: list[SearchCurve]) -> dict[str, Any]:
    """Return a curve's style. Only a method's first setting has its colour, and the others get new ones."""
    series = list(dict.fromkeys((other.sweep.name, other.setting_label) for other in curves))
    labels = [label for method, label in series if method == curve.sweep.name]
    n = labels.index(curve.setting_label)
    fill = MARKER_FILLS[(n + n // len(DASHES)) % len(MARKER_FILLS)] if len(labels) > 1 else "none"
    style = method_style(study, curve.sweep.name) | {"linestyle": DASHES[n % len(DASHES)], "fillstyle": fill}
    if n:
        position = series.index((curve.sweep.name, curve.setting_label))
        n_further = position - len({method for method, _ in series[:position]})
        style["color"] = palette(len(study.methods) + len(series))[len(study.methods) + n_further]
    return style
