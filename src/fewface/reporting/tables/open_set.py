"""Identification at several false-positive rates, when some probes are strangers."""

from collections.abc import Iterator

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.evaluation.identification.open_set import evidence, strangers_needed
from fewface.reporting.document import Block, Table, percent, span
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import style
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import name_of
from fewface.reporting.text.wording import photos, shortage, title_of

USUAL_RATES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5)
CAPTION = "Thresholds and settings are chosen for each rate, on other people than those scored."


def blocks(study: Study, cases: list[Case]) -> Iterator[Block]:
    """Identification rate against false-positive rate, at the rates that the strangers can support."""
    cases = [case for case in cases if case.rate]
    if not cases:
        return
    poorest = min(cases, key=lambda case: evidence(case.probes))
    available = evidence(poorest.probes)
    rates = cases[0].rates or USUAL_RATES
    if refused := [rate for rate in rates if strangers_needed(rate) > available]:
        yield f"Some rates are left out. {shortage(poorest, refused)}"
    able = [[sweep for sweep in case.ranking if sweep.has_confidence] for case in cases]
    rows = []
    for case, sweeps in zip(cases, able, strict=True):
        for sweep, rate in ((s.at(rate), rate) for rate in rates for s in sweeps if rate not in refused):
            named = case.estimate(sweep.headline)
            rows.append(
                {
                    "photos a person": case.gallery_size,
                    "false positives aimed at %": f"{100 * rate:g}",
                    "method": study.name(sweep.name),
                    "measured %": percent(case.strangers_named(sweep)),
                    "identified %": percent(named.value),
                    "95% interval": span(named),
                }
            )
    name, where = name_of(cases, "open-set"), title_of(study, cases)
    yield Table(
        name,
        f"Known people named rightly (identified), and strangers named at all (measured), on {where}. "
        f"{CAPTION}",
        rows,
        title="At other false-positive rates",
        best=("identified %",),
        within=("photos a person", "false positives aimed at %"),
    )
    if any(able) and available >= strangers_needed(0.2):
        lines = []
        for case, sweeps in zip(cases, able, strict=True):
            for sweep in sweeps:
                along = map(sweep.at, np.geomspace(1 / available, 0.5, 8))
                curve = [(case.strangers_named(s), s.headline[case.probes.known].mean()) for s in along]
                false, right = 100 * np.array(curve).T
                shown = false[false > 0], right[false > 0]
                lines.append(
                    Line(photos(case.gallery_size), study.name(sweep.name), *shown, style(study, sweep.name))
                )
        axes = Axis("false-positive rate (%)", "log"), Axis("identification rate (%)")
        caption = f"Known people named rightly, against strangers named at all. {CAPTION}"
        yield plot_lines(lines, *axes, f"Open set on {where}", name, "", caption)
