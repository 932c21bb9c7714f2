"""How a search's cost and accuracy grow with its iteration limit."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import Figure, settings, sweep_key
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import style
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import name_of
from fewface.reporting.text.wording import measure, photos, title_of

STOPPING = ("threshold", "false_accept_rate")
LABELS = {
    "limit": "iteration limit (max_iter)",
    "distances": "distances a probe",
    "ms": "ms a probe, search alone",
}
TITLES = {"limit": "iterations", "distances": "distances", "accuracy": "accuracy", "ms": "time"}
DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 3)), (0, (5, 1, 1, 1, 1, 1)))
FILLS = ("full", "none", "left", "bottom", "right", "top")


@dataclass(frozen=True)
class Curve:
    """Grid points that differ in `max_iter` alone, by rising limit."""

    sweep: Sweep
    params: dict[str, Any]  # but for the limit
    stop: str  # how ρ₀ is set
    variety: str  # the swept settings that tell it from its method's other curves of that ρ₀
    points: list[int]

    def label(self, study: Study) -> str:
        return f"{study.name(self.sweep.name)} {self.variety}".strip()

    @property
    def correct(self) -> NDArray[np.bool_]:
        return self.sweep.correct[self.points]

    def measure(self, name: str) -> NDArray[np.float64]:
        """One of `TITLES` at each point."""
        sweep = self.sweep
        if name == "limit":
            return np.array([_limit(sweep.swept[i]) for i in self.points], float)
        if name == "distances":
            return np.array([sweep.results[i]["n_distances"].mean() for i in self.points])
        if name == "accuracy":
            return 100 * self.correct[:, sweep.probes.known].mean(axis=1)
        return sweep.ms_per_probe[self.points]

    def least(self, cost: str, accuracy: float) -> float:
        """The least cost at which the curve reaches an accuracy (%), or infinity."""
        return float(
            np.min(self.measure(cost), where=self.measure("accuracy") >= accuracy - 1e-9, initial=np.inf)
        )


def _limit(point: dict[str, Any]) -> float:
    return np.inf if point["max_iter"] is None else point["max_iter"]


def curves_of(case: Case) -> list[Curve]:
    curves: dict[str, Curve] = {}
    for sweep in case.sweeps.values():
        if sweep.column("n_distances") is None or not all("max_iter" in point for point in sweep.swept):
            continue
        for i in sorted(range(len(sweep.swept)), key=lambda i: _limit(sweep.swept[i])):
            swept = {k: v for k, v in sweep.swept[i].items() if k != "max_iter"}
            params = sweep.fixed | swept
            if params.get("threshold") is not None:
                stop = f"ρ₀ = {params['threshold']:g}"
            else:
                stop = f"ρ₀ calibrated at {100 * params.get('false_accept_rate', 0.01):g}%"
            variety = settings({k: swept[k] for k in swept if k not in STOPPING})
            curve = Curve(sweep, params, stop, variety, [])
            curves.setdefault(json.dumps([sweep.name, swept]), curve).points.append(i)
    return list(curves.values())


def brute_force(case: Case, curve: Curve) -> Sweep | None:
    """The grid points of an exhaustive search on the same features, if one was run."""
    for sweep in case.sweeps.values():
        same = [i for i, own in enumerate(sweep.inputs) if own == curve.sweep.inputs[curve.points[0]]]
        if same and sweep.estimator.endswith("BruteForceClassifier"):
            return sweep.only(same)
    return None


def plot(study: Study, cases: list[Case], x: str, y: str, caption: str) -> Iterator[Figure]:
    """One measure against another: a line for each K or method, a panel for each gallery size and ρ₀."""
    drawn = [(case, curve) for case in cases for curve in curves_of(case)]
    lines, levels = [], {}
    for case, curve in drawn:
        panel = f"{curve.stop}, {photos(case.gallery_size)}"
        xs, ys = curve.measure(x), curve.measure(y)
        look = style(study, curve.sweep.name) | _dashes(curve, [other for _, other in drawn])
        if x == "accuracy":  # the least cost at which each accuracy is reached
            xs = np.unique(xs)
            ys, look["drawstyle"] = np.array([curve.least(y, accuracy) for accuracy in xs]), "steps-pre"
        lines.append(Line(panel, curve.label(study), xs, ys, look))
        if "accuracy" in (x, y) and (exact := brute_force(case, curve)):
            inputs = settings({k: v for k, v in exact.swept[0].items() if k.partition(".")[0] == "input"})
            level = [100 * case.estimate(exact.headline).value]
            levels[panel, exact.keys[0]] = Line(
                panel,
                f"{study.name(exact.name)} (brute force) {inputs}".strip(),
                level if x == "accuracy" else None,
                level if y == "accuracy" else None,
                style(study, exact.name) | {"linestyle": look["linestyle"] if inputs else "-", "zorder": 1.9},
            )
    if drawn:
        axes = (
            Axis(f"{measure(cases[0])} (%)", "top") if shown == "accuracy" else Axis(LABELS[shown], "log")
            for shown in (x, y)
        )
        where, what = title_of(study, cases), f"{TITLES[y]} against {TITLES[x]}"
        keys = dict.fromkeys(sweep_key(case, curve.sweep.name) for case, curve in drawn)
        yield plot_lines(
            [*lines, *levels.values()],
            next(axes),
            next(axes),
            f"Searches on {where}",
            name_of(cases, y, "against", x),
            f"Searching {study.name(cases[0].dataset)}: {what}",
            caption,
            sweeps=tuple(keys) * ((x, y) == ("distances", "accuracy")),
        )


def _dashes(curve: Curve, curves: list[Curve]) -> dict[str, Any]:
    """A method's curves share its colour and marker, and differ in their dashes and the marker's filling."""
    varieties = list(dict.fromkeys(other.variety for other in curves if other.sweep.name == curve.sweep.name))
    n = varieties.index(curve.variety)
    fill = FILLS[(n + n // len(DASHES)) % len(FILLS)] if len(varieties) > 1 else "none"
    return {"linestyle": DASHES[n % len(DASHES)], "fillstyle": fill}
