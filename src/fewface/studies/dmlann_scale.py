"""The D-ML-ANN paper's claims among thousands of different people. Its own sets have 152."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Section, Table, number, percent, settings
from fewface.reporting.plots.search_curves import brute_force
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.studies.claims import claims_table, tally
from fewface.studies.dmlann_paper import CHECKS, PAPER, TIMED, clustered, judged, least_cost

MANY = 1_000


def _searches(study: Study) -> Iterator[tuple[str, Case]]:
    """Each sweep of D-ML-ANN's limit among `MANY` people, alone with the brute force that it should match."""
    for case in (case for cases in study.by_protocol() for case in cases):
        curves = clustered(case) if (case.crowd or 0) >= MANY and not case.rate and not case.cover else []
        for name, curve in {curve.sweep.name: curve for curve in curves}.items():
            if exact := brute_force(case, curve):
                yield study.name(name), replace(case, sweeps={name: curve.sweep, exact.name: exact})


def _at_a_tenth(name: str, case: Case) -> Iterator[dict[str, str]]:
    sweep, exact = case.sweeps.values()
    distances = np.array([result["n_distances"].mean() for result in sweep.results])
    if len(cheap := np.flatnonzero(distances < exact.results[0]["n_distances"].mean() / 10)):
        point = cheap[sweep.correct[cheap].sum(axis=1).argmax()]
        yield {
            "method": name,
            "people": f"{case.crowd:,}",
            "brute force %": percent(case.estimate(exact.headline).value),
            "optimistic %": percent(case.estimate(sweep.correct[point]).value),
            "brute force's answer %": percent(
                np.mean(sweep.results[point]["answer"] == exact.results[0]["answer"])
            ),
            "distances a probe": number(distances[point]),
            "setting": settings(sweep.swept[point]),
        }


@section(order=39)
def among_thousands(study: Study) -> Iterator[Section]:
    if not (searches := list(_searches(study))):
        return
    timed, costs = all(case.timed for _, case in searches), least_cost(study, [case for _, case in searches])
    costs = costs.only([name for name in costs.columns if timed or not name.startswith(("ms ", "time "))])
    claims, people = (
        judged(CHECKS | TIMED if timed else CHECKS, searches),
        max(case.crowd or 0 for _, case in searches),
    )
    tenth = Table(
        "a-tenth-of-the-distances",
        "The most accurate setting that computes under a tenth of brute force's distances, picked on the "
        "probes scored, and how often it gives the same answer as brute force.",
        [row for name, case in searches for row in _at_a_tenth(name, case)],
        title="With a tenth of the distances",
    )
    yield Section(
        f"D-ML-ANN among {people:,} people",
        [
            f"{PAPER} measures galleries of about 150 people. Here its claims are put to {people:,}.",
            replace(claims_table(claims), name="claims-among-thousands"),
            tenth,
            replace(costs, name="least-cost-among-thousands"),
        ],
        tally(f"the D-ML-ANN paper among {people:,} people", claims, "tests"),
    )
