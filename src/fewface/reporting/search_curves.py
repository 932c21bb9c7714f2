"""How a search's cost and accuracy grow with its iteration limit."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.case import Case, Sweep
from fewface.reporting.canvas import finish, log_scale, panels, styles
from fewface.reporting.document import Figure, settings
from fewface.reporting.tables import name_of
from fewface.reporting.wording import measure, photos, title_of

STOPPING = ("threshold", "false_accept_rate")
LABELS = {
    "limit": "iteration limit (max_iter)",
    "distances": "distances a probe",
    "accuracy": "accuracy (%)",
    "ms": "ms a probe, search alone",
}


@dataclass(frozen=True)
class Curve:
    """Grid points that differ in `max_iter` alone, by rising limit."""

    sweep: Sweep
    params: dict[str, Any]  # but for the limit
    stop: str  # how ρ₀ is set
    label: str
    points: list[int]

    @property
    def correct(self) -> NDArray[np.bool_]:
        return self.sweep.correct[self.points]

    def measure(self, name: str) -> NDArray[np.float64]:
        """One of `LABELS` at each point."""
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
            label = f"{sweep.name} {settings({k: swept[k] for k in swept if k not in STOPPING})}"
            curve = Curve(sweep, params, stop, label.strip(), [])
            curves.setdefault(json.dumps([sweep.name, swept]), curve).points.append(i)
    return list(curves.values())


def brute_force(case: Case, curve: Curve) -> Sweep | None:
    """The grid points of an exhaustive search on the same features, if one was run."""
    for sweep in case.sweeps.values():
        same = [i for i, own in enumerate(sweep.inputs) if own == curve.sweep.inputs[curve.points[0]]]
        if same and sweep.estimator.endswith("BruteForceClassifier"):
            return sweep.only(same)
    return None


def plot(cases: list[Case], x: str, y: str, caption: str) -> Iterator[Figure]:
    """One measure against another: a line for each K or method, a panel for each gallery size and ρ₀."""
    drawn = [(case, curve) for case in cases for curve in curves_of(case)]
    if not drawn:
        return
    titles = [f"{curve.stop}, {photos(case.gallery_size)}" for case, curve in drawn]
    which = list(dict.fromkeys(titles))
    axes = panels(len(which), title_of(cases), sharey="row")
    style = styles([curve.label for _, curve in drawn])
    labels, references = LABELS | {"accuracy": f"{measure(cases[0])} (%)"}, set()
    for title, (case, curve) in zip(titles, drawn, strict=True):
        ax = axes[which.index(title)]
        xs, ys = curve.measure(x), curve.measure(y)
        if x == "accuracy":  # the least cost at which each accuracy is reached
            xs = np.unique(xs)
            ys = np.array([curve.least(y, accuracy) for accuracy in xs])
        ax.plot(
            xs,
            ys,
            label=curve.label,
            drawstyle="steps-pre" if x == "accuracy" else None,
            **style[curve.label],
        )
        ax.set(xlabel=labels[x], ylabel=labels[y], title=title)
        if (
            "accuracy" in (x, y)
            and (exact := brute_force(case, curve))
            and (title, exact.keys[0]) not in references
        ):
            references.add((title, exact.keys[0]))
            line = ax.axvline if x == "accuracy" else ax.axhline
            inputs = settings({k: v for k, v in exact.swept[0].items() if k.partition(".")[0] == "input"})
            label = f"brute force {inputs}".strip()
            colour = style[curve.label]["color"] if inputs else "0.3"
            line(100 * case.estimate(exact.headline).value, color=colour, ls=":", lw=1, label=label)
    for ax in axes:
        for axis, shown in (("x", x), ("y", y)):
            if shown != "accuracy":
                log_scale(ax, axis)
    yield finish(axes, name_of(cases, y, "against", x), caption)
