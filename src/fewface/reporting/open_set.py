"""Identification at several false-positive rates, when some probes are strangers."""

from collections.abc import Iterator

import numpy as np

from fewface.evaluation.case import Case
from fewface.evaluation.open_set import evidence, strangers_needed
from fewface.reporting.canvas import finish, log_scale, panels, styles
from fewface.reporting.document import Block, Table, percent, span
from fewface.reporting.tables import name_of
from fewface.reporting.wording import photos, shortage, title_of

USUAL_RATES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5)
CAPTION = "Thresholds and settings are chosen for each rate, on other people than those scored."


def blocks(cases: list[Case]) -> Iterator[Block]:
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
        for sweep, rate in ((s.at(rate), rate) for s in sweeps for rate in rates if rate not in refused):
            named = case.estimate(sweep.headline)
            rows.append(
                {
                    "photos a person": case.gallery_size,
                    "method": sweep.name,
                    "false positives aimed at %": f"{100 * rate:g}",
                    "measured %": percent(case.strangers_named(sweep)),
                    "identified %": percent(named.value),
                    "95% interval": span(named),
                }
            )
    caption = f"Known people named rightly, and strangers named at all. {CAPTION}"
    yield Table(name_of(cases, "open-set"), caption, rows)
    if any(able) and available >= strangers_needed(0.2):
        style = styles([sweep.name for case in cases for sweep in case.ranking])
        axes = panels(len(cases), f"Open set on {title_of(cases)}", sharey=True)
        for ax, case, sweeps in zip(axes, cases, able, strict=True):
            for sweep in sweeps:
                along = map(sweep.at, np.geomspace(1 / available, 0.5, 8))
                curve = [(case.strangers_named(s), s.headline[case.probes.known].mean()) for s in along]
                false, right = 100 * np.array(curve).T
                ax.plot(false[false > 0], right[false > 0], label=sweep.name, **style[sweep.name])
            ax.set(xlabel="false-positive rate (%)", ylabel="identification rate (%)")
            ax.set(title=photos(case.gallery_size), xlim=(25 / available, 100))
            log_scale(ax, "x")
        yield finish(axes, name_of(cases, "open-set"), CAPTION)
