"""The one hyperparameter setting of each method that a study recommends, and the order of its methods.

A setting is selected on all the probes. The cases with strangers decide if a method has any, since a gallery
must reject strangers. Otherwise its closed-set cases decide, and failing those its pairs.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.evaluation.verification.case import PairCase, PairSweep


def selected_setting(
    method: str, cases: Sequence[Case], pair_cases: Sequence[PairCase] = ()
) -> dict[str, Any]:
    """Return the grid point with the best mean accuracy. Of equals, the cheapest search or the first wins."""
    merits: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for case in _deciding(method, cases, pair_cases):
        for point, swept in enumerate(case.sweeps[method].swept):
            if isinstance(case, PairCase):
                merit = _pair_accuracy(case.sweeps[method], point), 0.0
            else:
                sweep = case.sweeps[method] if case.sweeps[method].keeps_rate else case.sweeps[method].closed
                cost = float(np.mean(sweep.results[point].get("n_distances", 0)))
                merit = sweep.correct[point, case.probes.known].mean(), -cost
            merits[json.dumps(swept)].append(merit)
    return dict(
        json.loads(max(merits, key=lambda key: (len(merits[key]), *np.mean(merits[key], axis=0).round(12))))
    )


def selected_settings(cases: Sequence[Case], pair_cases: Sequence[PairCase]) -> dict[str, dict[str, Any]]:
    """Return each method's setting, ordered by how far it is behind the leaders of the cases that decide."""

    def shortfall(method: str) -> tuple[int, bool, float]:
        deciding, gaps = _deciding(method, cases, pair_cases), []
        for case in deciding:
            if isinstance(case, PairCase):
                merits = {name: _pair_accuracy(sweep) for name, sweep in case.sweeps.items()}
            else:
                merits = {
                    name: case.ranked_hits(sweep)[case.probes.known].mean()
                    for name, sweep in case.sweeps.items()
                }
            gaps.append(max(merits.values()) - merits[method])
        has_no_scores = any(not case.sweeps[method].has_confidence for case in cases if method in case.sweeps)
        return _precedence(deciding[0]), has_no_scores, round(float(np.mean(gaps)), 12)

    every_case: list[Case | PairCase] = [*cases, *pair_cases]
    methods = dict.fromkeys(name for case in every_case for name in case.sweeps)
    return {method: selected_setting(method, cases, pair_cases) for method in sorted(methods, key=shortfall)}


def _deciding(method: str, cases: Sequence[Case], pair_cases: Sequence[PairCase]) -> list[Case | PairCase]:
    every_case: list[Case | PairCase] = [*cases, *pair_cases]
    entered = [case for case in every_case if method in case.sweeps]
    return [case for case in entered if _precedence(case) == min(map(_precedence, entered))]


def _precedence(case: Case | PairCase) -> int:
    if isinstance(case, PairCase):
        return 2
    return 0 if case.rate else 1


def _pair_accuracy(sweep: PairSweep, point: int | None = None) -> float:
    accuracy = (sweep.headline if point is None else sweep.scored(point)).linear_accuracy
    return accuracy.value if accuracy else 0
