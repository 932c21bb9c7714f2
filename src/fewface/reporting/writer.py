"""Writing a report's files."""

import base64
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewface.reporting import faces, results
from fewface.reporting.document import Block, Figure, Section, Table
from fewface.reporting.formats import to_csv, to_latex, to_markdown
from fewface.reporting.parts import Part
from fewface.reporting.study import Study

COLUMNS = ["dataset", "protocol", "subset", "gallery_size", "method", "params", "accuracy", "n_probes"]


def write_report(study: Study, folder: Path, parts: list[Part]) -> None:
    """Whatever names a person or a photo, and faces that may not be published, go under ``private/``."""
    sections = _with_distinct_names([section for part in parts for section in part(study)])
    rows = results.result_rows(study)
    firsts = [cases[0] for cases in study.by_protocol() if not any(case.cover for case in cases)]
    pages = _pages()
    files: dict[str, str | bytes] = {
        "results.csv": to_csv(list(rows[0]) if rows else COLUMNS, (row.values() for row in rows)),
        "metrics.json": json.dumps(results.metrics(study), indent=1) + "\n",
        "report.html": pages.get_template("report.html").render(title=study.title, sections=sections),
        "private/faces.html": pages.get_template("faces.html").render(
            title=f"{study.title}: faces",
            remarks={"Failed": study.failures, "Notes on the data": study.notes()},
            mistakes=[faces.mistakes(study.datasets[case.dataset], case) for case in firsts],
            figures=faces.virtual_samples(study, public=False),
        ),
    }
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Figure):
            files[f"plots/{block.name}.png"] = block.png
        elif isinstance(block, Table):
            files[f"tables/{block.name}.csv"] = to_csv(block.columns, block.cells)
            files[f"tables/{block.name}.md"] = to_markdown(block)
            files[f"tables/{block.name}.tex"] = to_latex(block)
    files["provenance.json"] = (
        json.dumps(results.provenance(study) | {"files": sorted(files)}, indent=1) + "\n"
    )
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


def _with_distinct_names(sections: list[Section]) -> list[Section]:
    """Names in other scripts can give the same file name, so number any repeats."""
    seen: Counter[tuple[type, str]] = Counter()

    def renamed(block: Block) -> Block:
        if isinstance(block, str):
            return block
        seen[type(block), block.name] += 1
        n = seen[type(block), block.name]
        return block if n == 1 else replace(block, name=f"{block.name}_{n}")

    return [Section(section.title, [renamed(block) for block in section.blocks]) for section in sections]


def _pages() -> Environment:
    pages = Environment(
        loader=PackageLoader("fewface.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["data_url"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"
    pages.tests["table"] = lambda block: isinstance(block, Table)
    return pages
