"""Plots of identification accuracy. Each takes the cases of one dataset under one protocol."""

from collections.abc import Iterator

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Figure, format_number
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import method_style
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import file_stem, occlusion_curves
from fewface.reporting.text.wording import (
    CROSS_VALIDATED,
    TIME_PER_PROBE,
    measure_name,
    photos_per_person,
    protocol_title,
    selected_ms,
)

MAX_RANK = 20  # A CMC curve ends at this rank.
DOT_STYLE = {"linestyle": "", "markersize": 5.5, "markeredgewidth": 1.2}


def cmc(study: Study, cases: list[Case]) -> Iterator[Figure]:
    """Yield the plot of CMC curves, if any method scores every person."""
    n_ranks = min(MAX_RANK, len(np.unique(cases[0].probes.person)))
    ranks = np.arange(1, n_ranks + 1)
    lines = []
    for case in cases:
        panel = photos_per_person(case.gallery_size)
        for sweep in case.ranking:
            curve = sweep.cmc(n_ranks)
            if curve is not None:
                style = method_style(study, sweep.name) | {"markevery": 3}
                lines.append(Line(panel, study.name(sweep.name), ranks, 100 * curve, style))
    if lines:
        yield plot_lines(
            lines,
            Axis("rank k", "integer"),
            Axis("rank-k accuracy (%)"),
            heading=f"Cumulative match characteristic on {protocol_title(study, cases)}",
            name=file_stem(cases, "cmc"),
            title="Cumulative match characteristic (CMC)",
            caption=(
                "The share of probes whose person is among the k best matches, when no probe is rejected. "
                f"Only the methods that score every person are shown. {CROSS_VALIDATED}"
            ),
        )


def accuracy_against_time(study: Study, cases: list[Case]) -> Iterator[Figure]:
    """Yield a plot with a dot for each method, if the protocol is timed and ranks several methods."""
    if not (cases[0].timed and all(case.ranked for case in cases) and len(cases[0].ranked) > 1):
        return
    dots = []
    for case in cases:
        panel = photos_per_person(case.gallery_size)
        for sweep in case.ranked:
            value, low, high = 100 * np.array(case.estimate(sweep.cross_validated_hits))
            style = method_style(study, sweep.name) | DOT_STYLE
            dots.append(
                Line(panel, study.name(sweep.name), [selected_ms(sweep)], [value], style, (low, high))
            )
    caption = f"Bars are 95% intervals. {TIME_PER_PROBE}"
    detection_ms = max(sweep.ms_face_finding.max() for case in cases for sweep in case.ranked)
    if detection_ms:
        caption += f" Finding the face takes up to {format_number(detection_ms)} ms."
    yield plot_lines(
        dots,
        Axis("ms per probe, features and method", "log"),
        Axis(f"{measure_name(cases[0])} (%)"),
        heading=f"Accuracy and speed on {protocol_title(study, cases)}",
        name=file_stem(cases, "speed"),
        title="Accuracy against time",
        caption=f"{caption} {CROSS_VALIDATED}",
    )


def occlusion(study: Study, cases: list[Case]) -> Iterator[Figure]:
    """Yield the plot of accuracy against the occluded fraction, if the protocol has occlusion."""
    lines = [
        Line(
            f"{occluder}, {photos_per_person(size)}",
            study.name(method),
            100 * np.array(list(curve)),
            100 * np.array(list(curve.values())),
            method_style(study, method),
        )
        for (size, occluder, method), curve in occlusion_curves(cases).items()
    ]
    if lines:
        yield plot_lines(
            lines,
            Axis("occluded share of the probe (%)"),
            Axis(f"{measure_name(cases[0])} (%)"),
            heading=f"Synthetic occlusion on {protocol_title(study, cases)}",
            name=file_stem(cases, "occlusion"),
            caption=f"Only the probes are occluded, not the gallery photos. {CROSS_VALIDATED}",
        )
