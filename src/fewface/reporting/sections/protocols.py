"""The results of each dataset under each protocol."""

from collections.abc import Iterator

from fewface.reporting import open_set, plots, search_curves, tables, wording
from fewface.reporting.document import Block, Section
from fewface.reporting.parts import section
from fewface.reporting.study import Study


@section(order=40)
def protocols(study: Study) -> Iterator[Section]:
    for cases in study.by_protocol():
        clean = [case for case in cases if case.cover is None]
        sizes = {case.gallery_size: case for case in cases}
        blocks: list[Block] = [
            " ".join(f"With {wording.photos(size)}: {wording.probes(case)}." for size, case in sizes.items()),
            " ".join(wording.meaning(cases[0])),
        ]
        blocks += [tables.occlusion(cases), *plots.occlusion(cases)]
        blocks += [tables.ranking(cases), tables.subsets(cases), tables.ablation(cases), tables.paired(cases)]
        blocks += open_set.blocks(clean)
        if len(clean) == len(cases):
            caption = "Each line runs through the iteration limits. Its highest point is optimistic."
            blocks += [*plots.accuracy_against_time(cases), *plots.heat_maps(cases)]
            blocks += [*search_curves.plot(cases, "distances", "accuracy", caption), *plots.cmc(cases)]
        yield Section(wording.title_of(cases), blocks)
