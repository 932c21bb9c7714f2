"""Identification as the gallery grows."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.stats.by_person import Estimate
from fewface.reporting.document import Block, Section, Table, number, percent, with_span
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import style
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import name_of
from fewface.reporting.text import wording


def rank_1(case: Case, sweep: Sweep) -> Estimate:
    return case.estimate(sweep.closed.headline)


def misses(case: Case, sweep: Sweep) -> Estimate | None:
    hits = case.accuracy(sweep) if case.rate else None
    return hits and Estimate(1 - hits.value, 1 - hits.high, 1 - hits.low)


@section(order=38)
def growth(study: Study) -> Iterator[Section]:
    for cases in study.by_crowd():
        where, rate = f"{study.name(cases[0].dataset)}, {cases[0].protocol}", wording.rate(cases[0].rate or 0)
        missed = f"missed at {rate} FPR"
        n_people = len(np.unique(cases[0].probes.person[cases[0].probes.known]))
        lead = (
            f"Every size of gallery has the same probes, of {n_people:,} "
            "people. Small galleries take those people in turns, and large ones are filled with distractors, "
            "who are enrolled and never probed. Rank-1 is the share of probes whose best match is right."
        ) + (
            f" A probe is missed if its best match is wrong, or is under the threshold that lets {rate} of "
            "strangers in (the false-positive rate, FPR)."
        ) * bool(cases[0].rate)
        rows = [
            {"photos a person": case.gallery_size, "synthetic occluder": wording.cover(case)}
            | {"people enrolled": case.crowd, "method": study.name(sweep.name)}
            | {"rank-1 %": with_span(rank_1(case, sweep)), f"{missed} %": with_span(misses(case, sweep))}
            | {"strangers named %": percent(case.strangers_named(sweep))}
            | {"ms a probe": "≈" * (not case.timed) + number(wording.milliseconds(sweep), 2)}
            for case in cases
            for sweep in case.ranking
        ]
        table = Table(
            name_of(cases, "growth"),
            f"Identification on {where} as the gallery grows. In brackets, 95% intervals. {wording.HELD_OUT}",
            rows,
            title="Every size of gallery",
            folded=True,
            best=("rank-1 %",),
            least=(f"{missed} %",),
            within=("photos a person", "synthetic occluder", "people enrolled"),
        )
        blocks: list[Block] = [lead]
        for name, label, figure in (("rank-1", "rank-1", rank_1), ("misses", missed, misses)):
            if lines := list(_lines(study, cases, figure)):
                title = f"{label[0].upper()}{label[1:]} against gallery size"
                axes = Axis("people in the gallery", "log"), Axis(f"{label} (%)")
                caption = f"{title}. Bars are 95% intervals. {wording.HELD_OUT}"
                blocks.append(
                    plot_lines(
                        lines, *axes, f"{title} on {where}", name_of(cases, "growth", name), title, caption
                    )
                )
        yield Section(f"As the gallery grows: {where}", [*blocks, table], _finding(study, cases, where))


def _lines(
    study: Study, cases: list[Case], figure: Callable[[Case, Sweep], Estimate | None]
) -> Iterator[Line]:
    curves = defaultdict(list)
    for case in cases:
        panel = ", ".join(filter(None, [wording.photos(case.gallery_size), wording.cover(case)]))
        for sweep in case.ranking:
            if own := figure(case, sweep):
                curves[panel, sweep.name].append([case.crowd, *(100 * np.array(own))])
    for (panel, method), curve in curves.items():
        people, value, low, high = np.array(curve).T
        yield Line(panel, study.name(method), people, value, style(study, method), (low, high))


def _finding(study: Study, cases: list[Case], where: str) -> str:
    small, *_, large = [
        c for c in cases if (c.gallery_size, c.cover) == (cases[0].gallery_size, cases[0].cover)
    ] * 2
    changes = [
        f"from {percent(rank_1(small, small.sweeps[sweep.name]).value)}% "
        f"to {percent(rank_1(large, sweep).value)}% for {study.name(sweep.name)}"
        for sweep in large.ranking
        if sweep.name in small.sweeps
    ]
    growing = f"On {where}, as the gallery grows from {small.crowd:,} to {large.crowd:,} people"
    return f"{growing}, rank-1 accuracy goes {wording.listed(changes[:4])}." if changes else ""
