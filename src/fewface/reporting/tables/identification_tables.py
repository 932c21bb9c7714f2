"""The tables of identification. Each takes the cases of one dataset under one protocol."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import (
    Table,
    difference_cells,
    format_interval,
    format_number,
    format_p_value,
    format_percent,
    format_setting,
    slug,
)
from fewface.reporting.study import Study
from fewface.reporting.tables.results import deployed_measures
from fewface.reporting.text.wording import (
    CROSS_VALIDATED,
    DIFFERENCES,
    NO_CONFIDENCE,
    TIME_PER_PROBE,
    measure_heading,
    measure_name,
    occlusion_label,
    photos_per_person,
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
    return any(case.occlusion for case in cases)


def ranking(study: Study, cases: list[Case], size_in_name: bool) -> Table:
    """Return the ranking of the methods on the cases with one number of photos per person.

    With `size_in_name`, the file name ends in that size, to tell it from the protocol's other rankings.
    """
    size = cases[0].gallery_size
    timing = "each method ran alone" if cases[0].timed else "are rough because other jobs were running"
    return Table(
        file_stem(cases, "ranking", size) if size_in_name else file_stem(cases, "ranking"),
        f"Identification on {protocol_title(study, cases)}, with {photos_per_person(size)}. "
        f"{CROSS_VALIDATED} {TIME_PER_PROBE} Times are for one thread, and {timing}.",
        [
            {"synthetic occluder": occlusion_label(case)} | ranking_row(study, case, sweep)
            for case in cases
            for sweep in case.ranking
        ],
        title=f"Ranking with {photos_per_person(size)}",
        collapsed=_has_occlusion(cases),
        bold_highest=(measure_heading(cases[0]), "deployed TPIR %", "closed-set accuracy %"),
        group_by=CASE_COLUMNS,
    )


def ranking_row(study: Study, case: Case, sweep: Sweep) -> dict[str, Any]:
    """Return a method's row of a ranking. A cell that does not apply to the method is empty."""
    deployed = deployed_measures(case, sweep.name)
    deployed_cells = {
        "deployed TPIR %": format_percent(deployed["deployed_tpir"]),
        "deployed FPIR %": format_percent(deployed["deployed_fpir"]),
    }
    row = {"method": study.name(sweep.name)}
    if case.ranks_by_deployed_tpir:  # The measure that ranks the methods comes first.
        row |= deployed_cells

    estimate = case.estimate(sweep.cross_validated_hits)
    row[measure_heading(case)] = format_percent(estimate.value) if sweep.can_meet_fpir else NO_CONFIDENCE
    row["95% interval"] = format_interval(estimate) if sweep.can_meet_fpir else ""
    row["measured FPIR %"] = format_percent(case.measured_fpir(sweep))
    row |= deployed_cells
    if sweep.target_fpir:
        row["closed-set accuracy %"] = format_percent(
            case.estimate(sweep.closed_set.cross_validated_hits).value
        )

    first = case.ranking[0]
    is_tested = sweep.can_meet_fpir and sweep is not first
    row["p-value against first"] = format_p_value(case.compare(first.name, sweep.name)) if is_tested else ""

    distances = sweep.column("n_distances")
    detection_ms = sweep.ms_face_finding[sweep.cross_validated_points].mean()
    row["distances per probe"] = (
        "" if distances is None else format_number(sweep.at_cross_validated_points(distances).mean())
    )
    row["ms per probe"] = format_number(selected_ms(sweep))
    row["ms to find a face"] = format_number(detection_ms) if detection_ms else ""
    return row


def by_gallery_size(study: Study, cases: list[Case]) -> Table:
    """Return the methods by gallery size, as mean ± SD over splits. One size with one split gives no rows."""
    n_splits = max(len(case.roles) for case in cases)
    rows: dict[tuple[Any, ...], dict[str, str]] = {}
    if n_splits > 1 or len({case.gallery_size for case in cases}) > 1:
        for case in cases:
            for sweep in case.ranked:
                cells = {"synthetic occluder": occlusion_label(case), "method": study.name(sweep.name)}
                row = rows.setdefault((case.occlusion, sweep.name), cells)
                row[photos_per_person(case.gallery_size)] = _mean_and_deviation(case, sweep)
    sizes = [photos_per_person(size) for size in sorted({case.gallery_size for case in cases})]
    empty_row = dict.fromkeys(["synthetic occluder", "method", *sizes], "")
    spread = (
        f"as the mean ± the sample standard deviation over {n_splits} splits"
        if n_splits > 1
        else "on one split"
    )
    return Table(
        file_stem(cases, "by-gallery-size"),
        f"The {measure_name(cases[0])} (%) on {protocol_title(study, cases)}, {spread}. {CROSS_VALIDATED}",
        [empty_row | row for row in rows.values()],
        title="Methods by gallery size",
        collapsed=_has_occlusion(cases),
        bold_highest=tuple(sizes),
        group_by=CASE_COLUMNS,
    )


def _mean_and_deviation(case: Case, sweep: Sweep) -> str:
    """Format the mean of the splits' accuracies, with their standard deviation if there are several."""
    _, split = np.unique(case.probes.repeat[case.probes.mated], return_inverse=True)
    accuracies = np.bincount(split, sweep.cross_validated_hits[case.probes.mated]) / np.bincount(split)
    deviation = f" ± {format_percent(accuracies.std(ddof=1))}" if len(accuracies) > 1 else ""
    return format_percent(accuracies.mean()) + deviation


def best_on_test_cell(case: Case, sweep: Sweep) -> dict[str, str]:
    """Return the cell that holds the result of a method's best grid point on the test set."""
    value = case.estimate(sweep.correct[sweep.best_test_point]).value if sweep.can_meet_fpir else None
    return {"best on the test set %": format_percent(value)}


def selected_settings(study: Study, cases: list[Case]) -> Table:
    """Return the cross-validated and the best-on-test settings of each method that has more than one."""
    rows = []
    for case in cases:
        variants = [case.sweeps[variant] for variant, _ in case.ablation_tests]
        for sweep in [*case.ranked, *variants]:
            if len(sweep.swept) > 1:
                cross_validated = format_percent(case.estimate(sweep.cross_validated_hits).value)
                rows.append(
                    {
                        **case_cells(case),
                        "method": study.name(sweep.name),
                        f"cross-validated {measure_heading(case)}": cross_validated,
                        "selected by cross-validation": _describe_choices(sweep),
                        **best_on_test_cell(case, sweep),
                        "best setting on the test set": format_setting(sweep.swept[sweep.best_test_point]),
                    }
                )
    return Table(
        file_stem(cases, "settings"),
        f"The hyperparameter settings on {protocol_title(study, cases)}: those that cross-validation over "
        "people selected, and the one that is best on the test set, whose result is biased upwards.",
        rows,
        title="Selected hyperparameters",
        collapsed=_has_occlusion(cases),
        group_by=CASE_COLUMNS,
    )


def _describe_choices(sweep: Sweep) -> str:
    """List the grid points that cross-validation selected, each with its number of folds."""
    _, first_probes = np.unique(sweep.probes.fold, return_index=True)
    return "; ".join(
        f"{format_setting(sweep.swept[point])} ({count} of {len(first_probes)} folds)"
        for point, count in Counter(sweep.cross_validated_points[first_probes].tolist()).most_common()
    )


def paired_tests_table(study: Study, cases: list[Case]) -> Table:
    """Return the difference between every two ranked methods, with its p-value."""
    return Table(
        file_stem(cases, "paired-tests"),
        f"Paired sign-flip tests by person of the {ranking_measure(cases[0])} on "
        f"{protocol_title(study, cases)}. {DIFFERENCES} The p-values have Holm's "
        "correction for all pairs of methods on the same probes. One after < is an upper bound, the least "
        "that the test can give.",
        [
            {
                **case_cells(case),
                "method": study.name(a),
                "against": study.name(b),
                **difference_cells(test),
            }
            for case in cases
            for (a, b), test in case.ranking_tests.items()
        ],
        title="Tests between every two methods",
        collapsed=True,
        group_by=CASE_COLUMNS,
    )


def ablation(study: Study, cases: list[Case]) -> Table:
    """Return each variant's result, and its difference from its base method."""
    rows = []
    for case in cases:
        heading = "deployed TPIR %" if case.ranks_by_deployed_tpir else measure_heading(case)
        for (variant, base), test in case.ablation_tests.items():
            rows.append(
                {
                    **case_cells(case),
                    "variant": study.name(variant),
                    heading: format_percent(case.estimate(case.ranked_hits(case.sweeps[variant])).value),
                    "base method": study.name(base),
                    **difference_cells(test),
                }
            )
    return Table(
        file_stem(cases, "ablation"),
        f"Each variant against its base method on {protocol_title(study, cases)}. A difference is the "
        f"variant minus the base. {DIFFERENCES} The p-values are from paired tests with Holm's "
        f"correction. {CROSS_VALIDATED}",
        rows,
        title="Ablation: variants against their base method",
        group_by=CASE_COLUMNS,
    )


def subsets(study: Study, cases: list[Case]) -> Table:
    """Return each method's result on each subset of the probes. The table is empty without subsets."""
    subject = f"The {measure_name(cases[0])} (%) on subsets of the probes of {protocol_title(study, cases)}."
    return Table(
        file_stem(cases, "subsets"),
        f"{subject} {CROSS_VALIDATED}",
        [
            case_cells(case)
            | {"method": study.name(sweep.name)}
            | {
                name: format_percent(sweep.cross_validated_hits[mask].mean())
                for name, mask in case.subsets.items()
            }
            | {"measured FPIR %": format_percent(case.measured_fpir(sweep))}
            for case in cases
            if len(case.subsets) > 1
            for sweep in case.ranked
        ],
        title="Results by subset of the probes",
        collapsed=_has_occlusion(cases),
        bold_highest=tuple(name for case in cases for name in case.subsets),
        group_by=CASE_COLUMNS,
    )


def occlusion_curves(cases: list[Case]) -> dict[tuple[int, str, str], dict[float, float]]:
    """Return the accuracy by occluded fraction, for each (photos per person, occluder, method).

    A case without occlusion is the point at 0 of every occluder's curve.
    """

    def fraction(case: Case) -> float:
        return case.occlusion.fraction if case.occlusion else 0

    curves: dict[tuple[int, str, str], dict[float, float]] = defaultdict(dict)
    for occluder in dict.fromkeys(case.occlusion.occluder_name for case in cases if case.occlusion):
        for case in sorted(cases, key=fraction):
            if case.occlusion and case.occlusion.occluder_name != occluder:
                continue
            for sweep in case.sweeps.values():
                if sweep.can_meet_fpir:
                    curve = curves[case.gallery_size, occluder, sweep.name]
                    curve[fraction(case)] = case.estimate(sweep.cross_validated_hits).value
    return dict(curves)


def occlusion(study: Study, cases: list[Case]) -> Table:
    """Return the `occlusion_curves` as a table, with a column for each occluded fraction."""
    rows = [
        {"photos per person": size, "synthetic occluder": occluder, "method": study.name(method)}
        | {f"{100 * fraction:g}%": format_percent(accuracy) for fraction, accuracy in curve.items()}
        for (size, occluder, method), curve in occlusion_curves(cases).items()
    ]
    return Table(
        file_stem(cases, "occlusion"),
        f"The {measure_name(cases[0])} (%) on {protocol_title(study, cases)}. Each column is a share of the "
        f"probe that a synthetic occluder hides. {CROSS_VALIDATED}",
        rows,
        title="Results under occlusion",
        bold_highest=tuple(heading for row in rows for heading in row if heading.endswith("%")),
        group_by=CASE_COLUMNS,
    )
