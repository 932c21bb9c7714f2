"""The tables of one dataset under one protocol."""

from collections import Counter
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import Table, number, p_value, percent, points, settings, slug, span
from fewface.reporting.study import Study
from fewface.reporting.tables.results import deployed_measures
from fewface.reporting.text.wording import (
    HELD_OUT,
    NO_CONFIDENCE,
    cover,
    measure,
    milliseconds,
    photos,
    ranked_by,
    title_of,
)

TIMES = "A probe's time is that of features and method together; finding its face comes on top."
WHICH = ("photos a person", "synthetic occluder")


def name_of(cases: list[Case], *what: object) -> str:
    return slug(cases[0].dataset, cases[0].protocol, *what)


def _which(case: Case) -> dict[str, Any]:
    return dict(zip(WHICH, (case.gallery_size, cover(case)), strict=True))


def _is_covered(cases: list[Case]) -> bool:
    return any(case.cover for case in cases)


def ranking_row(study: Study, case: Case, sweep: Sweep) -> dict[str, Any]:
    accuracy, distances = case.estimate(sweep.headline), sweep.column("n_distances")
    top, ranked = case.ranking[0], sweep.keeps_rate
    finding = sweep.ms_face_finding[sweep.choice].mean()
    figures = deployed_measures(case, sweep.name)
    deployed = {
        "deployed TPIR %": percent(figures["deployed_tpir"]),
        "deployed FPIR %": percent(figures["deployed_fpir"]),
    }
    return {
        "method": study.name(sweep.name),
        **(deployed if case.ranks_deployed else {}),
        f"{measure(case)} %": percent(accuracy.value) if ranked else NO_CONFIDENCE,
        "95% interval": span(accuracy) * ranked,
        "strangers named %": percent(case.strangers_named(sweep)),
        **deployed,
        "closed-set %": percent(case.estimate(sweep.closed.headline).value) if sweep.rate else "",
        "p against first": p_value(case.compare(top.name, sweep.name).p)
        if ranked and sweep is not top
        else "",
        "distances a probe": "" if distances is None else number(sweep.held_out(distances).mean()),
        "ms a probe": number(milliseconds(sweep)),
        "ms to find a face": number(finding) if finding else "",
    }


def optimistic(case: Case, sweep: Sweep) -> dict[str, str]:
    return {"optimistic %": percent(case.estimate(sweep.correct[sweep.best]).value) * sweep.keeps_rate}


def ranking(study: Study, cases: list[Case], numbered: bool) -> Table:
    """Of the cases of one gallery size. Its name is `numbered` by that size if there are others."""
    size = cases[0].gallery_size
    timing = "each method running alone" if cases[0].timed else "with other jobs running, so only rough"
    return Table(
        name_of(cases, "ranking", *[size] * numbered),
        f"The methods on {title_of(study, cases)}, with {photos(size)}. {HELD_OUT} "
        f"{TIMES} Times are for one thread, {timing}.",
        [
            {"synthetic occluder": cover(case)} | ranking_row(study, case, sweep)
            for case in cases
            for sweep in case.ranking
        ],
        title=f"Ranking with {photos(size)}",
        folded=_is_covered(cases),
        best=(f"{measure(cases[0])} %", "deployed TPIR %", "closed-set %"),
        within=WHICH,
    )


def _chosen(sweep: Sweep) -> str:
    """The grid points behind the headline, each with the number of folds that chose it."""
    firsts = np.unique(sweep.probes.fold, return_index=True)[1]
    counts = Counter(sweep.choice[firsts].tolist()).most_common()
    return "; ".join(f"{settings(sweep.swept[point])} ({n} of {len(firsts)} folds)" for point, n in counts)


def chosen_settings(study: Study, cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "settings"),
        f"The settings on {title_of(study, cases)}: those behind the {measure(cases[0])}, and apart from "
        "them the best on the probes scored, which is optimistic.",
        [
            _which(case)
            | {
                "method": study.name(sweep.name),
                f"{measure(case)} %": percent(case.estimate(sweep.headline).value),
                "chosen on other people": _chosen(sweep),
            }
            | optimistic(case, sweep)
            | {"optimistic setting": settings(sweep.swept[sweep.best])}
            for case in cases
            for sweep in [*case.ranked, *(case.sweeps[variant] for variant, _ in case.ablations)]
            if len(sweep.swept) > 1
        ],
        title="Settings chosen",
        folded=_is_covered(cases),
        within=WHICH,
    )


def paired(study: Study, cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "paired-tests"),
        f"Paired sign-flip tests of {ranked_by(cases[0])} by person on {title_of(study, cases)}, "
        "with Holm's correction over all pairs on the same probes.",
        [
            _which(case)
            | {"method": study.name(a), "against": study.name(b)}
            | {"points": points(test.difference), "p": p_value(test.p)}
            for case in cases
            for (a, b), test in case.pairs.items()
        ],
        title="Every pair of methods",
        folded=True,
        within=WHICH,
    )


def ablation(study: Study, cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "ablation"),
        f"Each variant against the method it varies, on {title_of(study, cases)}; "
        f"paired tests with Holm's correction. {HELD_OUT}",
        [
            _which(case)
            | {
                "variant": study.name(variant),
                f"{ranked_by(case)} %": percent(case.estimate(case.ranked_hits(case.sweeps[variant])).value),
                "of": study.name(base),
                "points": points(test.difference),
                "p": p_value(test.p),
            }
            for case in cases
            for (variant, base), test in case.ablations.items()
        ],
        title="What each part is worth",
        within=WHICH,
    )


def subsets(study: Study, cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "subsets"),
        f"The {measure(cases[0])} (%) on subsets of the probes of {title_of(study, cases)}. {HELD_OUT}",
        [
            _which(case)
            | {"method": study.name(sweep.name)}
            | {name: percent(sweep.headline[among].mean()) for name, among in case.subsets.items()}
            | {"strangers named %": percent(case.strangers_named(sweep))}
            for case in cases
            if len(case.subsets) > 1
            for sweep in case.ranked
        ],
        title="By kind of probe",
        folded=_is_covered(cases),
        best=tuple(name for case in cases for name in case.subsets),
        within=WHICH,
    )


def occlusion_curves(cases: list[Case]) -> dict[tuple[int, str, str], dict[float, float]]:
    """Accuracy by fraction covered, for each gallery size, occluder and method."""
    curves: dict[tuple[int, str, str], dict[float, float]] = {}
    kinds = dict.fromkeys(case.cover[0] for case in cases if case.cover)
    for kind in kinds:
        for case in sorted(cases, key=lambda case: case.cover[1] if case.cover else 0):
            if case.cover is None or case.cover[0] == kind:
                for sweep in (sweep for sweep in case.sweeps.values() if sweep.keeps_rate):
                    curve = curves.setdefault((case.gallery_size, kind, sweep.name), {})
                    curve[case.cover[1] if case.cover else 0] = case.estimate(sweep.headline).value
    return curves


def occlusion(study: Study, cases: list[Case]) -> Table:
    rows = [
        {"photos a person": size, "synthetic occluder": kind, "method": study.name(method)}
        | {f"{100 * part:g}%": percent(accuracy) for part, accuracy in curve.items()}
        for (size, kind, method), curve in occlusion_curves(cases).items()
    ]
    return Table(
        name_of(cases, "occlusion"),
        f"The {measure(cases[0])} (%) on {title_of(study, cases)}, by the share of the probe that a "
        f"synthetic occluder covers. {HELD_OUT}",
        rows,
        title="As more of the face is covered",
        best=tuple(name for row in rows for name in row if name.endswith("%")),
        within=WHICH,
    )
