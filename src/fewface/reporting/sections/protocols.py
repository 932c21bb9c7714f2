"""The results of each dataset under each protocol."""

from collections.abc import Iterator
from dataclasses import replace

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Block, Section
from fewface.reporting.plots import accuracy_plots, search_curves
from fewface.reporting.plots.heat_maps import heat_maps
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.tables import identification_tables, open_set
from fewface.reporting.text import findings, tuning_disclosure, wording

SEARCH = "Each line runs through the iteration limits. Its highest point is optimistic."


@section(order=40)
def protocols(study: Study) -> Iterator[Section]:
    for cases in study.by_protocol():
        yield Section(wording.conditions(study, cases), list(_blocks(study, cases)))


def _blocks(study: Study, cases: list[Case]) -> Iterator[Block]:
    clean = [case for case in cases if case.cover is None]
    sizes = {case.gallery_size: [c for c in cases if c.gallery_size == case.gallery_size] for case in cases}
    yield " ".join([*wording.meaning(cases[0]), *tuning_disclosure.remarks(study, cases)])
    yield identification_tables.occlusion(study, cases)
    yield from accuracy_plots.occlusion(study, cases)
    for own in sizes.values():
        lead = [f"{wording.probes(own[0])}."]
        for case in findings.telling(own):
            lead.append(f"With {wording.cover(case)}: " * bool(case.cover) + findings.of_case(study, case))
        yield replace(identification_tables.ranking(study, own, numbered=len(sizes) > 1), lead=" ".join(lead))
    yield from (
        table(study, cases) for table in (identification_tables.subsets, identification_tables.ablation)
    )
    yield from open_set.blocks(study, clean)
    if len(clean) == len(cases):
        yield from accuracy_plots.accuracy_against_time(study, cases)
        yield from accuracy_plots.cmc(study, cases)
    yield identification_tables.chosen_settings(study, cases)
    if len(clean) == len(cases):
        yield from heat_maps(study, cases)
        yield from search_curves.plot(study, cases, "distances", "accuracy", SEARCH)
    yield identification_tables.paired(study, cases)
