"""The section on identification as more people are enrolled."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.stats.by_person import Estimate
from fewface.reporting.document import Figure, Section, Table, format_estimate, format_percent, format_time
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import method_style
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import CASE_COLUMNS, case_cells, file_stem
from fewface.reporting.text import wording

MAX_DESCRIBED_METHODS = 4  # The finding gives the figures of at most this many, so that it stays short.


@section(order=38)
def growth(study: Study) -> Iterator[Section]:
    """Yield a section for each dataset and protocol that tries several numbers of enrolled people."""
    for cases in study.growing_galleries():
        title = wording.dataset_and_protocol(study, cases[0])
        yield Section(
            f"As more people are enrolled: {title}",
            [_introduction(cases[0]), *_plots(study, cases, title), _table(study, cases, title)],
            _finding(study, cases, title),
        )


def _rank_1(case: Case, sweep: Sweep) -> Estimate:
    return case.estimate(sweep.closed_set.cross_validated_hits)


def _miss_rate(case: Case, sweep: Sweep) -> Estimate | None:
    """Return 1 - TPIR at the case's target FPIR, or None if there is no such TPIR."""
    tpir = case.accuracy(sweep) if case.target_fpir else None
    return Estimate(1 - tpir.value, 1 - tpir.high, 1 - tpir.low) if tpir else None


def _introduction(case: Case) -> str:
    n_people = len(np.unique(case.probes.person[case.probes.mated]))
    text = (
        f"The same probes, of {n_people:,} people, are used for every number of enrolled people. Small "
        "galleries enroll those people a few at a time. Large ones are filled with distractors, who are "
        "enrolled but have no probes. Rank-1 accuracy is the share of probes whose best match is the right "
        "person."
    )
    if case.target_fpir:
        text += (
            " The miss rate is 100% minus the TPIR. A probe is missed if its best match is wrong, or is "
            f"below the threshold that accepts {wording.format_rate(case.target_fpir)} of strangers' probes "
            "(the FPIR)."
        )
    return text


def _table(study: Study, cases: list[Case], title: str) -> Table:
    miss_heading = f"miss rate % at {wording.format_rate(cases[0].target_fpir or 0)} FPIR"
    rows = [
        {
            **case_cells(case),
            "people enrolled": case.gallery_people,
            "method": study.name(sweep.name),
            "rank-1 %": format_estimate(_rank_1(case, sweep)),
            miss_heading: format_estimate(_miss_rate(case, sweep)),
            "measured FPIR %": format_percent(case.measured_fpir(sweep)),
            "ms per probe": format_time(wording.selected_ms(sweep), case.timed),
        }
        for case in cases
        for sweep in case.ranking
    ]
    caption = f"Identification on {title} as more people are enrolled. {wording.INTERVALS}"
    if not cases[0].timed:
        caption += f" {wording.ROUGH_TIMES}"
    return Table(
        file_stem(cases, "growth"),
        f"{caption} {wording.CROSS_VALIDATED}",
        rows,
        title="Results at each number of people enrolled",
        collapsed=True,
        bold_highest=("rank-1 %",),
        bold_lowest=(miss_heading,),
        group_by=(*CASE_COLUMNS, "people enrolled"),
    )


def _plots(study: Study, cases: list[Case], title: str) -> Iterator[Figure]:
    """Yield the plot of rank-1 accuracy and, with enough strangers, that of the miss rate."""
    miss_label = f"miss rate at {wording.format_rate(cases[0].target_fpir or 0)} FPIR"
    for suffix, label, measure in (
        ("rank-1", "rank-1 accuracy", _rank_1),
        ("misses", miss_label, _miss_rate),
    ):
        lines = list(_lines(study, cases, measure))
        if not lines:
            continue
        subject = f"{label[0].upper()}{label[1:]} against people enrolled"
        yield plot_lines(
            lines,
            Axis("people enrolled", "log"),
            Axis(f"{label} (%)"),
            heading=f"{subject} on {title}",
            name=file_stem(cases, "growth", suffix),
            title=subject,
            caption=f"{subject}. Bars are 95% intervals. {wording.CROSS_VALIDATED}",
        )


def _lines(
    study: Study, cases: list[Case], measure: Callable[[Case, Sweep], Estimate | None]
) -> Iterator[Line]:
    """Yield a line for each method, in a panel for each gallery size and occlusion."""
    curves = defaultdict(list)
    for case in cases:
        panel = wording.photos_per_person(case.gallery_size)
        if case.occlusion:
            panel += f", {wording.occlusion_label(case)}"
        for sweep in case.ranking:
            if estimate := measure(case, sweep):
                curves[panel, sweep.name].append([case.gallery_people, *(100 * np.array(estimate))])
    for (panel, method), curve in curves.items():
        people, value, low, high = np.array(curve).T
        yield Line(panel, study.name(method), people, value, method_style(study, method), (low, high))


def _finding(study: Study, cases: list[Case], title: str) -> str:
    """Say how rank-1 accuracy changes from the fewest people to the most, in the first case's conditions."""
    smallest = cases[0]
    comparable = [
        c for c in cases if (c.gallery_size, c.occlusion) == (smallest.gallery_size, smallest.occlusion)
    ]
    largest = comparable[-1]
    changes = [
        f"from {format_percent(_rank_1(smallest, smallest.sweeps[sweep.name]).value)}% "
        f"to {format_percent(_rank_1(largest, sweep).value)}% for {study.name(sweep.name)}"
        for sweep in largest.ranking
        if sweep.name in smallest.sweeps
    ]
    if not changes:
        return ""
    return (
        f"On {title}, as the gallery grows from {smallest.gallery_people:,} "
        f"to {largest.gallery_people:,} people, rank-1 "
        f"accuracy goes {wording.join_with_and(changes[:MAX_DESCRIBED_METHODS])}."
    )
