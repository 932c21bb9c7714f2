"""ROC and DET curves, and histograms of scores."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.metrics import Scored
from fewface.evaluation.verification.roc import Roc
from fewface.reporting.document import Figure
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import style
from fewface.reporting.study import Study
from fewface.reporting.tables.verification_tables import name_of
from fewface.reporting.text.wording import where

N_POINTS, N_BINS = 120, 40
_KINDS = {"impostor pairs": {"color": "C3", "linestyle": "--"}, "genuine pairs": {"color": "C0"}}


def figures(study: Study, case: PairCase) -> Iterator[Figure]:
    roc_lines, det_lines = [], []
    histograms: list[Line] = []
    for sweep in case.ranking:
        if (roc := sweep.headline.roc) is None:
            continue
        name, look = study.name(sweep.name), style(study, sweep.name) | {"markevery": 0.15}
        fmr, tar = _thinned(roc, 1 / sweep.headline.impostor.sum())
        roc_lines.append(Line("", name, fmr, tar, look))
        if (errs := (tar < 100) & (fmr < 100)).any():
            det_lines.append(Line("", name, fmr[errs], 100 - tar[errs], look))
        histograms += _histograms(name, sweep.headline)
    title = where(study, case)
    if roc_lines:
        axes = Axis("false-accept rate (%)", "log"), Axis("true-accept rate (%)")
        caption = "ROC: genuine against impostor pairs accepted, as the threshold falls. Higher is better."
        yield plot_lines(roc_lines, *axes, f"ROC on {title}", name_of(case, "roc"), "ROC curves", caption)
    if det_lines:
        axes = Axis("false-match rate (%)", "normal"), Axis("false-non-match rate (%)", "normal")
        caption = (
            "DET: the two errors against each other, on normal-deviate axes. Lower is better. A curve ends "
            "where no genuine pair is refused."
        )
        yield plot_lines(det_lines, *axes, f"DET on {title}", name_of(case, "det"), "DET curves", caption)
    if histograms:
        axes = Axis("score"), Axis("share of the kind's pairs (%)")
        caption = (
            "The scores of each kind of pair. Higher is more alike, and the outer bars hold all beyond them."
        )
        yield plot_lines(histograms, *axes, f"Scores on {title}", name_of(case, "scores"), "Scores", caption)


def _thinned(roc: Roc, least: float) -> NDArray[np.float64]:
    """The rates (%) at some thresholds, from that of one false accept to that of all."""
    rates = np.r_[np.geomspace(least, 1, N_POINTS), np.linspace(0, 1, N_POINTS // 4)[1:]]
    shown = np.unique([roc.at(rate) for rate in rates])
    return 100 * np.array([np.maximum(roc.fmr[shown], least), roc.tar[shown]])


def _histograms(panel: str, scored: Scored) -> Iterator[Line]:
    kinds = [
        scored.scores[among & ~np.isnan(scored.scores)] for among in (scored.impostor, scored.trials.genuine)
    ]
    ends = np.array([np.quantile(own, [0.001, 0.999]) for own in kinds if len(own)])
    low, high = ends.min(), ends.max()
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high), 1) / 2
    edges = np.linspace(low - margin, high + margin, N_BINS + 1)
    for (label, look), own in zip(_KINDS.items(), kinds, strict=True):
        shares = 100 * np.histogram(own.clip(edges[0], edges[-1]), edges)[0] / max(len(own), 1)
        yield Line(panel, label, (edges[1:] + edges[:-1]) / 2, shares, look | {"drawstyle": "steps-mid"})
