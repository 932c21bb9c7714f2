"""The results of each dataset under each protocol."""

from collections.abc import Iterator
from dataclasses import replace

from fewface.evaluation.case import Case
from fewface.reporting import findings, open_set, plots, search_curves, tables, tuning, wording
from fewface.reporting.document import Block, Section
from fewface.reporting.heat_maps import heat_maps
from fewface.reporting.parts import section
from fewface.reporting.study import Study

SEARCH = "Each line runs through the iteration limits. Its highest point is optimistic."


@section(order=40)
def protocols(study: Study) -> Iterator[Section]:
    for cases in study.by_protocol():
        yield Section(wording.conditions(study, cases), list(_blocks(study, cases)))


def _blocks(study: Study, cases: list[Case]) -> Iterator[Block]:
    clean = [case for case in cases if case.cover is None]
    sizes = {case.gallery_size: [c for c in cases if c.gallery_size == case.gallery_size] for case in cases}
    yield " ".join([*wording.meaning(cases[0]), *tuning.remarks(study, cases)])
    yield tables.occlusion(study, cases)
    yield from plots.occlusion(study, cases)
    for own in sizes.values():
        lead = [f"{wording.probes(own[0])}."]
        for case in findings.telling(own):
            lead.append(f"With {wording.cover(case)}: " * bool(case.cover) + findings.of_case(study, case))
        yield replace(tables.ranking(study, own, numbered=len(sizes) > 1), lead=" ".join(lead))
    yield from (table(study, cases) for table in (tables.subsets, tables.ablation))
    yield from open_set.blocks(study, clean)
    if len(clean) == len(cases):
        yield from plots.accuracy_against_time(study, cases)
        yield from plots.cmc(study, cases)
    yield tables.chosen_settings(study, cases)
    if len(clean) == len(cases):
        yield from heat_maps(study, cases)
        yield from search_curves.plot(study, cases, "distances", "accuracy", SEARCH)
    yield tables.paired(study, cases)
