"""Writing all files of a report into a folder."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fewface.reporting.document import Block, Figure, File, Section, SweepKey, Table, to_bytes
from fewface.reporting.pages.private import private_files
from fewface.reporting.pages.rendering import render
from fewface.reporting.section_registry import SectionWriter
from fewface.reporting.study import Study
from fewface.reporting.tables import results
from fewface.reporting.tables.curves import curve_files
from fewface.reporting.tables.formats import to_csv, to_markdown, with_excel_bom
from fewface.reporting.tables.latex import to_latex
from fewface.reporting.text import findings, glossary

# The header of each results file, for when it has no rows.
_EMPTY_HEADERS = {
    "results": ["dataset", "protocol", "subset", "gallery_size", "method", "params", "accuracy", "n_probes"],
    "verification": ["dataset", "protocol", "subset", "method", "params", "accuracy", "eer", "auc"],
}


@dataclass(frozen=True)
class WrittenReport:
    """The parts of a report that may be sent to a tracking server."""

    finding: str  # One paragraph per line. It names no person.
    heat_maps: dict[SweepKey, str]  # The PNG that shows each sweep, as a path within the report's folder.
    captions: dict[str, str] = field(default_factory=dict)  # Those of the PNG and CSV files, by such a path.


def write_report(
    study: Study, folder: Path, writers: list[SectionWriter], more_files: Mapping[str, str] = {}
) -> WrittenReport:
    """Write a study's report into `folder`, together with `more_files`, which maps names to their text.

    Whatever names a person or a photo, or shows a face that may not be published, goes under ``private/``.
    """
    sections = with_distinct_names([section for writer in writers for section in writer(study)])
    blocks = [block for section in sections for block in section.blocks]
    finding = [section.finding for section in sections if section.finding]
    n_before_picture = len(finding) + 1  # The opening picture follows the study's first paragraph.
    finding += findings.study_finding(study) + [section.caveat for section in sections if section.caveat]
    names = [
        _write(folder, *file) for file in _public_files(study, finding, n_before_picture, sections, blocks)
    ]
    names += [_write(folder, *file) for file in more_files.items()]
    if study.datasets:  # A comparison of score files has none.
        names += [_write(folder, f"private/{name}", content) for name, content in private_files(study)]
    provenance = results.provenance(study) | {"files": sorted(names)}
    _write(folder, "provenance.json", json.dumps(provenance, indent=1) + "\n")
    figures = [block for block in blocks if isinstance(block, Figure)]
    heat_maps = {key: f"plots/{figure.name}.png" for figure in figures for key in figure.sweeps}
    captions = {f"plots/{figure.name}.png": figure.caption for figure in figures}
    captions |= {f"tables/{block.name}.csv": block.caption for block in blocks if isinstance(block, Table)}
    return WrittenReport("\n".join(finding), heat_maps, captions)


def _public_files(
    study: Study, finding: list[str], n_before_picture: int, sections: list[Section], blocks: list[Block]
) -> Iterator[File]:
    """Yield the results files, the HTML page, and each table and figure in all of its formats."""
    if study.datasets:
        yield from _results_files("results", results.result_rows(study))
        yield "timings.json", json.dumps(results.timings(study), indent=1) + "\n"
        yield from curve_files(study)
    yield from _results_files("verification", results.verification_rows(study))
    yield "metrics.json", json.dumps(results.metrics(study), indent=1) + "\n"
    files = dict(file for block in blocks for file in _block_files(block))
    yield from files.items()
    page = render(
        "report.html",
        study=study,
        title=study.title,
        finding=finding,
        n_before_picture=n_before_picture,
        opening_pictures=[block for block in blocks if isinstance(block, Figure) and block.opens_page],
        files=files,
        definitions=_opening_definitions(study),
        sections=sections,
        column_definitions=_column_definitions(blocks),
    )
    yield "report.html", page


def _block_files(block: Block) -> Iterator[File]:
    """Yield a table or a figure in all of its formats."""
    if isinstance(block, Figure):
        yield f"plots/{block.name}.png", block.png
        yield f"figures/{block.name}.pdf", block.pdf()
        if block.points:
            yield f"figures/{block.name}.csv", _excel_csv(Table(block.name, "", block.points))
    elif isinstance(block, Table):
        yield f"tables/{block.name}.csv", _excel_csv(block)
        yield f"tables/{block.name}.md", to_markdown(block)
        yield f"tables/{block.name}.tex", to_latex(block)


def _results_files(stem: str, rows: list[dict[str, Any]]) -> Iterator[File]:
    """Yield a CSV file in plain UTF-8 for programs, and a copy for Excel if it is not pure ASCII."""
    text = to_csv(list(rows[0]) if rows else _EMPTY_HEADERS[stem], (row.values() for row in rows))
    yield f"{stem}.csv", text
    if with_excel_bom(text) != text:
        yield f"tables/{stem}-for-excel.csv", with_excel_bom(text)


def _excel_csv(table: Table) -> str:
    return with_excel_bom(to_csv(table.columns, table.cells))


def _write(folder: Path, name: str, content: str | bytes) -> str:
    """Write one file below `folder`, and return its name."""
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(to_bytes(content))
    return name


def _opening_definitions(study: Study) -> list[str]:
    """Return the paragraphs that define the terms of the finding, for the kinds of case in the study."""
    paragraphs = []
    if study.cases:
        paragraphs.append(glossary.IDENTIFICATION_TERMS)
    if any(case.target_fpir for case in study.cases):
        paragraphs.append(glossary.OPEN_SET_TERMS)
    if study.pair_cases:
        paragraphs.append(glossary.VERIFICATION_TERMS)
    return paragraphs


def _column_definitions(blocks: list[Block]) -> dict[str, dict[str, str]]:
    """Return, by table name, the definitions of the columns that no earlier open table has defined."""
    pending = dict(glossary.COLUMNS)
    definitions = {}
    for block in blocks:
        if isinstance(block, Table):
            definitions[block.name] = {name: pending[name] for name in block.columns if name in pending}
            if not block.collapsed:  # The reader may never open a collapsed table.
                for name in definitions[block.name]:
                    del pending[name]
    return definitions


def with_distinct_names(sections: list[Section]) -> list[Section]:
    """Number the tables and figures whose file names repeat, as those from non-Latin names can."""
    seen: Counter[tuple[type, str]] = Counter()

    def renamed(block: Block) -> Block:
        if isinstance(block, str):
            return block
        seen[type(block), block.name] += 1
        n = seen[type(block), block.name]
        return block if n == 1 else replace(block, name=f"{block.name}_{n}")

    return [replace(section, blocks=[renamed(block) for block in section.blocks]) for section in sections]
