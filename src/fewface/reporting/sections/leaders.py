"""The leader of every comparison, where the opening finding tells only of some."""

from collections.abc import Iterator

from fewface.reporting.document import Section, Table, number, p_value, percent, points
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text import findings, wording


@section(order=12)
def leaders(study: Study) -> Iterator[Section]:
    cases, rows = findings.comparisons(study), []
    for case in (case for case in cases if case.ranked and len(cases) > findings.MAX_TOLD):
        first = case.ranked[0]
        row = {
            "comparison": wording.where(study, case) + f" ({wording.ranked_by(case)})" * bool(case.rate),
            "first": study.name(first.name),
            "accuracy %": percent(case.estimate(case.ranked_hits(first)).value),
            "ms a probe": "≈" * (not case.timed) + number(wording.milliseconds(first), 2),
        }
        for second in case.ranked[1:2]:
            test = case.compare(first.name, second.name)
            row |= {
                "second": study.name(second.name),
                "points": points(test.difference),
                "p": p_value(test.p),
            }
        rows.append(row)
    caption = (
        "The first method of each comparison, its lead over the second, and the corrected p of that lead. "
        f"Times with ≈ were taken beside other jobs. {wording.HELD_OUT}"
    )
    yield Section("Who leads where", [Table("leaders", caption, rows)])
