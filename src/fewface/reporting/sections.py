"""What a report says, and in which order."""

import textwrap

import numpy as np

from fewface.evaluation.case import Case
from fewface.reporting import open_set, overview, plots, search_curves, tables
from fewface.reporting.document import Block, Section, Table
from fewface.reporting.formats import printable, to_text
from fewface.reporting.study import Study
from fewface.studies import cnr_paper, dmlann_paper

PAPERS = {"cnr": cnr_paper.section, "dmlann": dmlann_paper.section}
SUMMARY_COLUMNS = ("method", "accuracy %", "95% interval", "optimistic %", "distances a probe", "ms a probe")
MAX_SUMMARY_ROWS = 60


def _probes(case: Case) -> str:
    probes, repeats = case.probes, len(case.roles)
    text = f"{probes.known.sum():,} probes of {len(np.unique(probes.person[probes.known]))} people"
    text += f" over {repeats} splits" * (repeats > 1)
    text += f", and {probes.stranger.sum():,} of strangers" * bool(probes.stranger.any())
    missed = int(np.sum(probes.known & ~probes.found))
    return text + f"; {missed:,} with no face found count as misses" * bool(missed)


def _protocol(cases: list[Case]) -> Section:
    clean = [case for case in cases if case.cover is None]
    sizes = {case.gallery_size: case for case in cases}
    blocks: list[Block] = [
        " ".join(f"With {plots.photos(size)}: {_probes(case)}." for size, case in sizes.items())
    ]
    blocks += [tables.occlusion(cases), *plots.occlusion(cases)]
    blocks += [tables.ranking(cases), tables.subsets(cases), tables.ablation(cases), tables.paired(cases)]
    blocks += open_set.blocks(clean)
    if len(clean) == len(cases):
        caption = "Each line runs through the iteration limits. The highest point of a line is optimistic."
        blocks += [*plots.accuracy_against_time(cases), *plots.heat_maps(cases)]
        blocks += [*search_curves.plot(cases, "distances", "accuracy", caption), *plots.cmc(cases)]
    return Section(plots.title_of(cases), blocks)


def _about(study: Study) -> Section:
    rows = [
        {
            "dataset": name,
            "people": len(data.people),
            "photos": len(data.listing.records),
            "credit": data.listing.credit,
            "digest": data.listing.digest,
        }
        for name, data in study.datasets.items()
    ]
    versions = ", ".join(f"{name} {version}" for name, version in study.versions.items())
    return Section(
        "Data and versions",
        [
            Table("datasets", "The data. A digest identifies the content of a copy.", rows),
            *(f"{name}: {note}" for name, data in study.datasets.items() for note in data.notes()),
            f"Seed {study.seed}. Made with {versions}.",
        ],
    )


def _missing(study: Study) -> list[str]:
    return [f"{name}: not run. {reason}" for name, reason in study.not_run.items()]


def sections(study: Study, pictures: list[Block]) -> list[Section]:
    """The sections that have something to show. `pictures` are figures of faces that may be published."""
    every = [
        Section("Failed", list(study.failures)),
        Section("Not run", list(_missing(study))),
        *([PAPERS[study.paper](study)] if study.paper else []),
        Section("Across datasets", list(overview.blocks(study))),
        *map(_protocol, study.by_protocol()),
        Section("Virtual samples", pictures),
        _about(study),
    ]
    kept = (Section(s.title, [b for b in s.blocks if not isinstance(b, Table) or b.rows]) for s in every)
    return [section for section in kept if section.blocks]


def summary(study: Study) -> str:
    """The rankings, for a terminal."""
    cases = [case for case in study.cases if case.sweeps and case.cover is None]
    shown = max(3, MAX_SUMMARY_ROWS // max(len(cases), 1))
    parts = []
    for case in cases:
        rows = [tables.ranking_row(case, sweep) for sweep in case.ranking[:shown]]
        table = Table("", "", [{name: row[name] for name in SUMMARY_COLUMNS} for row in rows])
        title = printable(f"{plots.title_of([case])}, {plots.photos(case.gallery_size)}: {_probes(case)}")
        rest = len(case.ranking) - len(rows)
        parts.append(f"{title}\n{to_text(table)}" + f"\n({rest} more in the report)" * bool(rest))
    notes = [
        "Accuracy is at settings chosen on other people; optimistic is the best grid point on these probes."
    ]
    notes += [f"{name}: {note}" for name, data in study.datasets.items() for note in data.notes()]
    lines = (textwrap.fill(printable(note), 110, subsequent_indent="  ") for note in notes + _missing(study))
    return "\n\n".join([*parts, "\n".join(lines)])
