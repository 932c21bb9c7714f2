import csv
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from ruamel.yaml import YAML

from fewface.features.dlib import DlibInput
from fewface.studies import dmlann_scale, lfw

from support import ROOT, results, run_here, write_params


def write_experiment(name, folder, **changes):
    """Write a params file of `experiments/` to a folder, with each section changed by its function."""
    params = YAML(typ="safe").load(ROOT / "experiments" / name)
    YAML().dump(
        params | {key: change(params[key]) for key, change in changes.items()}, folder / "params.yaml"
    )


def read_table(folder, name):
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
    write_experiment(
        "cnr-paper.yaml", tmp_path, datasets=lambda sets: {"ar": sets["ar"], "yaleb": {"optional": True}}
    )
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
    measured = {(row["dataset"], row["measured %"]) for row in read_table(tmp_path, "table-1")}
    assert measured == {("orl", "not run"), ("ar", "100.0")}
    page = (tmp_path / "reports/report.html").read_text()
    assert "yaleb: not run" in page
    assert page.index("This report reproduces Iqbal et al. (2018)") < page.index("Contents</h2>")


def test_cnr_reaches_its_reference_scores(tmp_path, real_data):
    write_experiment(
        "cnr-paper.yaml",
        tmp_path,
        datasets=lambda _: ["orl", "yaleb"],
        protocols=lambda _: {"neutral": {"methods": ["cnr", "crc"]}},
    )
    run_here(tmp_path)
    best = json.loads((tmp_path / "reports/metrics.json").read_text())
    assert best["orl"]["neutral"]["gallery_1"]["cnr"]["optimistic"] >= 0.72
    assert best["yaleb"]["neutral"]["gallery_1"]["cnr"]["optimistic"] >= 0.63
    verdicts = {row["claim"]: row["verdict"] for row in read_table(tmp_path, "claims")}
    assert verdicts["CNR beats them on Yale B with one photo"] == "holds"
    assert verdicts["Locality helps"] == "not run"
    assert read_table(tmp_path, "overview-neutral-1")[0]["yaleb"].startswith(
        f"{100 * best['yaleb']['neutral']['gallery_1']['cnr']['accuracy']:.1f} ("
    )
    assert (tmp_path / "reports/plots/coefficients-occluded.png").is_file()


def test_d_ml_ann_matches_brute_force_with_few_distances(tmp_path, real_data):
    grid = {"n_clusters": [1, 3], "max_iter": [1, 3, 200]}
    write_experiment(
        "dmlann-paper.yaml",
        tmp_path,
        datasets=lambda _: ["faces94"],
        protocols=lambda protocols: {name: protocols[name] | {"repeats": 1} for name in protocols},
        methods=lambda methods: {"d-ml-ann": methods["d-ml-ann"] | {"grid": grid}, "nn": methods["nn"]},
    )
    run_here(tmp_path)
    rows = {(row["method"], *json.loads(row["params"]).values()): row for row in results(tmp_path)}
    search, exact = rows["d-ml-ann", 1, 200], rows["nn",]
    assert float(search["accuracy"]) == pytest.approx(float(exact["accuracy"]), abs=0.005)
    assert float(search["distances_per_probe"]) < 0.01 * float(exact["distances_per_probe"])
    verdicts = {row["claim"]: row["verdict"] for row in read_table(tmp_path, "claims")}
    assert verdicts["At the same iteration limit, K > 1 is more accurate than K = 1"] == "holds"
    measured = {row["claim"]: row["measured"] for row in read_table(tmp_path, "claims")}
    ratio = read_table(tmp_path, "least-cost")[1]["distances relative to K=1"]
    assert measured["K > 1 needs fewer distances to match brute force"] == f"faces94 K=3 {ratio}"


def test_the_claims_are_tested_on_each_search_of_a_large_gallery(tmp_path, monkeypatch):
    monkeypatch.setattr(dmlann_scale, "MIN_PEOPLE", 200)
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.random((200, 8)), 2, axis=0) + 0.002 * rng.random((400, 8))
    np.savez(tmp_path / "rows.npz", X=rows, y=np.repeat(np.arange(200), 2))
    search = {"estimator": "fewface.DMLANNClassifier", "input": "vectors", "params": {"threshold": 0}}
    methods = {
        "brief": search | {"grid": {"n_clusters": [1], "max_iter": [0]}},
        "longer": search | {"grid": {"n_clusters": [1], "max_iter": [1, 18]}},
        "nn": {"estimator": "fewface.BruteForceClassifier", "input": "vectors"},
    }
    sections = {"datasets": {"mine": {"source": "rows.npz"}}, "protocols": {"p": {"gallery_people": 200}}}
    write_params(tmp_path, methods=methods, **sections)
    run_here(tmp_path)
    claims = (tmp_path / "reports/tables/claims-among-thousands.csv").read_text("utf-8-sig").splitlines()
    assert ',mixed,"brief not reached (under a tenth leaves it' in claims[1]
    assert "; longer 9.50% of them" in claims[1]
    behind = float(read_table(tmp_path, "a-tenth-of-the-distances")[0]["points behind"])
    assert (
        f"{behind:.2f} points behind, which misses the margin by {2 * behind - 1:.0f} probes of 200"
        in claims[1]
    )


def test_quoted_lfw_figures_stand_beside_the_official_pairs_alone(made):
    study = made("pairs").study
    data, (case,) = study.datasets["mine"], study.pair_cases
    assert not list(lfw.lfw_section(study))
    dlib = replace(case.sweeps["cosine"], inputs=[DlibInput(kind="dlib", mirror=False)])
    official = replace(case, official=True, sweeps=case.sweeps | {"cosine": dlib})
    datasets = {"mine": replace(data, listing=replace(data.listing, source="lfw-pairs"))}
    (section,) = lfw.lfw_section(replace(study, datasets=datasets, pair_cases=[official]))
    rows = {row["method"]: row for row in section.blocks[0].rows}
    assert rows["cosine"]["measured %"] == f"{100 * dlib.cross_validated_metrics.accuracy.value:.2f}"
    assert rows["cosine"]["quoted %"] == "99.13"
    assert "quoted %" not in rows["cnr"]
    assert "measured %" not in rows["SFace"]
