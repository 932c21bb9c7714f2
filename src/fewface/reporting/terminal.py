"""The summary that a run prints. Unlike the report, it may name people and photos."""

import textwrap

from fewface.evaluation.identification.case import Case
from fewface.evaluation.verification.case import PairCase
from fewface.reporting.document import Table
from fewface.reporting.study import Study
from fewface.reporting.tables import identification_tables, verification_tables
from fewface.reporting.tables.formats import printable, to_text
from fewface.reporting.text import verification_findings, wording

WIDTH = 110  # Characters per line.
MAX_ROWS = 60  # The rows that all identification rankings share, so that a large study's summary stays short.
MIN_ROWS = 3  # Each ranking may show this many methods, whatever its share is.
REPORT_ONLY_COLUMNS = ("p-value against first", "± over folds")

IDENTIFICATION_NOTE = (
    "A probe is a photo to be identified. Results are cross-validated: each person's probes are scored at "
    "the hyperparameters that did best on other people."
)
BEST_ON_TEST_NOTE = "'Best on the test set' picks them on the reported probes, so it is biased upwards."
VERIFICATION_NOTE = (
    "Accuracy on pairs weighs genuine pairs (one person) and impostor pairs (two people) equally, at a "
    "cross-validated threshold. EER is the equal error rate, and AUC is the area under the ROC curve."
)


def terminal_summary(study: Study, finding: str) -> str:
    """Return the finding, a ranking for each case of verification or unoccluded identification, and notes."""
    parts = ["\n".join(_fill(paragraph, "  ") for paragraph in finding.split("\n"))]
    groups = [[case for case in cases if case.occlusion is None] for cases in study.by_protocol()]
    unoccluded = [case for cases in groups for case in cases]
    n_rows = max(MIN_ROWS, MAX_ROWS // max(len(unoccluded), 1))
    for cases in filter(None, groups):
        parts += [_identification_ranking(study, case, n_rows) for case in cases]
        parts[-1] += "\n" + _fill(" ".join(wording.explain_measures(cases[0])))
    parts += [
        _verification_ranking(study, case) for cases in study.pair_cases_by_protocol() for case in cases
    ]

    notes = []
    if study.cases:
        notes.append(IDENTIFICATION_NOTE)
        if not all(case.deployed for case in unoccluded):
            notes[-1] += f" {BEST_ON_TEST_NOTE}"
        notes.append(wording.TIME_PER_PROBE)
    if study.pair_cases:
        notes.append(VERIFICATION_NOTE)
    notes += [*map(str, study.notes()), *study.not_run_notes()]
    parts.append("\n".join(_fill(note, "  ") for note in notes))
    return "\n\n".join(parts)


def _identification_ranking(study: Study, case: Case, n_rows: int) -> str:
    """Return the title and the first `n_rows` methods of a case's ranking."""
    rows = [
        identification_tables.ranking_row(study, case, sweep)
        | identification_tables.best_on_test_cell(case, sweep)
        for sweep in case.ranking[:n_rows]
    ]
    hidden = list(REPORT_ONLY_COLUMNS)
    if case.target_fpir:  # Make room for the columns about strangers.
        hidden.append("distances per probe")
        if case.deployed:
            hidden += ["best on the test set %", "ms to find a face"]
    table = Table("", "", rows)
    lines = [
        _fill(f"{wording.case_title(study, case)}: {wording.describe_probes(case)}", "  "),
        to_text(table.with_columns([name for name in table.columns if name not in hidden]), WIDTH),
    ]
    if len(case.ranking) > len(rows):
        lines.append(f"({len(case.ranking) - len(rows)} more in the report)")
    return "\n".join(lines)


def _verification_ranking(study: Study, case: PairCase) -> str:
    """Return the title, the ranking and the caveats of a case of verification."""
    table = verification_tables.ranking(study, case)
    columns = [name for name in table.columns if name not in REPORT_ONLY_COLUMNS]
    lines = [
        _fill(f"{wording.case_title(study, case)}: {verification_findings.describe_pairs(case)}", "  "),
        to_text(table.with_columns(columns), WIDTH),
        *(_fill(caveat, "  ") for caveat in verification_findings.caveats(study, case)),
    ]
    return "\n".join(lines)


def _fill(paragraph: str, hanging_indent: str = "") -> str:
    return textwrap.fill(
        printable(paragraph), WIDTH, subsequent_indent=hanging_indent, break_on_hyphens=False
    )
