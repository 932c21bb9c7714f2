"""The plots of one case of verification: ROC and DET curves, and histograms of the scores."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.metrics import VerificationMetrics
from fewface.evaluation.verification.roc import Roc
from fewface.reporting.document import Figure
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import method_style
from fewface.reporting.study import Study
from fewface.reporting.tables.verification_tables import pair_file_stem
from fewface.reporting.text.wording import case_title

N_CURVE_POINTS = 120  # A curve is sampled at this many log-spaced rates, which keeps its files small.
N_HISTOGRAM_BINS = 40
_HISTOGRAM_STYLES = {"impostor pairs": {"color": "C3", "linestyle": "--"}, "genuine pairs": {"color": "C0"}}


def figures(study: Study, case: PairCase) -> Iterator[Figure]:
    """Yield the ROC plot, the DET plot and the histograms, leaving out any that would be empty."""
    roc_lines, det_lines = [], []
    histograms: list[Line] = []
    for sweep in case.ranking:
        scored = sweep.cross_validated_metrics
        if scored.roc is None:
            continue
        name = study.name(sweep.name)
        style = method_style(study, sweep.name) | {"markevery": 0.15}
        fmr, tar = _sample_roc(scored.roc, 1 / scored.impostor.sum())
        roc_lines.append(Line("", name, fmr, tar, style))
        on_det_axes = (tar < 100) & (fmr < 100)
        if on_det_axes.any():
            det_lines.append(Line("", name, fmr[on_det_axes], 100 - tar[on_det_axes], style))
        histograms += _histograms(name, scored)
    title = case_title(study, case)
    if roc_lines:
        yield plot_lines(
            roc_lines,
            Axis("false-accept rate (%)", "log"),
            Axis("true-accept rate (%)"),
            heading=f"ROC on {title}",
            name=pair_file_stem(case, "roc"),
            title="ROC curves",
            caption=(
                "The receiver operating characteristic (ROC): the share of genuine pairs accepted against "
                "the share of impostor pairs accepted, as the threshold falls. Higher is better."
            ),
        )
    if det_lines:
        yield plot_lines(
            det_lines,
            Axis("false-match rate (%)", "normal"),
            Axis("false-non-match rate (%)", "normal"),
            heading=f"DET on {title}",
            name=pair_file_stem(case, "det"),
            title="DET curves",
            caption=(
                "The detection error trade-off (DET): the share of genuine pairs rejected against the share "
                "of impostor pairs accepted, on normal-deviate axes. Lower is better. A curve ends where no "
                "genuine pair is rejected."
            ),
        )
    if histograms:
        yield plot_lines(
            histograms,
            Axis("score"),
            Axis("share of pairs (%)"),
            heading=f"Scores on {title}",
            name=pair_file_stem(case, "scores"),
            title="Score histograms",
            caption=(
                "The scores of genuine and of impostor pairs. Each histogram sums to 100%, and its outermost "
                "bins include all scores beyond them. A higher score means more alike."
            ),
        )


def _sample_roc(roc: Roc, lowest_fmr: float) -> NDArray[np.float64]:
    """Return the FMR and the TAR (%) as two rows, at thresholds from that of `lowest_fmr` to that of 100%."""
    rates = np.r_[np.geomspace(lowest_fmr, 1, N_CURVE_POINTS), np.linspace(0, 1, N_CURVE_POINTS // 4)[1:]]
    shown = np.unique([roc.index_at_fmr(rate) for rate in rates])
    return 100 * np.array([np.maximum(roc.fmr[shown], lowest_fmr), roc.tar[shown]])


def _histograms(panel: str, scored: VerificationMetrics) -> Iterator[Line]:
    """Yield the histograms of a method's impostor and genuine scores, on the same bins."""
    has_score = ~np.isnan(scored.scores)
    scores_by_kind = [scored.scores[mask & has_score] for mask in (scored.impostor, scored.pairs.genuine)]
    ends = np.array([np.quantile(scores, [0.001, 0.999]) for scores in scores_by_kind if len(scores)])
    low, high = ends.min(), ends.max()
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high), 1) / 2  # Equal scores still need bins.
    edges = np.linspace(low - margin, high + margin, N_HISTOGRAM_BINS + 1)
    for (label, style), scores in zip(_HISTOGRAM_STYLES.items(), scores_by_kind, strict=True):
        shares = 100 * np.histogram(scores.clip(edges[0], edges[-1]), edges)[0] / max(len(scores), 1)
        yield Line(panel, label, (edges[1:] + edges[:-1]) / 2, shares, style | {"drawstyle": "steps-mid"})
