"""Fill the manual's tables and figures in from the results: ``python docs/refresh.py``.

A table stands between ``<!-- reports/…/name.md -->`` and ``<!-- end -->``. A figure stands between
``<!--= EXPRESSION -->`` and ``<!--=-->``, where the expression calls `FUNCTIONS`. Markdown ends a
paragraph at a line that starts with a comment, so a figure must not start a line.
"""

import csv
import json
import math
import re
from pathlib import Path

from jinja2 import Environment, StrictUndefined

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLE = re.compile(r"<!-- (reports/\S+\.md) -->\n.*?<!-- end -->", re.DOTALL)
FIGURE = re.compile(r"<!--= (.+?) -->.*?<!--=-->")


def _read(name: str) -> str:
    return (ROOT / name).read_text(encoding="utf-8")


def accuracy(dataset: str, protocol: str, method: str, digits: int = 0, report: str = "beyond") -> str:
    """A headline accuracy (%), in a protocol with one gallery size."""
    (methods,) = json.loads(_read(f"reports/{report}/metrics.json"))[dataset][protocol].values()
    return f"{100 * methods[method]['accuracy']:.{digits}f}"


def pairs(method: str) -> str:
    """The accuracy (%) on LFW's official pairs."""
    return accuracy("lfw-pairs", "official", method, 1, "lfw")


def _rows(*names: str) -> list[dict[str, str]]:
    rows = csv.DictReader(_read("reports/beyond/results.csv").splitlines())
    return [row for row in rows if (row["dataset"], row["protocol"], row["method"], row["subset"]) == names]


def result(dataset: str, protocol: str, method: str, column: str, subset: str = "all") -> float:
    """A cell of results.csv, for a method with one grid point."""
    (row,) = _rows(dataset, protocol, method, subset)
    return float(row[column])


def half(dataset: str, protocol: str, which: str, method: str = "robust-cnr") -> str:
    """An accuracy (%) on the `development` or the `other` half of the people."""
    return f"{100 * result(dataset, protocol, method, 'accuracy', f'{which}-half'):.1f}"


def ms(*methods: str) -> float:
    """The longest time a probe of any grid point of some methods, on ORL and with their features."""
    rows = [row for method in methods for row in _rows("orl", "speed", method, "all")]
    return max(float(row["ms_per_probe"]) + float(row.get("ms_features", 0)) for row in rows)


def index_at_scale() -> tuple[float, float]:
    """The ms a probe and the recall (%) among a million images, as the benchmarks wrote them down."""
    row = r"1,000,000 images: a probe alone.* ([\d.]+) ms at ([\d.]+)% +\|"
    ((time, recall),) = re.findall(row, _read("docs/performance.md"))
    return float(time), float(recall)


def share_of_distances(dataset: str) -> float:
    """The share (%) of brute force's distances with which D-ML-ANN matches it, from the paper's claims."""
    return float(
        re.findall(rf"{dataset} ([\d.]+)% of them", _read("reports/dmlann-paper/tables/claims.md"))[0]
    )


FUNCTIONS = (accuracy, pairs, result, half, ms, index_at_scale, share_of_distances, round, int, math.ceil)


def refreshed(text: str) -> str:
    def figure(found: re.Match[str]) -> str:
        expression = Environment(undefined=StrictUndefined).compile_expression(found[1], False)
        return f"<!--= {found[1]} -->{expression({f.__name__: f for f in FUNCTIONS})}<!--=-->"

    text = TABLE.sub(lambda found: f"<!-- {found[1]} -->\n{_read(found[1])}<!-- end -->", text)
    return FIGURE.sub(figure, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
