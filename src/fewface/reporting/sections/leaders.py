"""The section that lists the leader of every comparison, when the opening finding describes only some."""

from collections.abc import Iterator

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import (
    Section,
    Table,
    format_p_value,
    format_percent,
    format_points,
    format_time,
)
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text import findings, wording

CAPTION = (
    "The best method of each comparison, with its lead over the second in percentage points and the "
    "corrected p-value of that lead. Where a comparison names a measure in brackets, the accuracy column "
    f"holds that measure. {wording.ROUGH_TIMES} {wording.CROSS_VALIDATED}"
)


@section(order=12)
def leaders(study: Study) -> Iterator[Section]:
    """Yield the table of leaders, if there are more comparisons than the finding describes."""
    cases = findings.comparisons(study)
    if len(cases) > findings.MAX_DESCRIBED:
        rows = [_row(study, case) for case in cases if case.ranked]
        yield Section("The best method of each comparison", [Table("leaders", CAPTION, rows)])


def _row(study: Study, case: Case) -> dict[str, str]:
    first, *others = case.ranked
    comparison = wording.case_title(study, case)
    if case.target_fpir:
        comparison += f" ({wording.ranking_measure(case)})"
    row = {
        "comparison": comparison,
        "best method": study.name(first.name),
        "accuracy %": format_percent(case.estimate(case.ranked_hits(first)).value),
        "ms per probe": format_time(wording.selected_ms(first), case.timed),
    }
    if others:
        test = case.compare(first.name, others[0].name)
        row["second"] = study.name(others[0].name)
        row["lead"] = format_points(test.difference)
        row["p-value"] = format_p_value(test.p)
    return row
