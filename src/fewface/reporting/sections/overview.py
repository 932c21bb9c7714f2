"""The section that compares the methods across the datasets that share a protocol."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from fewface.evaluation.identification.case import Case
from fewface.evaluation.stats.by_person import Estimate
from fewface.reporting.document import Block, Figure, Section, Table, format_estimate, format_percent, slug
from fewface.reporting.plots.style import Plot, method_style
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text.wording import CROSS_VALIDATED, measure_name, photos_per_person


@section(order=30)
def overview(study: Study) -> Iterator[Section]:
    """Yield a table and a plot for each unoccluded protocol and gallery size that has several datasets."""
    groups: dict[tuple[str, int], list[Case]] = defaultdict(list)
    for cases in study.by_protocol():
        if any(case.occlusion for case in cases):
            continue
        for case in cases:
            if case.ranked:
                groups[case.protocol, case.gallery_size].append(case)
    blocks: list[Block] = []
    for (protocol, size), cases in groups.items():
        if len(cases) > 1:
            title = f"Protocol {protocol}, {photos_per_person(size)}"
            comparison = _AcrossDatasets(study, cases, slug("overview", protocol, size), title)
            blocks += [comparison.table(), comparison.figure()]
    yield Section("Across datasets", blocks)


class _AcrossDatasets:
    """The accuracy of each method on some cases, which differ only in their dataset."""

    def __init__(self, study: Study, cases: list[Case], name: str, title: str) -> None:
        self._study, self._cases, self._name, self._title = study, cases, name, title
        self._caption = f"{title}: accuracy (%) with its 95% interval. {CROSS_VALIDATED}"
        self._labels = [self._label(case) for case in cases]
        # For each case, the estimate of each of its methods.
        self._estimates: list[dict[str, Estimate]] = [
            {sweep.name: case.estimate(sweep.cross_validated_hits) for sweep in case.ranked} for case in cases
        ]
        methods = dict.fromkeys(method for estimates in self._estimates for method in estimates)
        self._methods = sorted(methods, key=lambda method: -self._mean_accuracy(method))

    def _label(self, case: Case) -> str:
        dataset = self._study.name(case.dataset)
        return f"{dataset}, {measure_name(case)}" if case.target_fpir else dataset

    def _mean_accuracy(self, method: str) -> float:
        return float(
            np.mean([estimates[method].value for estimates in self._estimates if method in estimates])
        )

    def table(self) -> Table:
        """Return a table with a row for each method and a column for each dataset."""
        rows = []
        for method in self._methods:
            row = {"method": self._study.name(method)}
            for label, case, estimates in zip(self._labels, self._cases, self._estimates, strict=True):
                if method in estimates:
                    row[label] = format_estimate(estimates[method])
                    fpir = case.measured_fpir(case.sweeps[method])
                    row[f"{self._study.name(case.dataset)}, measured FPIR"] = format_percent(fpir)
            rows.append(row)
        return Table(self._name, self._caption, rows, title=self._title, bold_highest=tuple(self._labels))

    def figure(self) -> Figure:
        """Return a plot with a panel for each dataset, and in it a dot and an interval for each method."""
        plotted = []
        for label, estimates in zip(self._labels, self._estimates, strict=True):
            for method in self._methods:
                if method in estimates:
                    value, low, high = (f"{100 * share:.6g}" for share in estimates[method])
                    series = self._study.name(method)
                    plotted.append(
                        {"panel": label, "series": series, "accuracy (%)": value, "low": low, "high": high}
                    )
        size = (2.1, 0.55 + 0.17 * len(self._methods))
        plot = Plot(self._title, self._labels, self._draw, x="accuracy (%)", size=size, may_shrink=False)
        return plot.figure(self._name, "", f"{self._caption} Each panel has its own range.", plotted)

    def _draw(self, axes: list[Axes]) -> None:
        names = [textwrap.fill(self._study.name(method), 24) for method in self._methods]
        for ax, estimates in zip(axes, self._estimates, strict=True):
            for method, estimate in estimates.items():
                value, low, high = 100 * np.array(estimate)
                y = self._methods.index(method)
                style = method_style(self._study, method)
                ax.hlines(y, low, high, style["color"], linewidth=1.2)
                ax.plot(value, y, markersize=5, **style)
                ax.text(1.02, y, f"{value:.1f}", va="center", size=7, transform=ax.get_yaxis_transform())
            ax.set_yticks(range(len(names)), names)
            ax.set_ylim(len(names) - 0.5, -0.5)
