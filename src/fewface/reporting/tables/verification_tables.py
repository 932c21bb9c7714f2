"""The tables of one case of verification."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.evaluation.verification.groups import GroupAnalysis, group_threshold_fmr
from fewface.reporting.document import (
    Table,
    difference_cells,
    format_estimate,
    format_interval,
    format_p_value,
    format_percent,
    format_points,
    format_setting,
    format_time,
    slug,
)
from fewface.reporting.study import Study
from fewface.reporting.text.verification_findings import PAIR_DIGITS
from fewface.reporting.text.wording import DIFFERENCES, INTERVALS, ROUGH_TIMES, case_title, format_rate

RATE_NAMES = {"fmr": "false matches", "fnmr": "false non-matches", "no_face": "no face"}


def pair_file_stem(case: PairCase, suffix: str) -> str:
    """Return the file name, without an extension, of one of a case's tables or plots."""
    return slug(case.dataset, case.full_protocol, suffix)


def ranking(study: Study, case: PairCase) -> Table:
    """Return the table of all methods, most accurate first."""
    caption = f"Verification on {case_title(study, case)}. {INTERVALS}"
    # Score files have neither a background gallery nor times.
    if case.background_people is not None and not case.timed:
        caption += f" {ROUGH_TIMES}"
    return Table(
        pair_file_stem(case, "verification"),
        caption,
        [_ranking_row(study, case, sweep) for sweep in case.ranking],
        title="Ranking on pairs",
        bold_highest=("accuracy %", "AUC %"),
        bold_lowest=("EER %",),
    )


def _ranking_row(study: Study, case: PairCase, sweep: PairSweep) -> dict[str, Any]:
    scored = sweep.cross_validated_metrics
    ms = sweep.ms_per_pair()
    test = case.accuracy_tests.get((case.ranking[0].name, sweep.name))
    return {
        "method": study.name(sweep.name),
        "accuracy %": format_percent(scored.accuracy.value, PAIR_DIGITS) if scored.accuracy else "",
        "95% interval": format_interval(scored.accuracy, PAIR_DIGITS) if scored.accuracy else "",
        "± over folds": format_percent(scored.fold_error, PAIR_DIGITS),
        "p-value against first": format_p_value(test) if test else "",
        "EER %": format_estimate(scored.eer, PAIR_DIGITS),
        "AUC %": format_estimate(scored.auc, PAIR_DIGITS),
        "rank-1 %": format_estimate(sweep.rank_1),
        "pairs": "" if case.same_pairs else f"{len(scored.scores):,}",
        "ms per pair": "" if ms is None else format_time(ms, case.timed),
    }


def true_accept_rates(study: Study, case: PairCase) -> Table:
    """Return each method's TAR at each FAR that the pairs support. The table is empty if there is none."""
    rates = {f"TAR % at {format_rate(rate)} FAR": rate for rate in case.reported_fars}
    rows = []
    if rates:
        for sweep in case.ranking:
            row = {"method": study.name(sweep.name)}
            for heading, rate in rates.items():
                row[heading] = format_estimate(sweep.cross_validated_metrics.tar(rate), PAIR_DIGITS)
            rows.append(row)
    return Table(
        pair_file_stem(case, "true-accepts"),
        f"Points of the ROC curve on {case_title(study, case)}. The true-accept rate (TAR) is the share of "
        "genuine pairs accepted, and the false-accept rate (FAR) is the share of impostor pairs accepted. A "
        f"FAR is shown only if there are enough pairs to measure it. {INTERVALS}",
        rows,
        title="True-accept rate at each false-accept rate",
        bold_highest=tuple(rates),
    )


def selected_settings(study: Study, case: PairCase) -> Table:
    """Return the settings that cross-validation selected, for each method that has more than one."""

    def describe_choices(sweep: PairSweep) -> str:
        return "; ".join(
            f"{format_setting(sweep.swept[point])} ({count} of {len(sweep.cross_validated_points)})"
            for point, count in Counter(sweep.cross_validated_points).most_common()
        )

    return Table(
        pair_file_stem(case, "settings"),
        f"The hyperparameter settings that cross-validation selected on {case_title(study, case)}. Brackets "
        "say for how many of the folds, or pairs of folds, each was selected.",
        [
            {"method": study.name(sweep.name), "selected by cross-validation": describe_choices(sweep)}
            for sweep in case.ranking
            if len(sweep.swept) > 1
        ],
        title="Selected hyperparameters",
    )


def paired_tests_table(study: Study, case: PairCase) -> Table:
    """Return the differences in accuracy and in AUC between every two methods, with their p-values."""
    rows = []
    for (a, b), auc_test in case.auc_tests.items():
        row = {
            "method": study.name(a),
            "against": study.name(b),
            "shared pairs": ""
            if case.same_pairs
            else f"{len(case.metrics_on_shared_pairs[a, b][0].scores):,}",
        }
        for measure, test in {"accuracy": case.accuracy_tests.get((a, b)), "AUC": auc_test}.items():
            if test:
                row |= difference_cells(test, PAIR_DIGITS, measure)
        rows.append(row)
    return Table(
        pair_file_stem(case, "paired-tests"),
        f"Paired t-tests on {case_title(study, case)}. {DIFFERENCES} The p-values "
        "have Holm's correction for all pairs of methods.",
        rows,
        title="Tests between every two methods",
        collapsed=True,
    )


def group_tables(study: Study, case: PairCase) -> Iterator[Table]:
    """Yield the error rates of each tag's group, and the largest gaps. Both are empty without tags."""
    sweeps = [sweep for sweep in case.ranking if sweep.cross_validated_metrics.roc and sweep.pairs.tags]
    fmr = group_threshold_fmr(case)
    by_method = {
        study.name(sweep.name): GroupAnalysis(sweep.cross_validated_metrics, fmr) for sweep in sweeps
    }
    operating_point = f"a false-match rate of at most {format_rate(fmr)}" if fmr else "the equal error rate"
    tagged = "both photos have" if all(sweep.pairs.both_tagged for sweep in sweeps) else "either photo has"
    yield Table(
        pair_file_stem(case, "groups"),
        f"Error rates by group on {case_title(study, case)}. Each method has one threshold, which gives "
        f"{operating_point} over all pairs. A pair is in a group if {tagged} the group's tag. "
        f"The tags are given with the data: none is inferred from a face. {INTERVALS}",
        [row for method, groups in by_method.items() for row in _group_rows(method, groups)],
        title="Error rates by group",
        group_by=("method",),
    )
    yield Table(
        pair_file_stem(case, "group-gaps"),
        f"The largest gap between two groups in each error rate on {case_title(study, case)}, in percentage "
        "points. Its 95% interval is widened because the largest of several gaps was picked, so a gap whose "
        "interval is above 0 is statistically significant.",
        [row for method, groups in by_method.items() for row in _gap_rows(method, groups)],
        title="The largest gaps between groups",
        group_by=("method",),
    )


def _group_rows(method: str, groups: GroupAnalysis) -> Iterator[dict[str, Any]]:
    for tag, rates in groups.rates.items():
        n_genuine, n_impostor = groups.counts(tag)
        row = {
            "method": method,
            "threshold": f"{groups.threshold:.4g}",
            "group": tag,
            "genuine pairs": n_genuine,
            "impostor pairs": n_impostor,
        }
        for name, estimate in rates._asdict().items():
            row[f"{RATE_NAMES[name]} %"] = format_estimate(estimate, PAIR_DIGITS)
        yield row


def _gap_rows(method: str, groups: GroupAnalysis) -> Iterator[dict[str, Any]]:
    for gap in groups.gaps():
        if gap.size.value:
            yield {
                "method": method,
                "rate": RATE_NAMES[gap.rate],
                "highest group": gap.highest,
                "lowest group": gap.lowest,
                "gap": format_percent(gap.size.value, PAIR_DIGITS),
                "interval from": format_points(gap.size.low, PAIR_DIGITS),
                "interval to": format_points(gap.size.high, PAIR_DIGITS),
            }
