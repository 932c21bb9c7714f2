"""The report section that tests the D-ML-ANN paper's claims on thousands of people. Its own sets have 152."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Section, Table, format_number, format_percent, format_setting
from fewface.reporting.plots.search_curves import brute_force_sweep
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.studies.claims import claims_table, summarize_verdicts
from fewface.studies.dmlann_paper import (
    PAPER,
    TIMED_CLAIMS,
    UNTIMED_CLAIMS,
    check_claims,
    dmlann_curves,
    least_cost_table,
)

MIN_PEOPLE = 1_000  # The section covers the cases whose `gallery_people` is at least this.


def _large_searches(study: Study) -> Iterator[tuple[str, Case]]:
    """Yield the name of each D-ML-ANN method on a large gallery, with a case of just it and brute force.

    Cases with strangers or occlusion are left out.
    """
    for case in chain.from_iterable(study.by_protocol()):
        if (case.gallery_people or 0) < MIN_PEOPLE or case.target_fpir or case.occlusion:
            continue
        curve_by_method = {curve.sweep.name: curve for curve in dmlann_curves(case)}
        for name, curve in curve_by_method.items():
            if exact := brute_force_sweep(case, curve):
                yield study.name(name), replace(case, sweeps={name: curve.sweep, exact.name: exact})


def _tenth_of_distances_table(searches: list[tuple[str, Case]]) -> Table:
    """Return each search's most accurate grid point with under a tenth of brute force's distances, if any."""
    rows = []
    for name, case in searches:
        sweep, exact = case.sweeps.values()
        distances = np.array([result["n_distances"].mean() for result in sweep.results])
        cheap_points = np.flatnonzero(distances < exact.results[0]["n_distances"].mean() / 10)
        if not len(cheap_points):
            continue
        point = cheap_points[sweep.correct[cheap_points].sum(axis=1).argmax()]
        agreement = np.mean(sweep.results[point]["answer"] == exact.results[0]["answer"])
        exact_accuracy = case.estimate(exact.cross_validated_hits).value
        accuracy = case.estimate(sweep.correct[point]).value
        rows.append(
            {
                "method": name,
                "people": f"{case.gallery_people:,}",
                "brute force %": format_percent(exact_accuracy, 2),
                "best on the test set %": format_percent(accuracy, 2),
                "points behind": format_percent(exact_accuracy - accuracy, 2),
                "same answer as brute force %": format_percent(agreement),
                "distances per probe": format_number(distances[point]),
                "setting": format_setting(sweep.swept[point]),
            }
        )
    caption = (
        "Of the settings that compute under a tenth of brute force's distances, the best on the test set, "
        "and how often it gives the same answer as brute force."
    )
    return Table("a-tenth-of-the-distances", caption, rows, title="With a tenth of the distances")


@section(order=39)
def dmlann_scale_section(study: Study) -> Iterator[Section]:
    """Yield the section if D-ML-ANN ran on a large gallery. Times are shown only if all cases are timed."""
    searches = list(_large_searches(study))
    if not searches:
        return
    cases = [case for _, case in searches]
    timed = all(case.timed for case in cases)
    claims = check_claims(UNTIMED_CLAIMS | TIMED_CLAIMS if timed else UNTIMED_CLAIMS, searches)
    costs = least_cost_table(study, cases)
    costs = costs.with_columns(
        [name for name in costs.columns if timed or not name.startswith(("ms ", "time "))]
    )
    n_people = max(case.gallery_people or 0 for case in cases)
    yield Section(
        f"D-ML-ANN among {n_people:,} people",
        [
            f"{PAPER} measures galleries of about 150 people. Here its claims are tested on {n_people:,}.",
            replace(claims_table(claims), name="claims-among-thousands"),
            _tenth_of_distances_table(searches),
            replace(costs, name="least-cost-among-thousands"),
        ],
        summarize_verdicts(f"the D-ML-ANN paper among {n_people:,} people", claims, "tests"),
    )
