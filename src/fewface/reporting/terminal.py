"""The summary that a run prints. Unlike the report, it may name people and photos."""

import textwrap

from fewface.reporting.document import Table
from fewface.reporting.study import Study
from fewface.reporting.tables import identification_tables, verification_tables
from fewface.reporting.tables.formats import printable, to_text
from fewface.reporting.text import verification_findings, wording

LEFT_OUT = ("p against first", "± over folds")
HELD_OUT = (
    "Accuracy is at settings chosen on other people; optimistic is the best grid point on these probes."
)
ON_PAIRS = "Accuracy on pairs weighs genuine and impostor pairs equally, at a threshold from other folds."
MAX_ROWS = 60


def summary(study: Study, finding: str) -> str:
    groups = [[case for case in cases if case.cover is None] for cases in study.by_protocol()]
    shown = max(3, MAX_ROWS // max(sum(map(len, groups)), 1))
    parts = ["\n".join(map(_filled, finding.split("\n")))]
    for cases in filter(None, groups):
        for case in cases:
            rows = [
                identification_tables.ranking_row(study, case, sweep)
                | identification_tables.optimistic(case, sweep)
                for sweep in case.ranking[:shown]
            ]
            hidden: tuple[str, ...] = LEFT_OUT
            if case.rate:  # These make room for the columns about strangers.
                hidden += (
                    "distances a probe",
                    *(("optimistic %", "ms to find a face") if case.deployed else ()),
                )
            table = Table("", "", [{k: v for k, v in row.items() if k not in hidden} for row in rows])
            title = f"{wording.where(study, case)}: {wording.probes(case)}"
            rest = len(case.ranking) - len(rows)
            parts.append(
                f"{printable(title)}\n{to_text(table)}" + f"\n({rest} more in the report)" * bool(rest)
            )
        parts[-1] += "\n" + textwrap.fill(" ".join(wording.meaning(cases[0])), 110, break_on_hyphens=False)
    for pairs in (case for cases in study.by_pairs() for case in cases):
        table = verification_tables.ranking(study, pairs)
        title = printable(f"{wording.where(study, pairs)}: {verification_findings.pairs(pairs)}")
        said = textwrap.fill(
            printable(" ".join(verification_findings.remarks(study, pairs))), 110, break_on_hyphens=False
        )
        shorter = table.only([name for name in table.columns if name not in LEFT_OUT])
        parts.append(f"{title}\n{to_text(shorter)}\n{said}".rstrip())
    notes = [
        *[HELD_OUT, identification_tables.TIMES] * bool(study.cases),
        *[ON_PAIRS] * bool(study.pair_cases),
        *map(str, study.notes()),
        *study.left_out(),
    ]
    return "\n\n".join([*parts, "\n".join(map(_filled, notes))])


def _filled(paragraph: str) -> str:
    return textwrap.fill(printable(paragraph), 110, subsequent_indent="  ", break_on_hyphens=False)
