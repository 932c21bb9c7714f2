"""The report section on the D-ML-ANN paper, by Aghazadeh and Amirmazlaghani: its plots and its claims.

A `SearchCurve` is a search's results over its iteration limits, at one K and one threshold ρ₀.
A *cost* is one of a curve's measures: "limit", "distances" or "ms".
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import Block, Section, Table, format_number, format_percent
from fewface.reporting.plots.search_curves import (
    SearchCurve,
    brute_force_sweep,
    list_search_curves,
    plot_search_curves,
)
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text.wording import builtin_estimator
from fewface.studies.claims import (
    ClaimEvidence,
    claims_table,
    finding_from_test,
    sign_of_reduction,
    summarize_verdicts,
)
from fewface.text import format_count

PAPER = (
    "Aghazadeh and Amirmazlaghani, “A Distributed Approximate Nearest Neighbor Method for Real-Time Face "
    "Recognition”"
)
MARGIN = 0.5  # A search matches brute force if its accuracy is at most this many percentage points lower.
# Each plot's measures on the x and y axes, and its caption.
FIGURES = (
    (
        "limit",
        "distances",
        "Distances computed against the iteration limit, as in the paper's Figures 4 and 5.",
    ),
    ("limit", "accuracy", "Accuracy against the iteration limit, as in Figure 6."),
    ("accuracy", "distances", "The fewest distances for a given accuracy, as in Figures 7 and 10."),
    ("limit", "ms", "Search time on one thread against the iteration limit, as in Figures 8 and 9."),
    ("accuracy", "ms", "The least time of the search alone for a given accuracy, as in Figure 11."),
)


def _is_dmlann(curve: SearchCurve) -> bool:
    """Return whether a curve is D-ML-ANN's. With a random start, the same estimator is plain ML-ANN."""
    return builtin_estimator(curve.sweep) == "DMLANNClassifier" and curve.params.get("start") != "random"


def dmlann_curves(case: Case) -> list[SearchCurve]:
    """Return the curves of a case that are D-ML-ANN's."""
    return list(filter(_is_dmlann, list_search_curves(case)))


def _one_cluster_curves(case: Case) -> list[SearchCurve]:
    return [curve for curve in dmlann_curves(case) if curve.params.get("n_clusters") == 1]


def _curves_with_baselines(case: Case) -> dict[Any, list[tuple[SearchCurve, SearchCurve]]]:
    """Return the curves of each K above 1, each with its baseline: the K = 1 curve of the same ρ₀."""
    curves = dmlann_curves(case)
    baselines = {curve.threshold_label: curve for curve in curves if curve.params.get("n_clusters") == 1}
    by_n_clusters = defaultdict(list)
    for curve in curves:
        baseline = baselines.get(curve.threshold_label)
        if baseline is not None and baseline is not curve:
            by_n_clusters[curve.params["n_clusters"]].append((curve, baseline))
    return by_n_clusters


def _gains_at_equal_cost(
    curve: SearchCurve, baseline: SearchCurve, cost: str
) -> Iterator[NDArray[np.float64]]:
    """Yield each probe's gain over the baseline, at each point of a curve whose cost the baseline spans.

    Between two of its points, the baseline is interpolated linearly.
    """
    baseline_costs = baseline.values_of(cost)
    for value, correct in zip(curve.values_of(cost), curve.correct, strict=True):
        if baseline_costs.min() <= value <= baseline_costs.max():
            position = float(np.interp(value, baseline_costs, np.arange(len(baseline_costs))))
            below = int(position)
            above = min(below + 1, len(baseline_costs) - 1)
            fraction = position % 1
            yield correct - (1 - fraction) * baseline.correct[below] - fraction * baseline.correct[above]


def _clusters_are_more_accurate(case: Case, cost: str) -> ClaimEvidence:
    """Test each K's mean gain over K = 1 at equal cost."""
    mean_gains = {}
    for n_clusters, pairs in _curves_with_baselines(case).items():
        gains = [gain for curve, baseline in pairs for gain in _gains_at_equal_cost(curve, baseline, cost)]
        if gains:
            mean_gains[f"K={n_clusters}"] = np.mean(gains, axis=0)
    tests = case.test_differences(list(mean_gains.values()))
    return [finding_from_test(label, test) for label, test in zip(mean_gains, tests, strict=True)]


def _cost_to_match(case: Case, curves: list[SearchCurve], cost: str) -> float:
    """Return the least cost at which any of some curves comes within `MARGIN` of brute force, or infinity."""
    exact = brute_force_sweep(case, curves[0])
    assert exact is not None
    accuracy = 100 * case.estimate(exact.cross_validated_hits).value - MARGIN
    return min(curve.cost_to_reach(cost, accuracy) for curve in curves)


def _curves_by_method_and_k(case: Case) -> list[list[SearchCurve]]:
    """Return groups of curves that differ only in ρ₀. Curves without a brute-force run are left out."""
    groups = defaultdict(list)
    for curve in list_search_curves(case):
        if brute_force_sweep(case, curve):
            groups[curve.sweep.name, curve.setting_label].append(curve)
    return list(groups.values())


def _cost_ratio(case: Case, curves: list[SearchCurve], cost: str) -> float | None:
    """Return the cost at which some curves match brute force, divided by the cost at which K = 1 does.

    It is infinite if only K = 1 matches, and 0 if only these curves do. It is None if neither does, if K = 1
    was not run, or if the curves are not D-ML-ANN's with K > 1.
    """
    baselines = _one_cluster_curves(case)
    if not baselines or not _is_dmlann(curves[0]) or curves[0].params.get("n_clusters") == 1:
        return None
    ratio = _cost_to_match(case, curves, cost) / _cost_to_match(case, baselines, cost)
    return None if np.isnan(ratio) else ratio


def _format_ratio(ratio: float | None) -> str:
    return f"{ratio:.2f}×" if ratio and np.isfinite(ratio) else ""


def _clusters_are_cheaper(case: Case, cost: str) -> ClaimEvidence:
    """Return each K's `_cost_ratio` as evidence that it matches brute force more cheaply than K = 1."""
    evidence = []
    for curves in _curves_by_method_and_k(case):
        ratio = _cost_ratio(case, curves, cost)
        if ratio is None:
            continue
        if ratio == 0:
            text = "matches brute force, and K=1 does not"
        elif np.isinf(ratio):
            text = "falls short of brute force"
        else:
            text = _format_ratio(ratio)
        evidence.append((f"{curves[0].setting_label} {text}", sign_of_reduction(ratio)))
    return evidence


def _matches_with_few_distances(case: Case) -> ClaimEvidence:
    """Return whether any grid point matches brute force with under a tenth of its distances."""
    curves = dmlann_curves(case)
    if (exact := brute_force_sweep(case, curves[0])) is None:
        return []
    share = _cost_to_match(case, curves, "distances") / exact.results[0]["n_distances"].mean()
    # docs/refresh.py finds this figure by the words "% of them".
    text = f"{share:.2%} of them, at the best grid point" if np.isfinite(share) else "not reached"
    if share < 0.1:
        return [(text, 1)]
    return [(text + _describe_shortfall(case, curves, exact), -1)]


def _describe_shortfall(case: Case, curves: list[SearchCurve], exact: Sweep) -> str:
    """Say by how many probes the best point with under a tenth of the distances misses `MARGIN`."""
    budget = exact.results[0]["n_distances"].mean() / 10
    n_correct = [
        n for curve in curves for n in curve.correct[curve.values_of("distances") < budget].sum(axis=1)
    ]
    if not n_correct:
        return ""
    n_probes = int(case.probes.mated.sum())
    n_behind = int(exact.cross_validated_hits.sum() - max(n_correct))
    n_too_many = n_behind - int(MARGIN * n_probes / 100)
    return (
        f" (under a tenth leaves it {100 * n_behind / n_probes:.2f} points behind, which misses the margin "
        f"by {format_count(n_too_many, 'probe', 'probes')} of {n_probes:,})"
    )


def _lower_threshold_is_more_accurate(case: Case) -> ClaimEvidence:
    """Test the paper's lower ρ₀ against its higher one at the largest iteration limit, averaged over K."""
    correct_by_k: dict[str, dict[str, NDArray[np.bool_]]] = defaultdict(dict)
    for curve in dmlann_curves(case):
        correct_by_k[curve.setting_label][curve.threshold_label] = curve.correct[-1]
    low, high = "ρ₀ = 0.083", "ρ₀ = 0.085"
    gains = [
        correct[low].astype(float) - correct[high]
        for correct in correct_by_k.values()
        if low in correct and high in correct
    ]
    if not gains:
        return []
    (test,) = case.test_differences([np.mean(gains, axis=0)])
    return [finding_from_test("", test)]


def least_cost_table(study: Study, cases: list[Case]) -> Table:
    """Return the table of the distances and the time that each method and K needs to match brute force."""
    rows = []
    for case in cases:
        for curves in _curves_by_method_and_k(case):
            exact = brute_force_sweep(case, curves[0])
            assert exact is not None
            distances = _cost_to_match(case, curves, "distances")
            row = {
                "dataset": study.name(case.dataset),
                "brute force %": format_percent(case.estimate(exact.cross_validated_hits).value),
                "method": curves[0].label(study),
                "distances per probe": "not reached",
            }
            if np.isfinite(distances):
                row |= {
                    "distances per probe": format_number(distances),
                    "% of brute force's": format_number(
                        100 * distances / exact.results[0]["n_distances"].mean()
                    ),
                    "distances relative to K=1": _format_ratio(_cost_ratio(case, curves, "distances")),
                    "ms per probe": format_number(_cost_to_match(case, curves, "ms")),
                    "time relative to K=1": _format_ratio(_cost_ratio(case, curves, "ms")),
                }
            rows.append(row)
    return Table(
        "least-cost",
        f"The least cost of an accuracy within {MARGIN} point of brute force. ρ₀ and the iteration limit are "
        "the best on the test set, so the costs are biased downwards. Times are of the search alone, without "
        "its features.",
        rows,
        title="The cost of matching brute force",
        bold_lowest=("distances per probe", "ms per probe"),
        group_by=("dataset", "brute force %"),
    )


ClaimChecks = dict[str, Callable[[Case], ClaimEvidence]]
"""Some claims, each with the function that collects its evidence from one case."""

UNTIMED_CLAIMS: ClaimChecks = {
    f"Within {MARGIN} point of brute force with under a tenth of the distances": _matches_with_few_distances,
    "At the same iteration limit, K > 1 is more accurate than K = 1": partial(
        _clusters_are_more_accurate, cost="limit"
    ),
    "At the same number of distances, K > 1 is more accurate": partial(
        _clusters_are_more_accurate, cost="distances"
    ),
    "K > 1 needs fewer distances to match brute force": partial(_clusters_are_cheaper, cost="distances"),
}
TIMED_CLAIMS: ClaimChecks = {
    "K > 1 needs less time to match brute force": partial(_clusters_are_cheaper, cost="ms")
}
_THRESHOLD_CLAIMS: ClaimChecks = {"ρ₀ = 0.083 is more accurate than 0.085": _lower_threshold_is_more_accurate}


def check_claims(checks: ClaimChecks, cases: list[tuple[str, Case]]) -> dict[str, ClaimEvidence]:
    """Return each claim's evidence from some named cases. A finding starts with the name of its case."""
    return {
        claim: [(f"{name} {text.strip()}", sign) for name, case in cases for text, sign in check(case)]
        for claim, check in checks.items()
    }


@section(order=20, paper="dmlann")
def dmlann_paper_section(study: Study) -> Iterator[Section]:
    """Yield the section with the verdicts on the paper's claims, the table of costs and the paper's plots."""
    groups = [cases for cases in study.by_protocol() if all(map(dmlann_curves, cases))]
    cases = [case for group in groups for case in group]
    checks = UNTIMED_CLAIMS | TIMED_CLAIMS | _THRESHOLD_CLAIMS
    claims = check_claims(checks, [(study.name(case.dataset), case) for case in cases])
    blocks: list[Block] = [
        f"{PAPER}. It gives its results as plots, so there are no figures to quote.",
        claims_table(claims),
        "Gains over K = 1 are averaged over every ρ₀ and iteration limit, with K = 1 interpolated between "
        "its limits. Cost ratios are those of the next table; one within 10% of 1 counts as no difference.",
        least_cost_table(study, cases),
    ]
    for group in groups:
        for x, y, caption in FIGURES:
            blocks += plot_search_curves(study, group, x, y, caption)
    yield Section("Against the D-ML-ANN paper", blocks, summarize_verdicts(PAPER, claims))
