"""The sections with the verification results of each dataset under each protocol with pairs."""

from collections.abc import Iterator
from dataclasses import replace

from fewface.reporting.document import Block, Section
from fewface.reporting.plots import verification_plots
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.tables import verification_tables
from fewface.reporting.text import findings, verification_findings, wording


@section(order=35)
def verification(study: Study) -> Iterator[Section]:
    """Yield a section for each case of verification. The first few add their finding to the report's top."""
    cases = [case for group in study.pair_cases_by_protocol() for case in group]
    for n, case in enumerate(cases):
        title = f"Verification on {wording.case_title(study, case)}"
        pairs = verification_findings.describe_pairs(case)
        finding = verification_findings.case_finding(study, case)
        notes = [*verification_findings.describe_procedure(case), *verification_findings.caveats(study, case)]
        blocks: list[Block] = [
            " ".join(notes),
            replace(verification_tables.ranking(study, case), introduction=f"With {pairs}: {finding}"),
            verification_tables.true_accept_rates(study, case),
            *verification_plots.figures(study, case),
            *verification_tables.group_tables(study, case),
            verification_tables.selected_settings(study, case),
            verification_tables.paired_tests_table(study, case),
        ]
        yield Section(
            title, blocks, f"{title}, with {pairs}: {finding}" if n < findings.MAX_DESCRIBED else ""
        )
