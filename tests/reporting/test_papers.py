import csv
import itertools
import json

import numpy as np
import pytest
from PIL import Image
from ruamel.yaml import YAML

from support import ROOT, results, run_here


def shipped(name, folder, **changes):
    params = YAML(typ="safe").load(ROOT / "experiments" / name)
    YAML().dump(
        params | {key: change(params[key]) for key, change in changes.items()}, folder / "params.yaml"
    )


def table(folder, name):
    with (folder / "reports/tables" / f"{name}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_ar_fills_its_rows_and_a_missing_set_is_not_run(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    (tmp_path / "sets/ar").mkdir(parents=True)
    for sex, number in itertools.product("MW", (1, 2)):
        pattern = rng.uniform(0, 200, (16, 12))
        for shot in range(1, 27):
            image = Image.fromarray((pattern + rng.uniform(0, 20, pattern.shape)).astype(np.uint8))
            image.resize((120, 165)).save(tmp_path / f"sets/ar/{sex}-{number:03}-{shot:02}.bmp")
    monkeypatch.setenv("FEWFACE_DATA", str(tmp_path / "sets"))
    shipped("cnr-paper.yaml", tmp_path, datasets=lambda sets: {"ar": sets["ar"], "yaleb": {"optional": True}})
    run_here(tmp_path)
    counts = {row["subset"]: int(row["n_probes"]) for row in results(tmp_path)}
    assert counts == {
        "all": 48,
        "day-1": 48,
        "expression": 12,
        "illumination": 12,
        "occlusion": 8,
        "illumination-occlusion": 16,
    }
    measured = {(row["dataset"], row["measured %"]) for row in table(tmp_path, "table-1")}
    assert measured == {("orl", "not run"), ("ar", "100.0")}
    page = (tmp_path / "reports/report.html").read_text()
    assert "yaleb: not run" in page
    assert page.index("This report reproduces Iqbal et al. (2018)") < page.index("Contents</h2>")


def test_cnr_reaches_its_reference_scores(tmp_path, real_data):
    shipped(
        "cnr-paper.yaml",
        tmp_path,
        datasets=lambda _: ["orl", "yaleb"],
        protocols=lambda _: {"neutral": {"methods": ["cnr", "crc"]}},
    )
    run_here(tmp_path)
    best = json.loads((tmp_path / "reports/metrics.json").read_text())
    assert best["orl"]["neutral"]["gallery_1"]["cnr"]["optimistic"] >= 0.72
    assert best["yaleb"]["neutral"]["gallery_1"]["cnr"]["optimistic"] >= 0.63
    verdicts = {row["claim"]: row["verdict"] for row in table(tmp_path, "claims")}
    assert verdicts["CNR beats them on Yale B with one photo"] == "holds"
    assert verdicts["Locality helps"] == "not run"
    assert table(tmp_path, "overview-neutral-1")[0]["yaleb"].startswith(
        f"{100 * best['yaleb']['neutral']['gallery_1']['cnr']['accuracy']:.1f} ("
    )
    assert (tmp_path / "reports/plots/coefficients-occluded.png").is_file()


def test_d_ml_ann_matches_brute_force_with_few_distances(tmp_path, real_data):
    grid = {"n_clusters": [1, 3], "max_iter": [1, 3, 200]}
    shipped(
        "dmlann-paper.yaml",
        tmp_path,
        datasets=lambda _: ["faces94"],
        protocols=lambda protocols: {name: own | {"repeats": 1} for name, own in protocols.items()},
        methods=lambda methods: {"d-ml-ann": methods["d-ml-ann"] | {"grid": grid}, "nn": methods["nn"]},
    )
    run_here(tmp_path)
    rows = {(row["method"], *json.loads(row["params"]).values()): row for row in results(tmp_path)}
    ours, exact = rows["d-ml-ann", 1, 200], rows["nn",]
    assert float(ours["accuracy"]) == pytest.approx(float(exact["accuracy"]), abs=0.005)
    assert float(ours["distances_per_probe"]) < 0.01 * float(exact["distances_per_probe"])
    verdicts = {row["claim"]: row["verdict"] for row in table(tmp_path, "claims")}
    assert verdicts["At the same iteration limit, K > 1 is more accurate than K = 1"] == "holds"
    measured = {row["claim"]: row["measured"] for row in table(tmp_path, "claims")}
    ratio = table(tmp_path, "least-cost")[1]["distances over K=1's"]
    assert measured["K > 1 needs fewer distances to match brute force"] == f"faces94 K=3 {ratio}"
