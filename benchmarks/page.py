"""The tables of the performance page, and the marked blocks that hold them."""

import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from llvmlite.binding import get_host_cpu_name
from tabulate import tabulate

from fewface.files.atomic import write_if_changed

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "performance.md"
_LIBRARIES = ("numpy", "numba", "scikit-learn", "faiss-cpu", "usearch", "pynndescent")


def number(value: float) -> str:
    """Give three significant digits, or all those before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    cells = [
        {key: number(cell) if isinstance(cell, float) else cell for key, cell in row.items()} for row in rows
    ]
    return tabulate(cells, headers="keys", tablefmt="github", disable_numparse=True)


def verdict(work: str, target: str, measured: str, met: bool) -> dict[str, str]:
    return {"work": work, "target": target, "measured": measured, "met": "yes" if met else "**no**"}


def speedup(work: str, target: float, ratio: float, valid: bool = True) -> dict[str, str]:
    """Judge a ratio of times. `valid` is whether the answers were good enough for it to count."""
    return verdict(work, f"{target:g}x", f"{number(ratio)}x", valid and ratio >= target)


def hardware() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return (
        f"{platform.system()} {platform.machine()} ({get_host_cpu_name()}), {psutil.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; Python {platform.python_version()}, {libraries}"
    )


def replace_block(page: str, part: str, text: str) -> str:
    """Put `text` between the page's two marks for `part`."""
    block = re.compile(rf"(<!-- bench:{part} -->\n).*?(<!-- /bench -->)", re.DOTALL)
    updated, found = block.subn(lambda marks: f"{marks[1]}{text}\n{marks[2]}", page)
    if found != 1:
        raise ValueError(f"The page must have one block <!-- bench:{part} --> ... <!-- /bench -->.")
    return updated


def publish(part: str, text: str) -> None:
    source = f"<sub>`python -m benchmarks {part}` on {hardware()}.</sub>"
    write_if_changed(PAGE, replace_block(PAGE.read_text(encoding="utf-8"), part, f"{text}\n\n{source}"))
