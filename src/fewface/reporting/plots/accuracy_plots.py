"""Plots of accuracy for one dataset under one protocol."""

from collections.abc import Iterator

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Figure, number
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import style
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import TIMES, name_of, occlusion_curves
from fewface.reporting.text.wording import HELD_OUT, measure, milliseconds, photos, title_of

MAX_RANK = 20


def cmc(study: Study, cases: list[Case]) -> Iterator[Figure]:
    n_ranks = min(MAX_RANK, len(np.unique(cases[0].probes.person)))
    lines = [
        Line(
            photos(case.gallery_size),
            study.name(sweep.name),
            np.arange(1, n_ranks + 1),
            100 * curve,
            style(study, sweep.name) | {"markevery": 3},
        )
        for case in cases
        for sweep in case.ranking
        if (curve := sweep.cmc(n_ranks)) is not None
    ]
    if lines:
        caption = (
            "Cumulative match (CMC): how often the right person is among the first answers, when nobody is "
            f"turned away, for the methods that score every person. {HELD_OUT}"
        )
        axes = Axis("rank", "whole"), Axis("identified within rank (%)")
        heading = f"Cumulative match on {title_of(study, cases)}"
        yield plot_lines(lines, *axes, heading, name_of(cases, "cmc"), "Among the first answers", caption)


def accuracy_against_time(study: Study, cases: list[Case]) -> Iterator[Figure]:
    if cases[0].timed and all(case.ranked for case in cases) and len(cases[0].ranked) > 1:
        lines = []
        for case in cases:
            for sweep in case.ranked:
                value, low, high = 100 * np.array(case.estimate(sweep.headline))
                look = style(study, sweep.name) | {"linestyle": "", "markersize": 5.5, "markeredgewidth": 1.2}
                point = [milliseconds(sweep)], [value]
                lines.append(
                    Line(photos(case.gallery_size), study.name(sweep.name), *point, look, (low, high))
                )
        finding = max(sweep.ms_face_finding.max() for case in cases for sweep in case.ranked)
        beside = f" That takes up to {number(finding)} ms." if finding else ""
        caption = f"Bars are 95% intervals. {TIMES}{beside} {HELD_OUT}"
        axes = Axis("ms a probe, features and method", "log"), Axis(f"{measure(cases[0])} (%)")
        heading = f"Accuracy and speed on {title_of(study, cases)}"
        yield plot_lines(lines, *axes, heading, name_of(cases, "speed"), "Accuracy against time", caption)


def occlusion(study: Study, cases: list[Case]) -> Iterator[Figure]:
    lines = [
        Line(
            f"{kind}, {photos(size)}",
            study.name(name),
            100 * np.array([*curve]),
            100 * np.array([*curve.values()]),
            style(study, name),
        )
        for (size, kind, name), curve in occlusion_curves(cases).items()
    ]
    if lines:
        axes = Axis("probe covered (%)"), Axis(f"{measure(cases[0])} (%)")
        heading = f"Synthetic occlusion on {title_of(study, cases)}"
        caption = f"Only the probes are covered: the gallery is clean. {HELD_OUT}"
        yield plot_lines(lines, *axes, heading, name_of(cases, "occlusion"), "", caption)
