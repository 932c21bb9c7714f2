"""The tables of one case of verification."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.evaluation.verification.groups import Groups, shared_rate
from fewface.reporting.document import (
    Table,
    number,
    p_value,
    percent,
    points,
    settings,
    slug,
    span,
    with_span,
)
from fewface.reporting.study import Study
from fewface.reporting.text.verification_findings import DIGITS
from fewface.reporting.text.wording import rate, where

RATES = {"fmr": "false matches", "fnmr": "false non-matches", "no_face": "no face"}
INTERVALS = "In brackets, 95% intervals."


def name_of(case: PairCase, what: str) -> str:
    return slug(case.dataset, case.full_protocol, what)


def ranking_row(study: Study, case: PairCase, sweep: PairSweep) -> dict[str, Any]:
    scored, ms = sweep.headline, sweep.ms_a_pair()
    test = case.accuracy_tests.get((case.ranking[0].name, sweep.name))
    return {
        "method": study.name(sweep.name),
        "accuracy %": percent(scored.accuracy.value if scored.accuracy else None, DIGITS),
        "95% interval": span(scored.accuracy, DIGITS) if scored.accuracy else "",
        "± over folds": percent(scored.fold_error, DIGITS),
        "p against first": p_value(test.p) if test else "",
        "EER %": with_span(scored.eer, DIGITS),
        "AUC %": with_span(scored.auc, DIGITS),
        "rank-1 %": with_span(sweep.rank_1),
        "pairs": "" if case.same_pairs else f"{len(scored.scores):,}",
        "ms a pair": "" if ms is None else "≈" * (not case.timed) + number(ms, 2),
    }


def ranking(study: Study, case: PairCase) -> Table:
    rough = " Times with ≈ were taken beside other jobs." * (case.cohort is not None and not case.timed)
    return Table(
        name_of(case, "verification"),
        f"Verification on {where(study, case)}. {INTERVALS}{rough}",
        [ranking_row(study, case, sweep) for sweep in case.ranking],
        title="Ranking on pairs",
        best=("accuracy %", "AUC %"),
        least=("EER %",),
    )


def true_accepts(study: Study, case: PairCase) -> Table:
    columns = {f"at {rate(own)} FAR": own for own in case.rates}
    return Table(
        name_of(case, "true-accepts"),
        f"The true-accept rate (%), or share of genuine pairs accepted, on {where(study, case)}, at each "
        f"false-accept rate (FAR) that the pairs support. These are points of the ROC curve. {INTERVALS}",
        [
            {"method": study.name(sweep.name)}
            | {column: with_span(sweep.headline.tar(own), DIGITS) for column, own in columns.items()}
            for sweep in case.ranking
            if columns
        ],
        title="True accepts at each false-accept rate",
        best=tuple(columns),
    )


def chosen_settings(study: Study, case: PairCase) -> Table:
    def chosen(sweep: PairSweep) -> str:
        counts, n = Counter(sweep.choices).most_common(), len(sweep.choices)
        return "; ".join(f"{settings(sweep.swept[point])} ({own} of {n})" for point, own in counts)

    return Table(
        name_of(case, "settings"),
        f"The settings on {where(study, case)}, and how many of the folds or pairs of folds chose each.",
        [
            {"method": study.name(s.name), "chosen on other folds": chosen(s)}
            for s in case.ranking
            if s.swept[1:]
        ],
        title="Settings chosen",
    )


def paired(study: Study, case: PairCase) -> Table:
    rows = []
    for (a, b), auc in case.auc_tests.items():
        rows.append({"method": study.name(a), "against": study.name(b)})
        rows[-1]["shared pairs"] = "" if case.same_pairs else f"{len(case.matched[a, b][0].scores):,}"
        for name, test in {"accuracy": case.accuracy_tests.get((a, b)), "AUC": auc}.items():
            if test:
                rows[-1] |= {
                    f"{name}, points": points(test.difference, DIGITS),
                    f"{name}, p": p_value(test.p),
                }
    caption = f"Paired t-tests on {where(study, case)}, with Holm's correction over all pairs of methods."
    return Table(name_of(case, "paired-tests"), caption, rows, title="Every pair of methods", folded=True)


def groups(study: Study, case: PairCase) -> Iterator[Table]:
    able, shared = (
        [sweep for sweep in case.ranking if sweep.headline.roc and sweep.trials.tags],
        shared_rate(case),
    )
    found = {study.name(sweep.name): Groups(sweep.headline, shared) for sweep in able}
    at = f"a false-match rate of at most {rate(shared)}" if shared else "equal error rates"
    which = "both photos have" if all(sweep.trials.both_tagged for sweep in able) else "either photo has"
    yield Table(
        name_of(case, "groups"),
        f"Errors by tag on {where(study, case)}. Each method has one threshold, which gives {at} over all "
        f"pairs. A pair is in a group if {which} the tag. "
        f"The tags are given with the data: none is inferred from a face. {INTERVALS}",
        [
            {"method": method, "threshold": f"{own.threshold:.4g}", "group": tag}
            | dict(zip(("genuine pairs", "impostor pairs"), own.counts(tag), strict=True))
            | {f"{RATES[name]} %": with_span(value, DIGITS) for name, value in rates._asdict().items()}
            for method, own in found.items()
            for tag, rates in own.rates.items()
        ],
        title="Groups at one threshold",
        within=("method",),
    )
    yield Table(
        name_of(case, "group-gaps"),
        f"The largest gap between two groups in each rate, on {where(study, case)}. Its interval is "
        "widened for having picked the largest, so a gap whose interval is above 0 is more than chance.",
        [
            {"method": method, "rate": RATES[gap.rate], "highest": gap.highest, "lowest": gap.lowest}
            | {"gap, points": percent(gap.size.value, DIGITS)}
            | {"from": points(gap.size.low, DIGITS), "to": points(gap.size.high, DIGITS)}
            for method, own in found.items()
            for gap in own.gaps()
            if gap.size.value
        ],
        title="The largest gaps",
        within=("method",),
    )
