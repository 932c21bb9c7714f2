"""The results of each dataset under each protocol with pairs."""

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
    for n, case in enumerate(case for cases in study.by_pairs() for case in cases):
        where, said = wording.where(study, case), verification_findings.finding(study, case)
        blocks: list[Block] = [
            " ".join([*verification_findings.method(case), *verification_findings.remarks(study, case)]),
            replace(
                verification_tables.ranking(study, case),
                lead=f"With {verification_findings.pairs(case)}: {said}",
            ),
            verification_tables.true_accepts(study, case),
            *verification_plots.figures(study, case),
            *verification_tables.groups(study, case),
            verification_tables.chosen_settings(study, case),
            verification_tables.paired(study, case),
        ]
        finding = f"Verification on {where}, with {verification_findings.pairs(case)}: {said}" * (
            n < findings.MAX_TOLD
        )
        yield Section(f"Verification on {where}", blocks, finding)
