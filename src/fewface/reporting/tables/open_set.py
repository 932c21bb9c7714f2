"""The table and the plot of TPIR against FPIR, for protocols with strangers."""

from collections.abc import Iterator

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.identification.open_set import effective_calibration_size, strangers_needed
from fewface.reporting.document import Block, Figure, Table, format_interval, format_percent
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import method_style
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import file_stem
from fewface.reporting.text.wording import explain_stranger_shortage, photos_per_person, protocol_title

USUAL_RATES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5)  # The table's target FPIRs, if the protocol states none.
MIN_PLOTTED_RATE = 0.2  # The plot is left out unless the strangers support an FPIR at least this low.
DEFINITIONS = (
    "TPIR is the share of enrolled people's probes that are accepted and identified correctly, and FPIR is "
    "the share of strangers' probes that are accepted. Thresholds and hyperparameters are selected for each "
    "target FPIR by cross-validation over people."
)


def blocks(study: Study, cases: list[Case]) -> Iterator[Block]:
    """Yield the table and the plot of one dataset and protocol, at the rates that its strangers support."""
    cases = [case for case in cases if case.target_fpir]
    if not cases:
        return
    poorest = min(cases, key=lambda case: effective_calibration_size(case.probes))
    n_independent = effective_calibration_size(poorest.probes)
    rates = cases[0].stated_fpirs or USUAL_RATES
    unsupported = [rate for rate in rates if strangers_needed(rate) > n_independent]
    if unsupported:
        yield f"Some target FPIRs are left out. {explain_stranger_shortage(poorest, unsupported)}"
    yield _table(study, cases, [rate for rate in rates if rate not in unsupported])
    if any(map(_with_confidence, cases)) and n_independent >= strangers_needed(MIN_PLOTTED_RATE):
        yield _plot(study, cases, lowest_rate=1 / n_independent)


def _with_confidence(case: Case) -> list[Sweep]:
    """Return the methods that give a confidence score, and so can reject strangers."""
    return [sweep for sweep in case.ranking if sweep.has_confidence]


def _table(study: Study, cases: list[Case], rates: list[float]) -> Table:
    rows = []
    for case in cases:
        for rate in rates:
            for sweep in _with_confidence(case):
                at_rate = sweep.at_fpir(rate)
                tpir = case.estimate(at_rate.cross_validated_hits)
                rows.append(
                    {
                        "photos per person": case.gallery_size,
                        "target FPIR %": f"{100 * rate:g}",
                        "method": study.name(sweep.name),
                        "measured FPIR %": format_percent(case.measured_fpir(at_rate)),
                        "TPIR %": format_percent(tpir.value),
                        "95% interval": format_interval(tpir),
                    }
                )
    return Table(
        file_stem(cases, "open-set"),
        f"Open-set identification on {protocol_title(study, cases)}. {DEFINITIONS}",
        rows,
        title="TPIR at each target FPIR",
        bold_highest=("TPIR %",),
        group_by=("photos per person", "target FPIR %"),
    )


def _plot(study: Study, cases: list[Case], lowest_rate: float) -> Figure:
    lines = []
    for case in cases:
        panel = photos_per_person(case.gallery_size)
        for sweep in _with_confidence(case):
            curve = [
                (case.measured_fpir(at_rate), at_rate.cross_validated_hits[case.probes.mated].mean())
                for at_rate in map(sweep.at_fpir, np.geomspace(lowest_rate, 0.5, 8))
            ]
            fpir, tpir = 100 * np.array(curve).T
            shown = fpir > 0  # The axis is logarithmic.
            style = method_style(study, sweep.name)
            lines.append(Line(panel, study.name(sweep.name), fpir[shown], tpir[shown], style))
    return plot_lines(
        lines,
        Axis("measured FPIR (%)", "log"),
        Axis("TPIR (%)"),
        heading=f"Open-set identification on {protocol_title(study, cases)}",
        name=file_stem(cases, "open-set"),
        caption=f"TPIR against FPIR. {DEFINITIONS}",
    )
