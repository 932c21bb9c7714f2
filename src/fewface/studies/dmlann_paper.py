"""The figures and claims of Aghazadeh and Amirmazlaghani's D-ML-ANN paper."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Block, Section, Table, number, percent
from fewface.reporting.plots.search_curves import Curve, brute_force, curves_of, plot
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text.wording import built_in
from fewface.studies.claims import Evidence, claims_table, finding, tally

PAPER = (
    "Aghazadeh and Amirmazlaghani, “A Distributed Approximate Nearest Neighbor Method for Real-Time Face "
    "Recognition”"
)
MARGIN = 0.5  # points under brute force that count as its accuracy
FIGURES = (
    ("limit", "distances", "Distances computed against the limit, as in the paper's Figures 4 and 5."),
    ("limit", "accuracy", "Accuracy against the limit, as in Figure 6."),
    ("accuracy", "distances", "The least distances for a given accuracy, as in Figures 7 and 10."),
    ("limit", "ms", "Time of the search alone, on one thread, against the limit, as in Figures 8 and 9."),
    ("accuracy", "ms", "The least time of the search alone for a given accuracy, as in Figure 11."),
)


def _is_clustered(curve: Curve) -> bool:
    """From a random start it is ML-ANN."""
    return built_in(curve.sweep) == "DMLANNClassifier" and curve.params.get("start") != "random"


def clustered(case: Case) -> list[Curve]:
    return list(filter(_is_clustered, curves_of(case)))


def _against_one_cluster(case: Case) -> dict[Any, list[tuple[Curve, Curve]]]:
    """For each K above 1, its curves, each with the K = 1 curve of the same ρ₀."""
    curves = clustered(case)
    single = {c.stop: c for c in curves if c.params.get("n_clusters") == 1}
    pairs = defaultdict(list)
    for curve in curves:
        if (base := single.get(curve.stop, curve)) is not curve:
            pairs[curve.params["n_clusters"]].append((curve, base))
    return pairs


def _gains(curve: Curve, base: Curve, measure: str) -> Iterator[NDArray[np.float64]]:
    """Per-probe gain at each point that `base` spans. Between two of its points, `base` is their mixture."""
    known = base.measure(measure)
    for value, correct in zip(curve.measure(measure), curve.correct, strict=True):
        if known.min() <= value <= known.max():
            position = float(np.interp(value, known, np.arange(len(known))))
            low, part = int(position), position % 1
            yield correct - (1 - part) * base.correct[low] - part * base.correct[min(low + 1, len(known) - 1)]


def _more_accurate(case: Case, measure: str) -> Evidence:
    gains = {
        k: np.mean(found, axis=0)
        for k, pairs in _against_one_cluster(case).items()
        if (found := [gain for curve, base in pairs for gain in _gains(curve, base, measure)])
    }
    tests = case.test(list(gains.values()))
    return [finding(f"K={k}", test) for k, test in zip(gains, tests, strict=True)]


def _least(case: Case, curves: list[Curve], cost: str) -> float:
    """The least cost at which any of some curves comes within the margin of brute force, or infinity."""
    exact = brute_force(case, curves[0])
    assert exact is not None
    return min(curve.least(cost, 100 * case.estimate(exact.headline).value - MARGIN) for curve in curves)


def _over_all_thresholds(case: Case) -> list[list[Curve]]:
    """The curves that have a brute force to match, by method and K."""
    groups = defaultdict(list)
    for curve in curves_of(case):
        if brute_force(case, curve):
            groups[curve.sweep.name, curve.variety].append(curve)
    return list(groups.values())


def _ratio(case: Case, curves: list[Curve], cost: str) -> float | None:
    """For D-ML-ANN with K > 1, its least cost over that of K = 1. None if neither matches brute force."""
    single = [curve for curve in clustered(case) if curve.params.get("n_clusters") == 1]
    if not single or not _is_clustered(curves[0]) or curves[0].params.get("n_clusters") == 1:
        return None
    ratio = _least(case, curves, cost) / _least(case, single, cost)
    return None if np.isnan(ratio) else ratio


def _times(ratio: float | None) -> str:
    return f"{ratio:.2f}×" if ratio and np.isfinite(ratio) else ""


def _cheaper(case: Case, cost: str) -> Evidence:
    """The ratios of the cost table. Within 10% of 1 is a draw."""
    evidence = []
    for curves in _over_all_thresholds(case):
        if (ratio := _ratio(case, curves, cost)) is not None:
            text = _times(ratio) or (
                "falls short of brute force" if ratio else "matches it, and K=1 does not"
            )
            evidence.append((f"{curves[0].variety} {text}", int(ratio < 0.9) - int(ratio > 1.1)))
    return evidence


def _matches_brute_force(case: Case) -> Evidence:
    curves = clustered(case)
    if (exact := brute_force(case, curves[0])) is None:
        return []
    share = _least(case, curves, "distances") / exact.results[0]["n_distances"].mean()
    text = f"{share:.2%} of them, at the best grid point" if np.isfinite(share) else "not reached"
    return [(text, 1 if share < 0.1 else -1)]


def _lower_threshold(case: Case) -> Evidence:
    ends: dict[str, dict[str, NDArray[np.bool_]]] = defaultdict(dict)
    for curve in clustered(case):
        ends[curve.variety][curve.stop] = curve.correct[-1]
    low, high = "ρ₀ = 0.083", "ρ₀ = 0.085"
    gains = [own[low].astype(float) - own[high] for own in ends.values() if {low, high} <= own.keys()]
    return [finding("", test) for test in case.test([np.mean(gains, axis=0)] if gains else [])]


def least_cost(study: Study, cases: list[Case]) -> Table:
    rows = []
    for case in cases:
        for curves in _over_all_thresholds(case):
            exact, distances = brute_force(case, curves[0]), _least(case, curves, "distances")
            assert exact is not None
            row = {
                "dataset": study.name(case.dataset),
                "brute force %": percent(case.estimate(exact.headline).value),
                "method": curves[0].label(study),
                "distances a probe": "not reached",
            }
            if np.isfinite(distances):
                row |= {
                    "distances a probe": number(distances),
                    "% of brute force's": number(100 * distances / exact.results[0]["n_distances"].mean()),
                    "distances over K=1's": _times(_ratio(case, curves, "distances")),
                    "ms a probe": number(_least(case, curves, "ms")),
                    "time over K=1's": _times(_ratio(case, curves, "ms")),
                }
            rows.append(row)
    return Table(
        "least-cost",
        f"The least cost within {MARGIN} point of brute force, over all ρ₀ and limits: optimistic. "
        "Times are of the search alone, without its features.",
        rows,
        title="The cost of matching brute force",
        least=("distances a probe", "ms a probe"),
        within=("dataset", "brute force %"),
    )


Checks = dict[str, Callable[[Case], Evidence]]
CHECKS: Checks = {
    f"Within {MARGIN} point of brute force with under a tenth of the distances": _matches_brute_force,
    "At the same iteration limit, K > 1 is more accurate than K = 1": lambda c: _more_accurate(c, "limit"),
    "At the same number of distances, K > 1 is more accurate": lambda c: _more_accurate(c, "distances"),
    "K > 1 needs fewer distances to match brute force": lambda c: _cheaper(c, "distances"),
}
TIMED: Checks = {"K > 1 needs less time to match brute force": lambda c: _cheaper(c, "ms")}


def judged(checks: Checks, cases: list[tuple[str, Case]]) -> dict[str, Evidence]:
    """Each claim's evidence from some cases, under their names."""
    return {
        claim: [(f"{name} {text.strip()}", sign) for name, case in cases for text, sign in check(case)]
        for claim, check in checks.items()
    }


@section(order=20, paper="dmlann")
def against_the_paper(study: Study) -> Iterator[Section]:
    groups = [cases for cases in study.by_protocol() if all(map(clustered, cases))]
    cases = [case for group in groups for case in group]
    checks = CHECKS | TIMED | {"ρ₀ = 0.083 is more accurate than 0.085": _lower_threshold}
    claims = judged(checks, [(study.name(case.dataset), case) for case in cases])
    blocks: list[Block] = [
        f"{PAPER}. It gives its results as plots, so there are no figures to quote.",
        claims_table(claims),
        "Gains over K = 1 are averaged over every ρ₀ and limit, with K = 1 interpolated between its limits. "
        "Cost ratios are those of the next table; one within 10% of 1 is a draw.",
        least_cost(study, cases),
    ]
    blocks += [
        figure
        for group in groups
        for x, y, caption in FIGURES
        for figure in plot(study, group, x, y, caption)
    ]
    yield Section("Against the D-ML-ANN paper", blocks, tally(PAPER, claims))
