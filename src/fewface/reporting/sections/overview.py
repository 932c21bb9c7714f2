"""Methods across the datasets that share a protocol."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fewface.evaluation.case import Case
from fewface.reporting.canvas import finish, panels
from fewface.reporting.document import Block, Section, Table, percent, slug, span
from fewface.reporting.parts import section
from fewface.reporting.study import Study
from fewface.reporting.wording import HELD_OUT, measure, photos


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
            blocks += _across(cases, slug("overview", protocol, size), f"{protocol}, {photos(size)}")
    yield Section("Across datasets", blocks)


def _across(cases: list[Case], name: str, title: str) -> Iterator[Block]:
    found = [{sweep.name: case.estimate(sweep.headline) for sweep in case.ranked} for case in cases]
    methods = list(dict.fromkeys(method for own in found for method in own))
    methods.sort(key=lambda method: -np.mean([own[method].value for own in found if method in own]))
    rows = [{"method": method} for method in methods]
    axes = panels(len(cases), f"Accuracy (%): {title}", size=(2.6, 0.8 + 0.26 * len(methods)), sharey=True)
    for ax, case, own in zip(axes, cases, found, strict=True):
        heading = [case.dataset, measure(case)] if case.rate else [case.dataset]
        for position, (row, method) in enumerate(zip(rows, methods, strict=True)):
            if estimate := own.get(method):
                row[", ".join(heading)] = f"{percent(estimate.value)} ({span(estimate)})"
                row[f"{case.dataset}, strangers named"] = percent(case.strangers_named(case.sweeps[method]))
                ax.barh(position, 100 * estimate.value, 0.7, color="#9ec5e8")
                ax.hlines(position, 100 * estimate.low, 100 * estimate.high, "0.2", linewidth=1)
                ax.text(103, position, percent(estimate.value), va="center")
        ax.set_yticks(range(len(methods)), methods)
        ax.set(title="\n".join(heading), xticks=range(0, 101, 25))
        ax.set(xlim=(0, 120), ylim=(len(methods) - 0.5, -0.5))
        ax.grid(False, axis="y")
    caption = f"Accuracy (%) with its 95% interval: {title}. {HELD_OUT}"
    yield Table(name, caption, rows)
    yield finish(axes, name, caption)
