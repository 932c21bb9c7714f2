"""A report's curves as data, with the Vega-Lite templates by which ``dvc plots`` overlays revisions."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case, GridResults
from fewface.reporting.document import File, round_setting
from fewface.reporting.plots.accuracy_plots import MAX_RANK
from fewface.reporting.study import Study
from fewface.reporting.tables.formats import to_csv
from fewface.reporting.text.wording import photos_per_person

_Point = tuple[str, str, Any, float]  # The panel, the method, x, and the accuracy from 0 to 1.


def curve_files(study: Study) -> Iterator[File]:
    """Yield the CSV file and the template of each kind of curve. A file may have no rows."""
    kinds: list[tuple[str, str, Iterator[_Point], dict[str, Any]]] = [
        ("cmc", "rank", _cmc_points(study), {"type": "quantitative"}),
        (
            "hyperparameters",
            "value",
            _sweep_points(study),
            {"type": "ordinal", "sort": {"field": "x", "op": "min"}},
        ),
        (
            "distances",
            "distances_per_probe",
            _distance_points(study),
            {"type": "quantitative", "scale": {"type": "log"}},
        ),
    ]
    for name, x_name, points, x_encoding in kinds:
        rows = ((panel, method, x, round(float(accuracy), 6)) for panel, method, x, accuracy in points)
        yield f"curves/{name}.csv", to_csv(["panel", "method", x_name, "accuracy"], rows)
        yield f"curves/{name}.vl.json", json.dumps(_template(x_name, x_encoding), indent=1) + "\n"


def _title_of(case: Case) -> str:
    return f"{case.dataset}, {case.full_protocol}, {photos_per_person(case.gallery_size)}"


def _cmc_points(study: Study) -> Iterator[_Point]:
    for case in study.cases:
        n_ranks = min(MAX_RANK, len(np.unique(case.probes.person)))
        for sweep in case.sweeps.values():
            curve = sweep.cmc(n_ranks)
            for rank, accuracy in enumerate(() if curve is None else curve, 1):
                yield _title_of(case), sweep.name, rank, accuracy


def _sweep_points(study: Study) -> Iterator[_Point]:
    for case in study.cases:
        for sweep in case.sweeps.values():
            estimates = (case.accuracy(sweep, point) for point in range(len(sweep.swept)))
            yield from _best_by_value(_title_of(case), sweep, [item and item.value for item in estimates])
    for pair_case in study.pair_cases:
        for pair_sweep in pair_case.sweeps.values():
            estimates = (pair_sweep.metrics_at(point).accuracy for point in range(len(pair_sweep.swept)))
            title = f"{pair_case.dataset}, {pair_case.full_protocol}"
            yield from _best_by_value(title, pair_sweep, [item and item.value for item in estimates])


def _best_by_value(title: str, sweep: GridResults, accuracies: list[Any]) -> Iterator[_Point]:
    """Yield, for each value of each swept hyperparameter, the best accuracy of the grid points with it."""
    best: dict[tuple[str, str], float] = {}
    for setting, accuracy in zip(sweep.swept, accuracies, strict=True):
        if accuracy is not None:
            for name, value in setting.items():
                key = name, value if isinstance(value, str) else json.dumps(round_setting(value))
                best[key] = max(accuracy, best.get(key, 0))
    for (name, value), accuracy in best.items():
        yield f"{name} on {title}", sweep.name, value, accuracy


def _distance_points(study: Study) -> Iterator[_Point]:
    """Yield the grid points of each search method that are more accurate than all of its cheaper ones."""
    for case in study.cases:
        for sweep in case.sweeps.values():
            points = [
                (round(float(result["n_distances"][case.probes.mated].mean()), 3), estimate.value)
                for point, result in enumerate(sweep.results)
                if "n_distances" in result and (estimate := case.accuracy(sweep, point))
            ]
            best = -1.0
            for distances, accuracy in sorted(points, key=lambda point: (point[0], -point[1])):
                if accuracy > best:
                    best = accuracy
                    yield _title_of(case), sweep.name, distances, accuracy


def _template(x_name: str, x_encoding: dict[str, Any]) -> dict[str, Any]:
    """Return a plot with a panel for each `panel`, a colour for each revision and a mark for each method."""
    x = {"field": "<DVC_METRIC_X>", "title": "<DVC_METRIC_X_LABEL>", "axis": {"labelAngle": 0}} | x_encoding
    y = {"field": "<DVC_METRIC_Y>", "title": "<DVC_METRIC_Y_LABEL>", "type": "quantitative"}
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
        "title": "<DVC_METRIC_TITLE>",
        "data": {"values": "<DVC_METRIC_DATA>"},
        "transform": [{"calculate": f"toNumber(datum.{x_name})", "as": "x"}],
        "facet": {"field": "panel", "title": None},
        "columns": 2,
        "resolve": {"scale": {"x": "independent", "y": "independent"}},
        "spec": {
            "width": 320,
            "height": 200,
            "mark": {"type": "line", "point": True, "tooltip": True},
            "encoding": {
                "x": x,
                "y": y | {"scale": {"zero": False}, "axis": {"format": "%"}},
                "color": {"field": "rev", "title": "revision"},
                "strokeDash": {"field": "method", "legend": None},
                "shape": {"field": "method"},
            },
        },
    }
