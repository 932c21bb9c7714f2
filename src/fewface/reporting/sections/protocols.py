"""The sections with the identification results of each dataset under each protocol."""

from collections.abc import Iterator
from dataclasses import replace

from fewface.evaluation.identification.case import Case
from fewface.reporting.document import Block, Section, Table
from fewface.reporting.plots import accuracy_plots, search_curves
from fewface.reporting.plots.heat_maps import heat_maps
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study, occlusion_extremes
from fewface.reporting.tables import identification_tables, open_set
from fewface.reporting.text import findings, tuning_disclosure, wording

SEARCH_CAPTION = (
    "Each line is one search as its iteration limit rises. The points are not cross-validated, so the "
    "highest one is the best on the test set, and is biased upwards. A search stops at a distance under ρ₀. "
    "A ρ₀ calibrated at x% is the x% quantile of the distances from each gallery photo to the nearest photo "
    "of another person."
)


@section(order=40)
def protocols(study: Study) -> Iterator[Section]:
    """Yield a section for each dataset and protocol of identification."""
    for cases in study.by_protocol():
        yield Section(wording.describe_conditions(study, cases), list(_blocks(study, cases)))


def _blocks(study: Study, cases: list[Case]) -> Iterator[Block]:
    unoccluded = [case for case in cases if case.occlusion is None]
    has_occlusion = len(unoccluded) < len(cases)
    yield " ".join([*wording.explain_measures(cases[0]), *tuning_disclosure.disclosures(study, cases)])
    yield identification_tables.occlusion(study, cases)
    yield from accuracy_plots.occlusion(study, cases)
    yield identification_tables.by_gallery_size(study, cases)
    yield from _rankings(study, cases)
    yield identification_tables.subsets(study, cases)
    yield identification_tables.ablation(study, cases)
    yield from open_set.blocks(study, unoccluded)
    if not has_occlusion:
        yield from accuracy_plots.accuracy_against_time(study, cases)
        yield from accuracy_plots.cmc(study, cases)
    yield identification_tables.selected_settings(study, cases)
    if not has_occlusion:
        yield from heat_maps(study, cases)
        yield from search_curves.plot_search_curves(study, cases, "distances", "accuracy", SEARCH_CAPTION)
    yield identification_tables.paired_tests_table(study, cases)


def _rankings(study: Study, cases: list[Case]) -> Iterator[Table]:
    """Yield the ranking at each gallery size, introduced by its probes and its findings."""
    sizes = dict.fromkeys(case.gallery_size for case in cases)
    for size in sizes:
        of_size = [case for case in cases if case.gallery_size == size]
        sentences = [f"{wording.describe_probes(of_size[0])}."]
        for case in occlusion_extremes(of_size):
            finding = findings.case_finding(study, case)
            sentences.append(
                f"With {wording.occlusion_label(case)}: {finding}" if case.occlusion else finding
            )
        table = identification_tables.ranking(study, of_size, size_in_name=len(sizes) > 1)
        yield replace(table, introduction=" ".join(sentences))
