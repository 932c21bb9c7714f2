"""The results of each dataset under each protocol with pairs."""

from collections.abc import Iterator
from dataclasses import replace

from fewface.reporting import findings, wording
from fewface.reporting.document import Block, Section
from fewface.reporting.pairs import plots, tables, words
from fewface.reporting.parts import section
from fewface.reporting.study import Study


@section(order=35)
def verification(study: Study) -> Iterator[Section]:
    for n, case in enumerate(case for cases in study.by_pairs() for case in cases):
        where, said = wording.where(study, case), words.finding(study, case)
        blocks: list[Block] = [
            " ".join([*words.method(case), *words.remarks(study, case)]),
            replace(tables.ranking(study, case), lead=f"With {words.pairs(case)}: {said}"),
            tables.true_accepts(study, case),
            *plots.figures(study, case),
            *tables.groups(study, case),
            tables.chosen_settings(study, case),
            tables.paired(study, case),
        ]
        finding = f"Verification on {where}, with {words.pairs(case)}: {said}" * (n < findings.MAX_TOLD)
        yield Section(f"Verification on {where}", blocks, finding)
