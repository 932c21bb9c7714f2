"""A run reports what `enroll` and `identify` deliver, and `enroll` takes the run's selection."""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fewface import Gallery
from fewface.config.grid_points import expand_grid
from fewface.config.params import ParamsFile

from support import results, run_here, save_model, write_code, write_orl, write_params, write_portraits

CNR = {"estimator": "fewface.CNRClassifier", "input": "patches", "grid": {"ridge": [1000, 0.01]}}
METHODS = {
    "blind": {"estimator": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 1}},
    "cnr": CNR,
    "search": {"estimator": "fewface.DMLANNClassifier", "input": "hog", "grid": {"input.cell": [40, 10]}},
    "mine": {"estimator": "fewface.CosineClassifier", "input": "features"},
    "net": {"estimator": "fewface.CosineClassifier", "input": "onnx"},
    "both": {"joins": ["net", "cnr"]},
}
INPUTS = {"features": {"function": "mine.py:rows"}, "onnx": {"path": "net.onnx", "self_test": False}}


@pytest.fixture(scope="module", params=["heads of mixed sizes", "portraits"])
def run(request, tmp_path_factory):
    folder, people = tmp_path_factory.mktemp("deployed"), [f"p{number}" for number in range(12)]
    write = write_portraits if request.param == "portraits" else write_orl
    write(folder / "set/gallery", people, photos=[3, 4])
    write(folder / "set/probe", people, photos=[5, 6, 7])
    write(folder / "set/unknown", [f"s{number}" for number in range(28)], photos=[3], first=13)
    for number, path in enumerate(sorted(folder.glob("set/*/*/3.png"))):
        image = Image.open(path)
        image.resize((image.width - number, image.height - number)).save(path)
    for cache in folder.glob("set/orl-cache"):
        shutil.rmtree(cache)
    shutil.copytree(folder / "set/gallery", folder / "enrolled")
    save_model(folder / "net.onnx", axes=(1, 3))
    write_code(folder, mine="def rows(faces): return faces[:, ::4, ::4] - 128.0")
    crop = "detect" if request.param == "portraits" else "none"
    write_params(
        folder,
        datasets={"mine": {"source": "set", "crop": crop, "check_labels": False}},
        protocols={"listed": {"gallery": "roles"}},
        inputs=INPUTS,
        methods=METHODS,
        report={"rank_by": "deployed_tpir"},
    )
    run_here(folder)
    yield folder, crop
    sys.modules.pop("mine", None)
    sys.path.remove(str(folder))


def deployed_rows(folder):
    rows = [row for row in results(folder) if row["deployed_tpir"]]
    assert sorted(row["method"] for row in rows) == sorted(METHODS)
    return {row["method"]: row for row in rows}


@pytest.mark.parametrize("method", list(METHODS)[1:])
def test_the_reported_threshold_and_rates_are_the_gallerys(run, method):
    (folder, crop), gallery = run, Gallery()
    row = deployed_rows(folder)[method]
    gallery.enroll(folder / "enrolled", params=folder / "reports/selected.yaml", method=method, crop=crop)
    assert gallery.describe()["threshold"] == pytest.approx(float(row["deployed_threshold"]), rel=1e-6)
    correct = [gallery.identify(path)["label"] == path.parent.name for path in folder.glob("set/probe/*/*")]
    strangers = [gallery.identify(path) for path in folder.glob("set/unknown/*/*")]
    accepted = [answer["status"] == "named" for answer in strangers if answer["face_found"]]
    assert (np.mean(correct), np.mean(accepted)) == pytest.approx(
        (float(row["deployed_tpir"]), float(row["deployed_fpir"])), abs=1e-6
    )


def test_selected_yaml_pins_each_method_in_the_order_of_the_ranking(run):
    folder, _ = run
    selected, rows = ParamsFile(folder / "reports/selected.yaml"), deployed_rows(folder)
    order = list(selected.params.methods)[: len(METHODS)]
    tpirs = [float(rows[name]["deployed_tpir"]) for name in order]
    assert tpirs == sorted(tpirs, reverse=True)
    assert tpirs[0] > 0.3
    assert float(rows["blind"]["deployed_tpir"]) == 0
    (ranking,) = folder.glob("reports/tables/*-ranking.csv")
    assert [line.partition(",")[0] for line in ranking.read_text("utf-8-sig").splitlines()[1:]] == order
    (cnr,), (search,), (both,) = (expand_grid(selected, name) for name in ("cnr", "search", "both"))
    assert cnr.recipe.params == json.loads(rows["cnr"]["params"]) == {"ridge": 0.01}
    assert search.input.cell == 10
    assert both.recipe.joins[1].params["ridge"] == json.loads(rows["both"]["params"])["cnr.ridge"]


def test_enroll_uses_a_finished_run_of_the_same_settings_and_says_so(run, tmp_path):
    folder, _ = run
    photos = {path.parent.name: path for path in folder.glob("enrolled/*/4.png")}

    def notes(params, **options):
        return "\n".join(Gallery().enroll(photos, params=params, **options))

    best = next(iter(ParamsFile(folder / "reports/selected.yaml").params.methods))
    with chdir(folder):
        assert f"Method: {best}, as selected in {Path('reports/selected.yaml')}." in notes("params.yaml")
    assert "Setting: ridge=0.01," in notes(folder / "params.yaml", method="cnr")
    edited = write_params(folder, "edited.yaml", methods={"cnr": CNR})
    assert (
        "the first of 2 settings, since nobody has a second photo to compare them on.\nSetting: ridge=1000,"
        in notes(edited)
    )


def test_a_run_without_strangers_selects_too_and_its_selection_can_be_run(project):
    methods = {"cnr": CNR, "absent": {"estimator": "fewface.CosineClassifier", "input": "sface"}}
    write_params(
        project,
        protocols={"p": {"methods": ["cnr", "absent"]}},
        inputs={"sface": {"optional": True}},
        methods=methods,
        report={"names": {"absent": "Absent"}},
    )
    assert "deploy" not in run_here(project)
    best = max(results(project), key=lambda row: float(row["accuracy"]))
    run_here(project, "reports/selected.yaml")
    assert results(project, "reports/selected") == [best]


def test_enroll_passes_over_a_runs_winner_that_cannot_reject_strangers(project):
    write_params(project, methods={"blind": METHODS["blind"], "cnr": CNR | {"grid": {"ridge": [1e9]}}})
    run_here(project)
    assert list(ParamsFile(project / "reports/selected.yaml").params.methods) == ["blind", "cnr"]
    lines = Gallery().enroll(project / "photos", params=project / "params.yaml")
    assert any(line.startswith("Method: cnr, as selected in") for line in lines)
