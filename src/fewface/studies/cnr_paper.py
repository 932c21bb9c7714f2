"""The report section on the CNR paper, Iqbal et al. (2018): its tables and claims, as measured here.

Datasets, protocols and methods are found by the names that experiments/cnr-paper.yaml gives them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Section, Table, format_interval, format_number, format_percent
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.studies.claims import ClaimEvidence, claims_table, finding_from_test, summarize_verdicts
from fewface.studies.coefficients import CNRCoefficients

PAPER = (
    "Iqbal et al. (2018), “Robust Face Recognition under Limited Training Sample Scenario using Linear "
    "Representation”"
)
SOURCE = "KSII Transactions on Internet and Information Systems, doi:10.3837/tiis.2018.07.011"
BASELINES = ("crc", "ns", "2dpca", "virtual-faces")
# The quoted accuracy (%) of each method, by dataset and subset.
TABLE_1: dict[tuple[str, str], dict[str, float]] = {
    ("orl", "all"): {"cnr": 73.9, "crc": 67, "ns": 63, "2dpca": 62, "virtual-faces": 68.22},
    ("ar", "illumination"): {"cnr": 92.5, "crc": 82.4, "ns": 78, "2dpca": 50.2, "virtual-faces": 51},
    ("ar", "expression"): {"cnr": 88.3, "crc": 84.1, "ns": 78.4, "2dpca": 83, "virtual-faces": 84},
    ("ar", "occlusion"): {"cnr": 80, "crc": 78.3, "ns": 68.2, "2dpca": 21, "virtual-faces": 27},
    ("ar", "illumination-occlusion"): {
        "cnr-no-patches": 72,
        "crc": 68,
        "ns": 61,
        "cnr": 85,
        "crc-patches": 76,
        "ns-patches": 67,
    },
}
# The quoted accuracy (%) on Extended Yale B, with 1 to 5 gallery photos per person.
TABLE_2 = {
    "cnr": (68, 72.5, 78.5, 86, 90),
    "crc": (62, 69.5, 75, 76, 79),
    "2dpca": (32, 48, 62, 68, 73),
    "virtual-faces": (39.5, 56, 65, 70, 77),
}
# The quoted seconds for a whole dataset.
TABLE_3: dict[str, dict[str, float]] = {
    "orl": {"cnr": 9.8, "crc": 1.4, "ns": 11.5, "2dpca": 50},
    "yaleb": {"cnr": 69.1, "crc": 10.5, "ns": 77, "2dpca": 343.1},
    "ar": {"cnr": 64, "crc": 15, "ns": 77, "2dpca": 180},
}
_ACCURACY_NOTE = (
    "Quoted figures are the paper's. Measured ones are cross-validated: each person is scored at the setting "
    "that did best on other people. The best on the test set is biased upwards."
)
_ACCURACY_COLUMNS = ("quoted %", "measured %")


def _find_case(study: Study, dataset: str, gallery_size: int = 1) -> Case | None:
    """Return the case that reproduces the paper's experiment on a dataset, or None if it was not run."""
    if gallery_size > 1:
        protocol = "more-photos"
    elif dataset == "ar":
        protocol = "first-day"
    else:
        protocol = "neutral"
    return next(iter(study.find_cases(dataset, protocol, gallery_size)), None)


def _accuracy_cells(case: Case | None, subset: str, method: str, quoted: float) -> dict[str, Any]:
    """Return the cells of a row that put a method's measured accuracy beside the quoted one."""
    if case is None or method not in case.sweeps or subset not in case.subsets:
        return {"quoted %": quoted, "measured %": "not run"}
    sweep, among = case.sweeps[method], case.subsets[subset]
    measured = case.estimate(sweep.cross_validated_hits, among)
    return {
        "quoted %": quoted,
        "measured %": format_percent(measured.value),
        "95% interval": format_interval(measured),
        "best on the test set %": format_percent(sweep.correct[:, among].mean(axis=1).max()),
    }


def _seconds_per_split(case: Case | None, method: str) -> float | None:
    """Return the time to fit and to identify all probes, at the most common cross-validated grid point."""
    if case is None or method not in case.sweeps:
        return None
    sweep = case.sweeps[method]
    result = sweep.results[np.bincount(sweep.cross_validated_points).argmax()]
    return float(result["seconds"].sum() + result["fit_seconds"].sum()) / len(case.roles)


def _one_photo_table(study: Study) -> Table:
    rows = [
        {"dataset": study.name(dataset), "probes": subset, "method": study.name(method)}
        | _accuracy_cells(_find_case(study, dataset), subset, method, quoted)
        for (dataset, subset), figures in TABLE_1.items()
        for method, quoted in figures.items()
    ]
    return Table(
        "table-1",
        f"The paper's Table 1: one gallery photo per person, on ORL and AR. {_ACCURACY_NOTE}",
        rows,
        title="The paper's Table 1: one photo per person",
        bold_highest=_ACCURACY_COLUMNS,
        group_by=("dataset", "probes"),
    )


def _more_photos_table(study: Study) -> Table:
    rows = [
        {"photos per person": size, "method": study.name(method)}
        | _accuracy_cells(_find_case(study, "yaleb", size), "all", method, quoted[size - 1])
        for size in range(1, 6)
        for method, quoted in TABLE_2.items()
    ]
    return Table(
        "table-2",
        f"The paper's Table 2: Extended Yale B, with the frontal photo and random others. {_ACCURACY_NOTE}",
        rows,
        title="The paper's Table 2: more photos",
        bold_highest=_ACCURACY_COLUMNS,
        group_by=("photos per person",),
    )


def _time_table(study: Study) -> Table:
    rows = []
    for dataset, figures in TABLE_3.items():
        for method, quoted in figures.items():
            seconds = _seconds_per_split(_find_case(study, dataset), method)
            rows.append(
                {
                    "dataset": study.name(dataset),
                    "method": study.name(method),
                    "quoted s": quoted,
                    "measured s": "not run" if seconds is None else format_number(seconds),
                }
            )
    caption = (
        "The paper's Table 3: seconds to fit and to identify every probe, on one thread, for the method "
        "alone without its features. The quoted times are from other code on another machine, so only their "
        "order can be compared."
    )
    return Table(
        "table-3",
        caption,
        rows,
        title="The paper's Table 3: time",
        bold_lowest=("quoted s", "measured s"),
        group_by=("dataset",),
    )


def _cnr_beats(study: Study, cases: dict[str, Case | None], others: tuple[str, ...]) -> ClaimEvidence:
    """Return the paired tests of CNR against some other methods. Each case's key labels its findings."""
    evidence = []
    for case_label, case in cases.items():
        if case is None:
            continue
        tests = case.ranking_tests | case.ablation_tests
        for other in others:
            if ("cnr", other) in tests or (other, "cnr") in tests:
                label = f"{case_label} {study.name(other)}" if len(others) > 1 else case_label
                evidence.append(finding_from_test(label.strip(), case.compare("cnr", other)))
    return evidence


def _cnr_reaches_quoted(cases: dict[str, Case | None], quoted_figures: tuple[float, ...]) -> ClaimEvidence:
    """Return whether the top of CNR's interval reaches the quoted accuracy (%) in each case."""
    evidence = []
    for (label, case), quoted in zip(cases.items(), quoted_figures, strict=True):
        if case and "cnr" in case.sweeps:
            measured = case.estimate(case.sweeps["cnr"].cross_validated_hits)
            text = f"{label} {format_percent(measured.value)} ({format_interval(measured)}), quoted {quoted}"
            evidence.append((text, 1 if round(100 * measured.high, 1) >= quoted else -1))
    return evidence


def _cnr_is_faster(study: Study, cases: dict[str, Case | None], others: tuple[str, ...]) -> ClaimEvidence:
    """Return CNR's time as a multiple of that of each other method, in each case."""
    evidence = []
    for label, case in cases.items():
        cnr_seconds = _seconds_per_split(case, "cnr")
        for other in others:
            other_seconds = _seconds_per_split(case, other)
            if cnr_seconds and other_seconds:
                text = (
                    f"{label}: {format_number(cnr_seconds / other_seconds)}× the time of {study.name(other)}"
                )
                evidence.append((text, 1 if cnr_seconds < other_seconds else -1))
    return evidence


def _check_claims(study: Study) -> dict[str, ClaimEvidence]:
    orl, yaleb, ar = (_find_case(study, dataset) for dataset in ("orl", "yaleb", "ar"))
    one_photo = {study.name("orl"): orl, study.name("yaleb"): yaleb}
    quoted = TABLE_1["orl", "all"]["cnr"], TABLE_2["cnr"][0]
    more_photos = {f"{size} photos": _find_case(study, "yaleb", size) for size in range(2, 6)}
    occluded: dict[str, Case | None] = {
        f"{study.name(dataset)} {case.occlusion.occluder_name}": case
        for dataset in ("orl", "yaleb")
        for case in study.find_cases(dataset, "occluded")
        if case.occlusion and case.occlusion.fraction == 0.3
    }
    return {
        "CNR's quoted accuracy is within or below the measured interval": _cnr_reaches_quoted(
            one_photo, quoted
        ),
        "CNR beats the four baselines on ORL": _cnr_beats(study, {"over": orl}, BASELINES),
        "CNR beats them on Yale B with one photo": _cnr_beats(study, {"over": yaleb}, BASELINES),
        "CNR beats CRC on Yale B with two to five photos": _cnr_beats(study, more_photos, ("crc",)),
        "CNR beats the four baselines on AR": _cnr_beats(study, {"over": ar}, BASELINES),
        "Locality helps": _cnr_beats(study, one_photo, ("cnr-no-locality",)),
        "Virtual samples help": _cnr_beats(study, one_photo, ("cnr-no-virtual",)),
        "Patches help on clean probes": _cnr_beats(study, one_photo, ("cnr-no-patches",)),
        "Patches help under occlusion (synthetic, 30%)": _cnr_beats(study, occluded, ("cnr-no-patches",)),
        "CNR is faster than NS and 2DPCA": _cnr_is_faster(study, one_photo, ("ns", "2dpca")),
    }


@section(order=20, paper="cnr")
def cnr_paper_section(study: Study) -> Iterator[Section]:
    """Yield the section with the verdicts on the paper's claims, its tables and its coefficient plots."""
    claims = _check_claims(study)
    figures = []
    orl, data = _find_case(study, "orl"), study.datasets.get("orl")
    if orl and "cnr" in orl.sweeps and data and data.may_be_shown and data.patches:
        coefficients = CNRCoefficients(data, orl)
        claims["Occluded patches get smaller coefficients (ORL, synthetic scarf)"] = coefficients.evidence()
        figures = list(coefficients.figures())
    tables = [claims_table(claims), _one_photo_table(study), _more_photos_table(study), _time_table(study)]
    yield Section(
        "Against the CNR paper",
        [f"{PAPER}, {SOURCE}.", *tables, *figures],
        summarize_verdicts(PAPER, claims),
    )
