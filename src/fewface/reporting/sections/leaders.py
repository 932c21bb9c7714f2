"""The sections that sum up a study with more comparisons than the opening finding describes."""

from collections.abc import Iterator
from itertools import combinations

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Figure, Section, Table, difference_cells, format_percent, format_time
from fewface.reporting.plots.accuracy_plots import DOT_STYLE
from fewface.reporting.plots.lines import Axis, Line, plot_lines
from fewface.reporting.plots.style import method_style
from fewface.reporting.section_registry import section
from fewface.reporting.standings import Standings
from fewface.reporting.study import Study
from fewface.reporting.text import findings, wording

CAPTION = (
    "The best method of each comparison, with its lead over the second and the corrected p-value of that "
    f"lead. {wording.DIFFERENCES} Where a comparison names a measure in brackets, the accuracy column "
    f"holds that measure. {wording.ROUGH_TIMES} {wording.CROSS_VALIDATED}"
)
COUNTED_ONCE = "Protocols that give the same gallery and probes count as one case."


@section(order=12)
def leaders(study: Study) -> Iterator[Section]:
    """Yield the standings and the table of leaders, if the finding describes only some comparisons."""
    cases = study.comparisons
    if len(cases) <= findings.MAX_DESCRIBED:
        return
    standings = study.standings
    if standings.ranking:
        blocks = _picture(study, standings), _means(study, standings), _head_to_head(study, standings)
        yield Section("The methods on the cases that they share", list(blocks))
    rows = [_row(study, case) for case in cases if case.ranked]
    yield Section("The best method of each comparison", [Table("leaders", CAPTION, rows)])


def _describe_means(study: Study, standings: Standings) -> str:
    text = f"Means over {findings.describe_shared_cases(study, standings)}."
    if any(shared.case.target_fpir and not shared.case.lacks_strangers for shared in standings.shared):
        text += " A case with strangers counts with its TPIR."
    return text


def _picture(study: Study, standings: Standings) -> Figure:
    dots = [
        Line(
            "",
            f"{n}. {study.name(standing.method)}",
            [standing.ms],
            [100 * standing.accuracy],
            method_style(study, standing.method) | DOT_STYLE,
            tag=str(n),
        )
        for n, standing in enumerate(standings.ranking, 1)
    ]
    rough = "" if standings.timed else " Times are rough, because other jobs were running."
    return plot_lines(
        dots,
        Axis("ms per probe, features and method", "log"),
        Axis("mean accuracy (%)"),
        heading="Accuracy against time on the shared cases",
        name="standings",
        caption=_describe_means(study, standings) + rough,
        opens_page=True,
    )


def _means(study: Study, standings: Standings) -> Table:
    rows = [
        {
            "method": study.name(standing.method),
            "mean accuracy %": format_percent(standing.accuracy),
            "mean rank": f"{standing.rank:.1f}",
            "ms per probe": format_time(standing.ms, standings.timed),
        }
        for standing in standings.ranking
    ]
    titles = "; ".join(wording.case_title(study, shared.case) for shared in standings.shared)
    return Table(
        "standings",
        f"{_describe_means(study, standings)} {COUNTED_ONCE} The cases are: {titles}.",
        rows,
        bold_highest=("mean accuracy %",),
        bold_lowest=("mean rank",),
    )


def _head_to_head(study: Study, standings: Standings) -> Table:
    rows = [
        {"method": study.name(a), "against": study.name(b), "shared cases": sum(record), **record._asdict()}
        for a, b in combinations(standings.methods, 2)
        if any(record := standings.head_to_head(a, b))
    ]
    caption = (
        "The number of cases on which a method is ahead of another, level with it and behind it, by any "
        f"margin, of all cases that both ran on. {COUNTED_ONCE}"
    )
    return Table("head-to-head", caption, rows, collapsed=True, title="Every two methods, head to head")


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
        row |= difference_cells(test)
    return row
