"""Selecting the one setting of each method that a study recommends, and the order of its methods.

A setting is selected on all the probes. If a method ran on cases with strangers, those decide, since a
gallery must reject strangers. Otherwise its closed-set cases decide, and failing those its verification
cases.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.metrics import VerificationMetrics

_DIGITS = 12  # Means are rounded to this, so that floating-point error does not break a tie.


def selected_setting(
    method: str, cases: Sequence[Case], pair_cases: Sequence[PairCase] = ()
) -> dict[str, Any]:
    """Return the grid point with the best mean accuracy over the cases that decide for a method.

    A point with results on more cases goes first. A tie goes to the fewest distances, then to the earliest.
    """
    merits: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for case in _deciding_cases(method, cases, pair_cases):
        for point, setting in enumerate(case.sweeps[method].swept):
            merits[json.dumps(setting)].append(_merit(case, method, point))
    best = max(merits, key=lambda key: (len(merits[key]), *np.mean(merits[key], axis=0).round(_DIGITS)))
    return dict(json.loads(best))


def selected_settings(cases: Sequence[Case], pair_cases: Sequence[PairCase]) -> dict[str, dict[str, Any]]:
    """Return each method's selected setting, with the best method first.

    Methods are ordered by the kind of case that decides for them, then by whether they give scores, and then
    by how far they are behind the leaders of those cases on average.
    """

    def sort_key(method: str) -> tuple[int, bool, float]:
        deciding = _deciding_cases(method, cases, pair_cases)
        mean_gap = float(np.mean([_gap_to_leader(case, method) for case in deciding]))
        has_no_scores = any(not case.sweeps[method].has_confidence for case in cases if method in case.sweeps)
        return _precedence(deciding[0]), has_no_scores, round(mean_gap, _DIGITS)

    every_case: list[Case | PairCase] = [*cases, *pair_cases]
    methods = dict.fromkeys(name for case in every_case for name in case.sweeps)
    return {method: selected_setting(method, cases, pair_cases) for method in sorted(methods, key=sort_key)}


def _merit(case: Case | PairCase, method: str, point: int) -> tuple[float, float]:
    """Return a grid point's accuracy and its negated distances per probe, so that higher is better."""
    if isinstance(case, PairCase):
        return _verification_accuracy(case.sweeps[method].metrics_at(point)), 0.0
    sweep = case.sweeps[method]
    if not sweep.can_meet_fpir:
        sweep = sweep.closed_set
    n_distances = float(np.mean(sweep.results[point].get("n_distances", 0)))
    return sweep.correct[point, case.probes.mated].mean(), -n_distances


def _gap_to_leader(case: Case | PairCase, method: str) -> float:
    if isinstance(case, PairCase):
        accuracies = {
            name: _verification_accuracy(sweep.cross_validated_metrics) for name, sweep in case.sweeps.items()
        }
    else:
        accuracies = {
            name: case.ranked_hits(sweep)[case.probes.mated].mean() for name, sweep in case.sweeps.items()
        }
    return max(accuracies.values()) - accuracies[method]


def _deciding_cases(
    method: str, cases: Sequence[Case], pair_cases: Sequence[PairCase]
) -> list[Case | PairCase]:
    """Return the cases of the first kind, by `_precedence`, on which a method ran."""
    every_case: list[Case | PairCase] = [*cases, *pair_cases]
    entered = [case for case in every_case if method in case.sweeps]
    return [case for case in entered if _precedence(case) == min(map(_precedence, entered))]


def _precedence(case: Case | PairCase) -> int:
    """Return 0 for open-set identification, 1 for closed-set identification and 2 for verification."""
    if isinstance(case, PairCase):
        return 2
    return 0 if case.target_fpir else 1


def _verification_accuracy(metrics: VerificationMetrics) -> float:
    accuracy = metrics.accuracy_influence
    return accuracy.value if accuracy else 0
