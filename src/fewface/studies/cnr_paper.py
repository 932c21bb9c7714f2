"""The tables and claims of Iqbal et al. (2018), measured beside the figures quoted from it.

Datasets, protocols and methods are found by the names that experiments/cnr-paper.yaml gives them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Section, Table, number, percent, span
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.studies.claims import Evidence, claims_table, finding, tally
from fewface.studies.coefficients import Coefficients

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
TABLE_2 = {  # Extended Yale B, for 1 to 5 gallery images a person
    "cnr": (68, 72.5, 78.5, 86, 90),
    "crc": (62, 69.5, 75, 76, 79),
    "2dpca": (32, 48, 62, 68, 73),
    "virtual-faces": (39.5, 56, 65, 70, 77),
}
TABLE_3: dict[str, dict[str, float]] = {  # seconds for a whole set
    "orl": {"cnr": 9.8, "crc": 1.4, "ns": 11.5, "2dpca": 50},
    "yaleb": {"cnr": 69.1, "crc": 10.5, "ns": 77, "2dpca": 343.1},
    "ar": {"cnr": 64, "crc": 15, "ns": 77, "2dpca": 180},
}
HOW = (
    "Quoted figures are the paper's. Measured ones use settings chosen on other people than those scored; "
    "optimistic is the best grid point on the test probes."
)


def _case(study: Study, dataset: str, size: int = 1) -> Case | None:
    protocol = "more-photos" if size > 1 else "first-day" if dataset == "ar" else "neutral"
    return next(iter(study.find(dataset, protocol, size)), None)


def _beside(case: Case | None, subset: str, method: str, quoted: float) -> dict[str, Any]:
    row = {"quoted %": quoted}
    if case is None or method not in case.sweeps or subset not in case.subsets:
        return row | {"measured %": "not run"}
    sweep, among = case.sweeps[method], case.subsets[subset]
    measured, best = case.estimate(sweep.headline, among), sweep.correct[:, among].mean(axis=1).max()
    return row | {
        "measured %": percent(measured.value),
        "95% interval": span(measured),
        "optimistic %": percent(best),
    }


def _seconds(case: Case | None, method: str) -> float | None:
    """Fitting and identifying all probes, at the grid point that most folds chose."""
    if case is None or method not in case.sweeps:
        return None
    sweep = case.sweeps[method]
    result = sweep.results[np.bincount(sweep.choice).argmax()]
    return float(result["seconds"].sum() + result["fit_seconds"].sum()) / len(case.roles)


def _tables(study: Study) -> Iterator[Table]:
    best = ("quoted %", "measured %")
    rows = [
        {"dataset": study.name(dataset), "probes": subset, "method": study.name(method)}
        | _beside(_case(study, dataset), subset, method, quoted)
        for (dataset, subset), figures in TABLE_1.items()
        for method, quoted in figures.items()
    ]
    yield Table(
        "table-1",
        f"The paper's Table 1: one gallery image a person, on ORL and AR. {HOW}",
        rows,
        title="Its Table 1: one photo a person",
        best=best,
        within=("dataset", "probes"),
    )
    rows = [
        {"photos a person": size, "method": study.name(method)}
        | _beside(_case(study, "yaleb", size), "all", method, quoted[size - 1])
        for size in range(1, 6)
        for method, quoted in TABLE_2.items()
    ]
    yield Table(
        "table-2",
        f"The paper's Table 2: Extended Yale B, with the frontal image and random others. {HOW}",
        rows,
        title="Its Table 2: more photos",
        best=best,
        within=("photos a person",),
    )
    rows = [
        {"dataset": study.name(dataset), "method": study.name(method), "quoted s": quoted}
        | {"measured s": "not run" if (s := _seconds(_case(study, dataset), method)) is None else number(s)}
        for dataset, figures in TABLE_3.items()
        for method, quoted in figures.items()
    ]
    caption = (
        "The paper's Table 3: seconds to fit and to identify every probe, on one thread: the method alone, "
        "without its features. The quoted times are from other code on another machine, so only their "
        "order compares."
    )
    yield Table(
        "table-3",
        caption,
        rows,
        title="Its Table 3: time",
        least=("quoted s", "measured s"),
        within=("dataset",),
    )


def _beats(study: Study, cases: dict[str, Case | None], others: tuple[str, ...]) -> Evidence:
    return [
        finding(f"{where} {study.name(other) if len(others) > 1 else ''}".strip(), case.compare("cnr", other))
        for where, case in cases.items()
        for other in others
        if case and ((case.pairs | case.ablations).keys() & {("cnr", other), (other, "cnr")})
    ]


def _claims(study: Study) -> dict[str, Evidence]:
    orl, yaleb = _case(study, "orl"), _case(study, "yaleb")
    one = {study.name("orl"): orl, study.name("yaleb"): yaleb}
    more = {f"{size} photos": _case(study, "yaleb", size) for size in range(2, 6)}
    covered: dict[str, Case | None] = {
        f"{study.name(dataset)} {case.cover[0]}": case
        for dataset in ("orl", "yaleb")
        for case in study.find(dataset, "occluded")
        if case.cover and case.cover[1] == 0.3
    }
    reached, faster = [], []
    for (dataset, case), quoted in zip(
        one.items(), (TABLE_1["orl", "all"]["cnr"], TABLE_2["cnr"][0]), strict=True
    ):
        if case and "cnr" in case.sweeps:
            measured = case.estimate(case.sweeps["cnr"].headline)
            text = f"{dataset} {percent(measured.value)} ({span(measured)}), quoted {quoted}"
            reached.append((text, 1 if 100 * measured.high >= quoted else -1))
        for other in ("ns", "2dpca"):
            if (ours := _seconds(case, "cnr")) and (theirs := _seconds(case, other)):
                faster.append(
                    (
                        f"{dataset}: {number(ours / theirs)}× the time of {study.name(other)}",
                        1 if ours < theirs else -1,
                    )
                )
    return {
        "CNR's quoted accuracy is within or below the measured interval": reached,
        "CNR beats the four baselines on ORL": _beats(study, {"over": orl}, BASELINES),
        "CNR beats them on Yale B with one photo": _beats(study, {"over": yaleb}, BASELINES),
        "CNR beats CRC on Yale B with two to five photos": _beats(study, more, ("crc",)),
        "CNR beats the four baselines on AR": _beats(study, {"over": _case(study, "ar")}, BASELINES),
        "Locality helps": _beats(study, one, ("cnr-no-locality",)),
        "Virtual samples help": _beats(study, one, ("cnr-no-virtual",)),
        "Patches help on clean probes": _beats(study, one, ("cnr-no-patches",)),
        "Patches help under occlusion (synthetic, 30%)": _beats(study, covered, ("cnr-no-patches",)),
        "CNR is faster than NS and 2DPCA": faster,
    }


@section(order=20, paper="cnr")
def against_the_paper(study: Study) -> Iterator[Section]:
    claims, figures = _claims(study), []
    orl, data = _case(study, "orl"), study.datasets.get("orl")
    if orl and "cnr" in orl.sweeps and data and data.may_be_shown and data.patches:
        codes = Coefficients(data, orl)
        claims["Covered patches get smaller coefficients (ORL, synthetic scarf)"] = codes.evidence()
        figures = list(codes.figures())
    yield Section(
        "Against the CNR paper",
        [f"{PAPER}, {SOURCE}.", claims_table(claims), *_tables(study), *figures],
        tally(PAPER, claims),
    )
