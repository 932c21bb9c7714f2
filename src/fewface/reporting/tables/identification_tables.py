"""The tables of identification. Each takes the cases of one dataset under one protocol."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import (
    Table,
    format_p_value,
    number,
    percent,
    points,
    settings,
    slug,
    span,
)
from fewface.reporting.study import Study
from fewface.reporting.tables.results import deployed_measures
from fewface.reporting.text.wording import (
    HELD_OUT,
    NO_CONFIDENCE,
    TIME_PER_PROBE,
    measure,
    measure_heading,
    occlusion_label,
    photos,
    protocol_title,
    ranking_measure,
    selected_ms,
)

CASE_COLUMNS = ("photos per person", "synthetic occluder")  # These tell one protocol's cases apart.


def file_stem(cases: list[Case], *suffixes: object) -> str:
    """Return the file name, without an extension, of a table or a plot of one dataset and protocol."""
    return slug(cases[0].dataset, cases[0].protocol, *suffixes)


def case_cells(case: Case) -> dict[str, Any]:
    """Return a case's cells under `CASE_COLUMNS`."""
    return {"photos per person": case.gallery_size, "synthetic occluder": occlusion_label(case)}


def _has_occlusion(cases: list[Case]) -> bool:
    return any(case.cover for case in cases)


def ranking(study: Study, cases: list[Case], size_in_name: bool) -> Table:
    """Return the ranking of the methods on the cases of one gallery size.

    With `size_in_name`, the file name ends in that size, to tell it from the protocol's other rankings.
    """
    size = cases[0].gallery_size
    timing = "each method ran alone" if cases[0].timed else "are rough because other jobs were running"
    return Table(
        file_stem(cases, "ranking", size) if size_in_name else file_stem(cases, "ranking"),
        f"Identification on {protocol_title(study, cases)}, with {photos(size)}. "
        f"{HELD_OUT} {TIME_PER_PROBE} Times are for one thread, and {timing}.",
        [
            {"synthetic occluder": occlusion_label(case)} | ranking_row(study, case, sweep)
            for case in cases
            for sweep in case.ranking
        ],
        title=f"Ranking with {photos(size)}",
        collapsed=_has_occlusion(cases),
        best=(measure_heading(cases[0]), "deployed TPIR %", "closed-set accuracy %"),
        within=CASE_COLUMNS,
    )


def ranking_row(study: Study, case: Case, sweep: Sweep) -> dict[str, Any]:
    """Return a method's row of a ranking. A cell that does not apply to the method is empty."""
    deployed = deployed_measures(case, sweep.name)
    deployed_cells = {
        "deployed TPIR %": percent(deployed["deployed_tpir"]),
        "deployed FPIR %": percent(deployed["deployed_fpir"]),
    }
    row = {"method": study.name(sweep.name)}
    if case.ranks_deployed:  # The measure that ranks the methods comes first.
        row |= deployed_cells

    estimate = case.estimate(sweep.headline)
    row[measure_heading(case)] = percent(estimate.value) if sweep.keeps_rate else NO_CONFIDENCE
    row["95% interval"] = span(estimate) if sweep.keeps_rate else ""
    row["measured FPIR %"] = percent(case.strangers_named(sweep))
    row |= deployed_cells
    if sweep.rate:
        row["closed-set accuracy %"] = percent(case.estimate(sweep.closed.headline).value)

    first = case.ranking[0]
    is_tested = sweep.keeps_rate and sweep is not first
    row["p-value against first"] = format_p_value(case.compare(first.name, sweep.name).p) if is_tested else ""

    distances = sweep.column("n_distances")
    detection_ms = sweep.ms_face_finding[sweep.choice].mean()
    row["distances per probe"] = "" if distances is None else number(sweep.held_out(distances).mean())
    row["ms per probe"] = number(selected_ms(sweep))
    row["ms to find a face"] = number(detection_ms) if detection_ms else ""
    return row


def best_on_test_cell(case: Case, sweep: Sweep) -> dict[str, str]:
    """Return the cell that holds the result of a method's best grid point on the test set."""
    value = case.estimate(sweep.correct[sweep.best]).value if sweep.keeps_rate else None
    return {"best on the test set %": percent(value)}


def selected_settings(study: Study, cases: list[Case]) -> Table:
    """Return the cross-validated and the best-on-test settings of each method that has more than one."""
    rows = []
    for case in cases:
        variants = [case.sweeps[variant] for variant, _ in case.ablations]
        for sweep in [*case.ranked, *variants]:
            if len(sweep.swept) > 1:
                cross_validated = percent(case.estimate(sweep.headline).value)
                rows.append(
                    {
                        **case_cells(case),
                        "method": study.name(sweep.name),
                        f"cross-validated {measure_heading(case)}": cross_validated,
                        "selected by cross-validation": _describe_choices(sweep),
                        **best_on_test_cell(case, sweep),
                        "best setting on the test set": settings(sweep.swept[sweep.best]),
                    }
                )
    return Table(
        file_stem(cases, "settings"),
        f"The hyperparameter settings on {protocol_title(study, cases)}: those that cross-validation over "
        "people selected, and the one that is best on the test set, whose result is biased upwards.",
        rows,
        title="Selected hyperparameters",
        collapsed=_has_occlusion(cases),
        within=CASE_COLUMNS,
    )


def _describe_choices(sweep: Sweep) -> str:
    """List the grid points that cross-validation selected, each with its number of folds."""
    _, first_probes = np.unique(sweep.probes.fold, return_index=True)
    return "; ".join(
        f"{settings(sweep.swept[point])} ({count} of {len(first_probes)} folds)"
        for point, count in Counter(sweep.choice[first_probes].tolist()).most_common()
    )


def paired_tests_table(study: Study, cases: list[Case]) -> Table:
    """Return the difference between every two ranked methods, with its p-value."""
    return Table(
        file_stem(cases, "paired-tests"),
        f"Paired sign-flip tests by person of the {ranking_measure(cases[0])} on "
        f"{protocol_title(study, cases)}. Differences are in percentage points, and p-values have Holm's "
        "correction for all pairs of methods on the same probes.",
        [
            {
                **case_cells(case),
                "method": study.name(a),
                "against": study.name(b),
                "difference": points(test.difference),
                "p-value": format_p_value(test.p),
            }
            for case in cases
            for (a, b), test in case.pairs.items()
        ],
        title="Tests between every two methods",
        collapsed=True,
        within=CASE_COLUMNS,
    )


def ablation(study: Study, cases: list[Case]) -> Table:
    """Return each variant's result, and its difference from its base method."""
    rows = []
    for case in cases:
        heading = "deployed TPIR %" if case.ranks_deployed else measure_heading(case)
        for (variant, base), test in case.ablations.items():
            rows.append(
                {
                    **case_cells(case),
                    "variant": study.name(variant),
                    heading: percent(case.estimate(case.ranked_hits(case.sweeps[variant])).value),
                    "base method": study.name(base),
                    "difference": points(test.difference),
                    "p-value": format_p_value(test.p),
                }
            )
    return Table(
        file_stem(cases, "ablation"),
        f"Each variant against its base method on {protocol_title(study, cases)}. A difference is the "
        "variant minus the base, in percentage points. The p-values are from paired tests with Holm's "
        f"correction. {HELD_OUT}",
        rows,
        title="Ablation: variants against their base method",
        within=CASE_COLUMNS,
    )


def subsets(study: Study, cases: list[Case]) -> Table:
    """Return each method's result on each subset of the probes. The table is empty without subsets."""
    subject = f"The {measure(cases[0])} (%) on subsets of the probes of {protocol_title(study, cases)}."
    return Table(
        file_stem(cases, "subsets"),
        f"{subject} {HELD_OUT}",
        [
            case_cells(case)
            | {"method": study.name(sweep.name)}
            | {name: percent(sweep.headline[mask].mean()) for name, mask in case.subsets.items()}
            | {"measured FPIR %": percent(case.strangers_named(sweep))}
            for case in cases
            if len(case.subsets) > 1
            for sweep in case.ranked
        ],
        title="Results by subset of the probes",
        collapsed=_has_occlusion(cases),
        best=tuple(name for case in cases for name in case.subsets),
        within=CASE_COLUMNS,
    )


def occlusion_curves(cases: list[Case]) -> dict[tuple[int, str, str], dict[float, float]]:
    """Return the accuracy by occluded fraction, for each (gallery size, occluder, method).

    A case without occlusion is the point at 0 of every occluder's curve.
    """

    def fraction(case: Case) -> float:
        return case.cover[1] if case.cover else 0

    curves: dict[tuple[int, str, str], dict[float, float]] = defaultdict(dict)
    for occluder in dict.fromkeys(case.cover[0] for case in cases if case.cover):
        for case in sorted(cases, key=fraction):
            if case.cover and case.cover[0] != occluder:
                continue
            for sweep in case.sweeps.values():
                if sweep.keeps_rate:
                    curve = curves[case.gallery_size, occluder, sweep.name]
                    curve[fraction(case)] = case.estimate(sweep.headline).value
    return dict(curves)


def occlusion(study: Study, cases: list[Case]) -> Table:
    """Return the `occlusion_curves` as a table, with a column for each occluded fraction."""
    rows = [
        {"photos per person": size, "synthetic occluder": occluder, "method": study.name(method)}
        | {f"{100 * fraction:g}%": percent(accuracy) for fraction, accuracy in curve.items()}
        for (size, occluder, method), curve in occlusion_curves(cases).items()
    ]
    return Table(
        file_stem(cases, "occlusion"),
        f"The {measure(cases[0])} (%) on {protocol_title(study, cases)}. Each column is a share of the "
        f"probe that a synthetic occluder hides. {HELD_OUT}",
        rows,
        title="Results under occlusion",
        best=tuple(heading for row in rows for heading in row if heading.endswith("%")),
        within=CASE_COLUMNS,
    )
