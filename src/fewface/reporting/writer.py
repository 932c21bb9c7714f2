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
from fewface.reporting.sections import sections
from fewface.reporting.study import Study

COLUMNS = ["dataset", "protocol", "subset", "gallery_size", "method", "params", "accuracy", "n_probes"]


def write_report(study: Study, folder: Path) -> None:
    """Faces that may not be published, and who was taken for whom, go under ``private/``."""
    public: list[Block] = []
    private: list[Block] = []
    for name, data in study.datasets.items():
        if data.patches:
            case = next(case for case in study.cases if case.dataset == name)
            (public if data.may_be_shown else private).append(faces.virtual_samples(data, case))
    parts = _with_distinct_names(sections(study, public))
    rows = results.result_rows(study)
    firsts = [cases[0] for cases in study.by_protocol() if not any(case.cover for case in cases)]
    mistakes = [
        faces.mistakes(study.datasets[case.dataset], case)
        for case in firsts
        if study.datasets[case.dataset].faces is not None
    ]
    pages = _pages()
    files: dict[str, str | bytes] = {
        "results.csv": to_csv(list(rows[0]) if rows else COLUMNS, (row.values() for row in rows)),
        "metrics.json": json.dumps(results.metrics(study), indent=1) + "\n",
        "report.html": pages.get_template("report.html").render(title=study.title, sections=parts),
        "private/faces.html": pages.get_template("faces.html").render(
            title=f"{study.title}: faces", mistakes=mistakes, figures=private
        ),
    }
    for block in (block for section in parts for block in section.blocks):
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


def _with_distinct_names(parts: list[Section]) -> list[Section]:
    """Names in other scripts can give the same file name, so number any repeats."""
    seen: Counter[tuple[type, str]] = Counter()

    def renamed(block: Block) -> Block:
        if isinstance(block, str):
            return block
        seen[type(block), block.name] += 1
        n = seen[type(block), block.name]
        return block if n == 1 else replace(block, name=f"{block.name}_{n}")

    return [Section(section.title, [renamed(block) for block in section.blocks]) for section in parts]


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
