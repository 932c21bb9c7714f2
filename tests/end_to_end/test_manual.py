"""The manual's examples run, its links lead somewhere, and its tables are the current ones.

Blocks marked `sh` or `python` are run in order, and those with `file=` are written first. Those marked
`console` install, serve or take minutes; the other end-to-end tests and `make installs` cover them. In the
guides that show their output, the blocks marked `text` are compared with what was printed.
"""

import json
import re
import shutil

import pytest

from support import CNR, ROOT, SEARCH, results, save_model, sh, write_orl, write_params, write_photos

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)
WITH_OWN_TEST = (
    "tutorial.md",
    "serving.md",
    "own-photos.md",
    "galleries.md",
    "own-rule.md",
    "python.md",
    "own-method.md",
)
WITH_EXAMPLES = [
    page.name
    for page in PAGES[1:]
    if page.name not in WITH_OWN_TEST and re.search("^```(sh|python)$", page.read_text("utf-8"), re.MULTILINE)
]


def blocks(page):
    """Return the language, file name and text of each of a page's fenced blocks."""
    return BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8"))


def follow(page, folder, languages=("sh", "python")):
    """Write a page's files and run its blocks in these languages. Return what each block printed."""
    outputs = []
    for language, name, text in blocks(page):
        if name or language == "python":
            (folder / (name or "example.py")).write_text(text, encoding="utf-8")
        if not name and language in languages:
            outputs.append(sh(folder, text if language == "sh" else "python example.py"))
    return outputs


def assert_prints_what_it_shows(page, outputs):
    """Check that each line of output on a page was printed, apart from its numbers and spacing."""

    def wording(text):
        return " ".join(re.sub(r"-?\d[\d.]*", "0", text).split())

    printed = wording("\n".join(outputs))
    shown = [line for language, _, text in blocks(page) if language == "text" for line in text.splitlines()]
    # The server's answer is the only JSON. Tests of `fewface log-model` cover it.
    shown = [line for line in shown if line != "..." and not line.startswith('{"')]
    assert [line for line in shown if wording(line) not in printed] == []


def test_tutorial(tmp_path):
    outputs = follow("tutorial.md", tmp_path)
    assert_prints_what_it_shows("tutorial.md", outputs)
    assert "**72.5 ± 2.3**" in outputs[-1]
    if shutil.which("pdflatex"):
        sh(tmp_path, "pdflatex -halt-on-error paper")


def test_serving_and_own_photos(tmp_path):
    outputs = follow("serving.md", tmp_path)
    assert_prints_what_it_shows("serving.md", outputs)
    assert "visitor.png: s1 " in "".join(outputs)
    assert re.search(r"s1 +named", outputs[-1])
    (evaluated,) = follow("own-photos.md", tmp_path)
    assert "0 to compute" in evaluated
    assert "robust-cnr" in {row["method"] for row in results(tmp_path, "reports/evaluate-photos")}


def test_galleries(tmp_path):
    write_orl(tmp_path / "photos", ["Ada", "Alan", "Grace", "Émilie"], photos=[0, 1])
    write_orl(tmp_path / "newcomers", ["Carl"], first=9)
    (tmp_path / "visitor.png").write_bytes((tmp_path / "photos/Émilie/0.png").read_bytes())
    _, identified, edited, stricter, from_python = follow("galleries.md", tmp_path)
    assert json.JSONDecoder().raw_decode(identified, identified.index("[\n"))[0][0]["label"] == "Émilie"
    assert "4 people in 10 photos" in edited
    assert "2% of strangers" in stricter
    assert from_python == "Émilie\n"


def test_own_rule(tmp_path):
    outputs = follow("own-rule.md", tmp_path)
    params = tmp_path / "params.yaml"
    params.write_text(params.read_text().replace("[0.01, 1]", "[0.01, 0.1, 1]"))  # The page's last step.
    assert_prints_what_it_shows("own-rule.md", [*outputs, sh(tmp_path, "snakemake --cores 2 best.csv")])


def test_notebook(tmp_path):
    follow("python.md", tmp_path, languages=["sh"])
    cells = [text for language, _, text in blocks("python.md") if language == "python"]
    (tmp_path / "cells.py").write_text("\n".join(cells), encoding="utf-8")
    assert_prints_what_it_shows("python.md", [sh(tmp_path, "python cells.py")])
    assert (tmp_path / "cmc.pdf").is_file()


def test_own_method(tmp_path):
    follow("own-method.md", tmp_path)
    rows = results(tmp_path, "reports/mine")
    assert [row["method"] for row in rows] == ["correlation"] * 2 + ["pca-svm"] * 2
    assert all(float(row["accuracy"]) > 0.4 for row in rows)
    source = tmp_path / "correlation.py"
    source.write_text(source.read_text().replace("X**self.power", "X ** (2 * self.power)"))
    output = sh(tmp_path, "fewface run mine.yaml --dry-run")
    assert "2 to compute" in output
    assert "runs again, because correlation.py has changed" in output


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_other_examples(page, tmp_path):
    assert follow(page, tmp_path)


def test_the_rule_graph_is_the_real_one(project):
    protocol = {"strangers": 0.3, "occlusion": {"kind": "scarf", "fraction": [0, 0.2]}}
    methods = {"ann": SEARCH | {"input": "patches"}, "cnr": CNR}
    save_model(project / "m.onnx")
    methods["deep"] = {"estimator": "fewface.CosineClassifier", "input": "onnx"}
    methods["both"] = {"joins": ["deep", "cnr"]}
    protocols, inputs = (
        {"p": protocol, "v": {"pairs": "all"}},
        {"onnx": {"path": "m.onnx", "self_test": False}},
    )
    write_photos(project / "photos", ["many"], each=500)  # These are enough for shards.
    write_params(project, datasets=["photos"], protocols=protocols, inputs=inputs, methods=methods)
    dot = sh(project, "fewface run --rulegraph")
    rules = dict(re.findall(r'(\d+)\[label = "(\w+)"', dot))
    real = {(rules[a], rules[b]) for a, b in re.findall(r"(\d+) -> (\d+)", dot)}
    drawn = re.findall(r"(\w+) --> (.*)", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert real == {(rule, after) for rule, line in drawn for after in line.split(" & ")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
