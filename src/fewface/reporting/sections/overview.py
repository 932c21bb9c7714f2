"""Methods across the datasets that share a protocol."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Block, Section, Table, percent, slug, with_span
from fewface.reporting.plots.style import Plot, style
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text.wording import HELD_OUT, measure, photos


@section(order=30)
def overview(study: Study) -> Iterator[Section]:
    groups: dict[tuple[str, int], list[Case]] = defaultdict(list)
    for cases in study.by_protocol():
        if not any(case.cover for case in cases):
            for case in (case for case in cases if case.ranked):
                groups[case.protocol, case.gallery_size].append(case)
    blocks: list[Block] = []
    for (protocol, size), cases in groups.items():
        if len(cases) > 1:
            blocks += _across(study, cases, slug("overview", protocol, size), f"{protocol}, {photos(size)}")
    yield Section("Across datasets", blocks)


def _across(study: Study, cases: list[Case], name: str, title: str) -> Iterator[Block]:
    found = [{sweep.name: case.estimate(sweep.headline) for sweep in case.ranked} for case in cases]
    methods = list(dict.fromkeys(method for own in found for method in own))
    methods.sort(key=lambda method: -np.mean([own[method].value for own in found if method in own]))
    rows, points = [{"method": study.name(method)} for method in methods], []
    panels = [study.name(case.dataset) + f", {measure(case)}" * bool(case.rate) for case in cases]
    for panel, case, own in zip(panels, cases, found, strict=True):
        for row, method in zip(rows, methods, strict=True):
            if estimate := own.get(method):
                row[panel] = with_span(estimate)
                named = case.strangers_named(case.sweeps[method])
                row[f"{study.name(case.dataset)}, strangers named"] = percent(named)
                figures = zip(("accuracy (%)", "low", "high"), estimate, strict=True)
                points.append(
                    {"panel": panel, "series": row["method"]} | {k: f"{100 * v:.6g}" for k, v in figures}
                )

    def draw(axes: list[Axes]) -> None:
        for ax, own in zip(axes, found, strict=True):
            for method, estimate in own.items():
                (value, low, high), position, look = (
                    100 * np.array(estimate),
                    methods.index(method),
                    style(study, method),
                )
                ax.hlines(position, low, high, look["color"], linewidth=1.2)
                ax.plot(value, position, markersize=5, **look)
                ax.text(
                    1.02, position, f"{value:.1f}", va="center", size=7, transform=ax.get_yaxis_transform()
                )
            ax.set_yticks(range(len(methods)), [textwrap.fill(row["method"], 24) for row in rows])
            ax.set_ylim(len(methods) - 0.5, -0.5)

    caption = f"Accuracy (%) with its 95% interval: {title}. {HELD_OUT}"
    yield Table(name, caption, rows, title=title, best=tuple(panels))
    size = (2.1, 0.55 + 0.17 * len(methods))
    plot = Plot(f"Accuracy: {title}", panels, draw, x="accuracy (%)", size=size, squeezes=False)
    yield plot.figure(name, "", f"{caption} Each panel has its own range.", points)
