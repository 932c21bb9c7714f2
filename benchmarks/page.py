"""Formatting the benchmarks' tables, and writing them into the marked blocks of docs/performance.md."""

import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any

import psutil
from llvmlite.binding import get_host_cpu_name
from tabulate import tabulate

from fewface.files.atomic import write_if_changed

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "performance.md"
_LIBRARIES = ("numpy", "numba", "scikit-learn", "onnxruntime", "faiss-cpu", "usearch", "pynndescent")


def format_number(value: float) -> str:
    """Return a number with three significant digits, or with all those before the decimal point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return a Markdown table whose headings are the rows' keys."""
    cells = [
        {key: format_number(cell) if isinstance(cell, float) else cell for key, cell in row.items()}
        for row in rows
    ]
    return tabulate(cells, headers="keys", tablefmt="github", disable_numparse=True)


def measured_row(work: str, measured: object) -> dict[str, str]:
    """Return a table row with one measurement."""
    return {"work": work, "measured": str(measured)}


def speedup_row(work: str, ratio: float) -> dict[str, str]:
    """Return a table row with a speed-up."""
    return measured_row(work, f"{format_number(ratio)}x")


def describe_machine() -> str:
    """Return a line with the hardware and the versions of the libraries."""
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES if any(distributions(name=name)))
    return (
        f"{platform.system()} {platform.machine()} ({get_host_cpu_name()}), {psutil.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; Python {platform.python_version()}, {libraries}"
    )


def replace_block(page: str, part: str, text: str) -> str:
    """Return the page with `text` between the two markers of `part`."""
    block = re.compile(rf"(<!-- bench:{part} -->\n).*?(<!-- /bench -->)", re.DOTALL)
    updated, n_blocks = block.subn(lambda marks: f"{marks[1]}{text}\n{marks[2]}", page)
    if n_blocks != 1:
        raise ValueError(f"The page must have one block <!-- bench:{part} --> ... <!-- /bench -->.")
    return updated


def update_page(part: str, text: str) -> None:
    """Write a part's tables into the page, with a footer that names the command and the machine."""
    source = f"<sub>`python -m benchmarks {part}` on {describe_machine()}.</sub>"
    write_if_changed(PAGE, replace_block(PAGE.read_text(encoding="utf-8"), part, f"{text}\n\n{source}"))
