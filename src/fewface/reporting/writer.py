"""Writing a report's files."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fewface.reporting.document import Block, Figure, File, Section, SweepKey, Table
from fewface.reporting.pages.private import private_files
from fewface.reporting.pages.rendering import render
from fewface.reporting.section_registry import Part
from fewface.reporting.study import Study
from fewface.reporting.tables import results
from fewface.reporting.tables.formats import for_excel, to_csv, to_markdown
from fewface.reporting.tables.latex import to_latex
from fewface.reporting.text import findings, glossary

COLUMNS = ["dataset", "protocol", "subset", "gallery_size", "method", "params", "accuracy", "n_probes"]


@dataclass(frozen=True)
class Written:
    """What a tracking server may be told of a report."""

    finding: str  # a paragraph a line, which names no person
    heat_maps: dict[SweepKey, str]  # the PNG that shows each sweep, by its path within the report


def write_report(
    study: Study, folder: Path, parts: list[Part], more_files: Mapping[str, str] = {}
) -> Written:
    """Whatever names a person or a photo, and faces that may not be published, go under ``private/``."""
    sections = _with_distinct_names([section for part in parts for section in part(study)])
    blocks = [block for section in sections for block in section.blocks]
    finding = [section.finding for section in sections if section.finding] + findings.of_study(study)
    names = [_write(folder, *file) for file in _public_files(study, finding, sections, blocks)]
    names += [_write(folder, *file) for file in more_files.items()]
    private = private_files(study) if study.datasets else ()
    names += [_write(folder, f"private/{name}", content) for name, content in private]
    provenance = results.provenance(study) | {"files": sorted(names)}
    _write(folder, "provenance.json", json.dumps(provenance, indent=1) + "\n")
    figures = (block for block in blocks if isinstance(block, Figure))
    return Written("\n".join(finding), {key: f"plots/{f.name}.png" for f in figures for key in f.sweeps})


def _public_files(
    study: Study, finding: list[str], sections: list[Section], blocks: list[Block]
) -> Iterator[File]:
    if study.datasets:
        yield from _for_programs("results", results.result_rows(study))
    if study.pair_cases:
        yield from _for_programs("verification", results.verification_rows(study))
    yield "metrics.json", json.dumps(results.metrics(study), indent=1) + "\n"
    basics = [glossary.BASICS] * bool(study.cases) + [glossary.PAIR_BASICS] * bool(study.pair_cases)
    words = {"title": study.title, "finding": finding, "basics": basics, "terms": _terms(blocks)}
    yield "report.html", render("report.html", sections=sections, study=study, **words)
    for block in blocks:
        if isinstance(block, Figure):
            yield f"plots/{block.name}.png", block.png
            yield f"figures/{block.name}.pdf", block.pdf()
            if block.points:
                yield f"figures/{block.name}.csv", _spreadsheet(Table(block.name, "", block.points))
        elif isinstance(block, Table):
            yield f"tables/{block.name}.csv", _spreadsheet(block)
            yield f"tables/{block.name}.md", to_markdown(block)
            yield f"tables/{block.name}.tex", to_latex(block)


def _for_programs(stem: str, rows: list[dict[str, Any]]) -> Iterator[File]:
    text = to_csv(list(rows[0]) if rows else COLUMNS, (row.values() for row in rows))
    yield f"{stem}.csv", text
    if for_excel(text) != text:  # programs read the first as plain UTF-8
        yield f"tables/{stem}-for-excel.csv", for_excel(text)


def _spreadsheet(table: Table) -> str:
    return for_excel(to_csv(table.columns, table.cells))


def _write(folder: Path, name: str, content: str | bytes) -> str:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(
        content.encode(errors="backslashreplace") if isinstance(content, str) else content
    )
    return name


def _terms(blocks: list[Block]) -> dict[str, dict[str, str]]:
    """For each table, what those of its columns mean that the reader has not yet seen."""
    unseen, terms = dict(glossary.COLUMNS), {}
    for table in (block for block in blocks if isinstance(block, Table)):
        meaning = unseen.__getitem__ if table.folded else unseen.pop
        terms[table.name] = {name: meaning(name) for name in table.columns if name in unseen}
    return terms


def _with_distinct_names(sections: list[Section]) -> list[Section]:
    """Names in other scripts can give the same file name, so number any repeats."""
    seen: Counter[tuple[type, str]] = Counter()

    def renamed(block: Block) -> Block:
        if isinstance(block, str):
            return block
        seen[type(block), block.name] += 1
        n = seen[type(block), block.name]
        return block if n == 1 else replace(block, name=f"{block.name}_{n}")

    return [replace(section, blocks=[renamed(block) for block in section.blocks]) for section in sections]
