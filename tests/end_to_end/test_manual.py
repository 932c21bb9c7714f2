"""The manual's examples run, its links lead somewhere, and its tables are the current ones.

Blocks marked `sh` or `python` are run in order, and those with `file=` are written first. Those marked
`console` install, serve or take minutes; the other end-to-end tests and `make installs` cover them.
"""

import json
import re

import pytest

from support import CNR, ROOT, SEARCH, results, save_model, sh, write_orl, write_params, write_photos

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [
    page.name
    for page in PAGES[1:]
    if page.name not in ("own-photos.md", "own-method.md")
    and re.search("^```(sh|python)$", page.read_text("utf-8"), re.MULTILINE)
]


def follow(page, folder):
    outputs = []
    for language, name, text in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if name or language == "python":
            (folder / (name or "example.py")).write_text(text, encoding="utf-8")
        if not name and language in ("sh", "python"):
            outputs.append(sh(folder, text if language == "sh" else "python example.py"))
    return outputs


def test_own_photos(tmp_path):
    write_orl(tmp_path / "photos", ["Ada", "Alan", "Grace", "Émilie"], photos=[0, 1])
    write_orl(tmp_path / "newcomers", ["Carl"], first=9)
    (tmp_path / "visitor.png").write_bytes((tmp_path / "photos/Émilie/0.png").read_bytes())
    evaluated, used, edited, from_python = follow("own-photos.md", tmp_path)
    assert "robust-cnr" in evaluated
    assert "robust-cnr" in {row["method"] for row in results(tmp_path, "reports/evaluate-photos")}
    assert json.JSONDecoder().raw_decode(used, used.index("[\n"))[0][0]["label"] == "Émilie"
    assert from_python == "Émilie\n"
    assert "4 people in 10 photos" in edited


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
