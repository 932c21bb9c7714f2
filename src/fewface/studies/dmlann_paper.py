"""The figures and claims of Aghazadeh and Amirmazlaghani's D-ML-ANN paper.

Methods are found by the names that experiments/dmlann-paper.yaml gives them.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.case import Case
from fewface.reporting.document import Block, Section, Table, number
from fewface.reporting.parts import section
from fewface.reporting.search_curves import Curve, brute_force, curves_of, plot
from fewface.reporting.study import Study
from fewface.studies.claims import Evidence, claims_table, finding

MARGIN = 0.5  # points under brute force that count as its accuracy
FIGURES = (
    ("limit", "distances", "Distances computed against the limit, as in the paper's Figures 4 and 5."),
    ("limit", "accuracy", "Accuracy against the limit, as in Figure 6."),
    ("accuracy", "distances", "The least distances for a given accuracy, as in Figures 7 and 10."),
    ("limit", "ms", "Time of the search alone, on one thread, against the limit, as in Figures 8 and 9."),
    ("accuracy", "ms", "The least time of the search alone for a given accuracy, as in Figure 11."),
)


def _clustered(case: Case) -> list[Curve]:
    return [curve for curve in curves_of(case) if curve.sweep.name == "d-ml-ann"]


def _against_one_cluster(case: Case) -> dict[Any, list[tuple[Curve, Curve]]]:
    """For each K above 1, its curves, each with the K = 1 curve of the same ρ₀."""
    curves = _clustered(case)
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
    return [finding(f"{case.dataset} K={k}", test) for k, test in zip(gains, tests, strict=True)]


def _cheaper(case: Case, cost: str) -> Evidence:
    """The cost of K > 1 over that of K = 1, to reach the best accuracy of both. Within 10% is a draw."""
    evidence = []
    for k, pairs in _against_one_cluster(case).items():
        targets = [min(curve.measure("accuracy").max() for curve in pair) - MARGIN for pair in pairs]
        ratios = [
            a.least(cost, target) / b.least(cost, target)
            for (a, b), target in zip(pairs, targets, strict=True)
        ]
        ratio = float(np.exp(np.mean(np.log(ratios))))
        evidence.append((f"{case.dataset} K={k} {ratio:.2f}×", int(ratio < 0.9) - int(ratio > 1.1)))
    return evidence


def _matches_brute_force(case: Case) -> Evidence:
    curves = _clustered(case)
    if (exact := brute_force(case, curves[0])) is None:
        return []
    accuracy = 100 * case.estimate(exact.headline).value
    least = min(curve.least("distances", accuracy - MARGIN) for curve in curves)
    share = least / exact.results[0]["n_distances"].mean()
    text = f"{share:.2%} of them, at the best grid point" if np.isfinite(share) else "not reached"
    return [(f"{case.dataset} {text}", 1 if share < 0.1 else -1)]


def _lower_threshold(case: Case) -> Evidence:
    ends: dict[str, dict[str, NDArray[np.bool_]]] = defaultdict(dict)
    for curve in _clustered(case):
        ends[curve.label][curve.stop] = curve.correct[-1]
    low, high = "ρ₀ = 0.083", "ρ₀ = 0.085"
    gains = [own[low].astype(float) - own[high] for own in ends.values() if {low, high} <= own.keys()]
    return [finding(case.dataset, test) for test in case.test([np.mean(gains, axis=0)] if gains else [])]


def _least_cost(cases: list[Case]) -> Table:
    rows = []
    for case in cases:
        by_label = defaultdict(list)
        for curve in curves_of(case):
            if exact := brute_force(case, curve):
                by_label[curve.label].append((curve, exact))
        for label, own in by_label.items():
            exact = own[0][1]
            accuracy = 100 * case.estimate(exact.headline).value
            least = {
                cost: min(c.least(cost, accuracy - MARGIN) for c, _ in own) for cost in ("distances", "ms")
            }
            reached = np.isfinite(least["distances"])
            rows.append(
                {
                    "dataset": case.dataset,
                    "brute force %": f"{accuracy:.1f}",
                    "method": label,
                    "distances a probe": number(least["distances"]) if reached else "not reached",
                    "% of brute force's": number(
                        100 * least["distances"] / exact.results[0]["n_distances"].mean()
                    )
                    * bool(reached),
                    "ms a probe": number(least["ms"]) * bool(reached),
                }
            )
    caption = f"The least cost within {MARGIN} point of brute force, over all ρ₀ and limits: optimistic."
    return Table("least-cost", f"{caption} Times are of the search alone, without its features.", rows)


@section(order=20, paper="dmlann")
def against_the_paper(study: Study) -> Iterator[Section]:
    groups = [cases for cases in study.by_protocol() if all(map(_clustered, cases))]
    cases = [case for group in groups for case in group]
    checks = {
        f"Within {MARGIN} point of brute force with under a tenth of the distances": _matches_brute_force,
        "At the same iteration limit, K > 1 is more accurate than K = 1": lambda c: _more_accurate(
            c, "limit"
        ),
        "At the same number of distances, K > 1 is more accurate": lambda c: _more_accurate(c, "distances"),
        "K > 1 needs fewer distances for the same accuracy": lambda c: _cheaper(c, "distances"),
        "K > 1 needs less time for the same accuracy": lambda c: _cheaper(c, "ms"),
        "ρ₀ = 0.083 is more accurate than 0.085": _lower_threshold,
    }
    claims = {claim: [item for case in cases for item in check(case)] for claim, check in checks.items()}
    blocks: list[Block] = [
        claims_table(claims),
        "Gains over K = 1 are averaged over every ρ₀ and limit, with K = 1 interpolated between its limits. "
        "Cost ratios are geometric means over ρ₀, at half a point under the best accuracy that both reach; "
        "a ratio within 10% of 1 is a draw.",
        _least_cost(cases),
    ]
    blocks += [
        figure for group in groups for x, y, caption in FIGURES for figure in plot(group, x, y, caption)
    ]
    yield Section("Against the D-ML-ANN paper", blocks)
