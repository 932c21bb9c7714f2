"""Update the tables and numbers in the docs from the committed results: ``python docs/refresh.py``.

A table stands between ``<!-- reports/…/name.md -->`` and ``<!-- end -->``, and is a copy of that file. A
block of text stands between ``<!-- docs/blocks/name.md -->`` and ``<!-- end -->``, and is that Jinja
template, filled in. A single number stands between ``<!--= EXPRESSION -->`` and ``<!--=-->``, where the Jinja
expression may call `FUNCTIONS`. Markdown ends a paragraph at a line that starts with a comment, so a number
must not start a line.
"""

import csv
import json
import math
import re
from pathlib import Path

from jinja2 import Environment, StrictUndefined

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"<!-- ((?:reports|docs/blocks)/\S+\.md) -->\n.*?<!-- end -->", re.DOTALL)
FIGURE = re.compile(r"<!--= (.+?) -->.*?<!--=-->")


def _read(name: str) -> str:
    return (ROOT / name).read_text(encoding="utf-8")


def accuracy(dataset: str, protocol: str, method: str, digits: int = 0, report: str = "beyond") -> str:
    """Return a method's cross-validated accuracy (%), for a protocol that has only one gallery size."""
    (methods,) = json.loads(_read(f"reports/{report}/metrics.json"))[dataset][protocol].values()
    return f"{100 * methods[method]['accuracy']:.{digits}f}"


def _result_rows(dataset: str, protocol: str, method: str, subset: str) -> list[dict[str, str]]:
    """Return the matching rows of reports/beyond/results.csv, one for each grid point."""
    rows = csv.DictReader(_read("reports/beyond/results.csv").splitlines())
    wanted = dataset, protocol, method, subset
    return [row for row in rows if (row["dataset"], row["protocol"], row["method"], row["subset"]) == wanted]


def result(dataset: str, protocol: str, method: str, column: str, subset: str = "all") -> float:
    """Return a cell of reports/beyond/results.csv, for a method that has only one grid point."""
    (row,) = _result_rows(dataset, protocol, method, subset)
    return float(row[column])


def half(dataset: str, protocol: str, which: str, method: str = "robust-cnr") -> str:
    """Return an accuracy (%) on one half of the people. `which` is "development" or "other"."""
    return f"{100 * result(dataset, protocol, method, 'accuracy', f'{which}-half'):.1f}"


def no_face(dataset: str, protocol: str) -> str:
    """Return the share (%) of probes in which no face was found."""
    missed, total = (result(dataset, protocol, "robust-cnr", column) for column in ("n_no_face", "n_probes"))
    return f"{100 * missed / total:.0f}"


def ms(*methods: str) -> float:
    """Return the highest ms per probe on ORL of any grid point of these methods, features included."""
    rows = [row for method in methods for row in _result_rows("orl", "speed", method, "all")]
    return max(float(row["ms_per_probe"]) + float(row.get("ms_features", 0)) for row in rows)


def search_ms(method: str) -> float:
    """Return a method's ms per probe, for a batch of genuine probes among a million 128-number embeddings."""
    rows = csv.DictReader(_read("reports/benchmarks/embeddings.csv").splitlines())
    wanted = ["1000000", "128", "genuine", method]
    (row,) = (row for row in rows if list(row.values())[:4] == wanted)
    return float(row["µs per probe"]) / 1000


def share_of_distances(dataset: str) -> float:
    """Return the share (%) of brute force's distances that D-ML-ANN needs to match its accuracy."""
    claims = _read("reports/dmlann-paper/tables/claims.md")
    return float(re.findall(rf"{dataset} ([\d.]+)% of them", claims)[0])


FUNCTIONS = (accuracy, result, half, no_face, ms, search_ms, share_of_distances, round, int, math.ceil)


def refresh_page(text: str) -> str:
    """Return a page's text with every marked table and number brought up to date."""
    functions = {function.__name__: function for function in FUNCTIONS}

    environment = Environment(undefined=StrictUndefined, keep_trailing_newline=True)

    def fill_block(match: re.Match[str]) -> str:
        block = _read(match[1])
        if match[1].startswith("docs/"):
            block = environment.from_string(block).render(functions)
        return f"<!-- {match[1]} -->\n{block}<!-- end -->"

    def fill_number(match: re.Match[str]) -> str:
        expression = environment.compile_expression(match[1], undefined_to_none=False)
        return f"<!--= {match[1]} -->{expression(functions)}<!--=-->"

    return FIGURE.sub(fill_number, BLOCK.sub(fill_block, text))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refresh_page(page.read_text(encoding="utf-8")), encoding="utf-8")
