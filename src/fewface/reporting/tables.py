"""The tables of one dataset under one protocol."""

from typing import Any

from fewface.evaluation.case import Case, Sweep
from fewface.reporting.document import Table, number, p_value, percent, points, settings, slug, span
from fewface.reporting.wording import HELD_OUT, NO_CONFIDENCE, measure

TIMES = "A probe's time is that of features and method together; finding its face comes on top."


def name_of(cases: list[Case], *what: object) -> str:
    return slug(cases[0].dataset, cases[0].protocol, *what)


def _which(case: Case) -> dict[str, Any]:
    cover = f"{case.cover[0]} {case.cover[1]:.0%}" if case.cover else ""
    return {"photos a person": case.gallery_size, "synthetic occluder": cover}


def ranking_row(case: Case, sweep: Sweep) -> dict[str, Any]:
    accuracy, distances = case.estimate(sweep.headline), sweep.column("n_distances")
    top, ranked = case.ranking[0], sweep.keeps_rate
    finding = sweep.ms_face_finding[sweep.choice].mean()
    return {
        "method": sweep.name,
        f"{measure(case)} %": percent(accuracy.value) if ranked else NO_CONFIDENCE,
        "95% interval": span(accuracy) * ranked,
        "strangers named %": percent(case.strangers_named(sweep)),
        "closed-set %": percent(case.estimate(sweep.closed.headline).value) if sweep.rate else "",
        "p against first": p_value(case.compare(top.name, sweep.name).p)
        if ranked and sweep is not top
        else "",
        "distances a probe": "" if distances is None else number(sweep.held_out(distances).mean()),
        "ms a probe": number(sweep.ms_total[sweep.choice].mean()),
        "ms to find a face": number(finding) if finding else "",
        "optimistic %": percent(case.estimate(sweep.correct[sweep.best]).value) * ranked,
        "at": settings(sweep.swept[sweep.best]) * ranked,
    }


def ranking(cases: list[Case]) -> Table:
    timing = "each method running alone" if cases[0].timed else "with other jobs running, so only rough"
    return Table(
        name_of(cases, "ranking"),
        f"{HELD_OUT} Optimistic is the best grid point on the test probes themselves. "
        f"{TIMES} Times are for one thread, {timing}.",
        [_which(case) | ranking_row(case, sweep) for case in cases for sweep in case.ranking],
        folded=any(case.cover for case in cases),
    )


def paired(cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "paired-tests"),
        f"Paired sign-flip tests of {measure(cases[0])} by person, "
        "with Holm's correction over all pairs on the same probes.",
        [
            _which(case)
            | {"method": a, "against": b, "points": points(test.difference), "p": p_value(test.p)}
            for case in cases
            for (a, b), test in case.pairs.items()
        ],
        folded=True,
    )


def ablation(cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "ablation"),
        f"Each variant against the method it varies; paired tests with Holm's correction. {HELD_OUT}",
        [
            _which(case)
            | {
                "variant": variant,
                f"{measure(case)} %": percent(case.estimate(case.sweeps[variant].headline).value),
                "of": base,
                "points": points(test.difference),
                "p": p_value(test.p),
            }
            for case in cases
            for (variant, base), test in case.ablations.items()
        ],
    )


def subsets(cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "subsets"),
        f"The {measure(cases[0])} (%) on subsets of the probes. {HELD_OUT}",
        [
            _which(case)
            | {"method": sweep.name}
            | {name: percent(sweep.headline[among].mean()) for name, among in case.subsets.items()}
            | {"strangers named %": percent(case.strangers_named(sweep))}
            for case in cases
            if len(case.subsets) > 1
            for sweep in case.ranked
        ],
        folded=any(case.cover for case in cases),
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


def occlusion(cases: list[Case]) -> Table:
    return Table(
        name_of(cases, "occlusion"),
        f"The {measure(cases[0])} (%) by the share of the probe that a synthetic occluder covers. {HELD_OUT}",
        [
            {"photos a person": size, "synthetic occluder": kind, "method": method}
            | {f"{100 * part:g}%": percent(accuracy) for part, accuracy in curve.items()}
            for (size, kind, method), curve in occlusion_curves(cases).items()
        ],
    )
