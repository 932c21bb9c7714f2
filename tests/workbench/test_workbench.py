import json

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.svm import SVC

import fewface

from support import CNR, SEARCH, results, run_here, write_code, write_params, write_photos

PEOPLE = [f"person {n}" for n in range(12)]
ESTIMATORS = {
    "cnr": (fewface.CNRClassifier(ridge=0.1), "patches"),
    "search": (fewface.DMLANNClassifier(n_clusters=2, max_iter=2), "hog"),
    "extended": (fewface.ExtendedCNRClassifier(), "pixels"),
    "svm": (SVC(), "pixels"),
    "pca": (PCA(3), "pixels"),
}
METHODS = {
    "cnr": {"estimator": "fewface.CNRClassifier", "input": "patches", "params": {"ridge": 0.1}},
    "search": {
        "estimator": "fewface.DMLANNClassifier",
        "input": "hog",
        "params": {"n_clusters": 2, "max_iter": 2},
    },
    "extended": {"estimator": "fewface.ExtendedCNRClassifier"},
    "svm": {"estimator": "sklearn.svm.SVC"},
    "pca": {"estimator": "sklearn.decomposition.PCA", "params": {"n_components": 3}},
}


@pytest.fixture
def here(tmp_path, monkeypatch):
    write_photos(tmp_path / "photos", PEOPLE, each=5)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "settings",
    [
        {"gallery": "random", "repeats": 2, "occlusion": {"kind": "block", "fraction": 0.3}},
        {"gallery": "random", "gallery_size": 2, "strangers": 0.4, "false_positive_rates": [0.3]},
        {"probe_size": 2},
    ],
)
def test_evaluate_gives_the_workflows_figures(here, settings):
    protocol = settings | {"generic_people": 2}
    methods = {name: method | {"deploy": False} for name, method in METHODS.items()}
    write_params(here, protocols={"p": protocol}, methods=methods, seed=3)
    run_here(here)
    dataset = fewface.load_dataset("photos", crop="none")
    for row in results(here):
        estimator, kind = ESTIMATORS[row["method"]]
        result = fewface.evaluate(estimator, dataset, kind, protocol, seed=3)
        expected = [float(row[name]) for name in ("accuracy", "accuracy_low", "closed_set_accuracy")]
        assert [result.accuracy, result.interval[0], result.closed_set_accuracy] == pytest.approx(
            expected, abs=1e-6
        )
        assert result.predictions.query("not stranger").correct.mean() == pytest.approx(result.accuracy)
    assert len({row["accuracy"] for row in results(here)}) > 1


def test_a_dataset_gives_its_faces_and_its_parts_and_writes_nothing_here(here):
    dataset = fewface.load_dataset(here / "photos", crop="none")
    part = dataset.select(PEOPLE[3:6])
    assert (len(dataset), part.people, part.images.shape) == (60, PEOPLE[3:6], (15, 32, 32))
    assert np.array_equal(part.images, dataset.images[np.isin(dataset.labels, PEOPLE[3:6])])
    predictions = fewface.evaluate(
        fewface.CosineClassifier(), part, {"kind": "pixels", "size": 8}
    ).predictions
    assert set(predictions.predicted) == set(PEOPLE[3:6])
    assert [path.name for path in here.iterdir()] == ["photos"]


def test_some_people_of_an_array_file_keep_their_own_vectors(here):
    rows, people = np.random.default_rng(0).normal(size=(12, 4)).astype("f4"), np.repeat(list("abcd"), 3)
    np.savez("rows.npz", X=rows, y=people)
    part = fewface.load_dataset("rows.npz").select(["b", "d"])
    assert np.array_equal(part.images, rows[np.isin(people, ["b", "d"])])
    with pytest.raises(ValueError, match="input='vectors'"):
        fewface.evaluate(SVC(), part)


def test_evaluate_follows_a_file_that_a_feature_function_reads(here):
    write_code(here, gain="def scaled(faces): return faces * int(open('gain.txt').read()) + 1")
    dataset, features = (
        fewface.load_dataset("photos", crop="none"),
        {"kind": "features", "function": "gain.py:scaled"},
    )
    accuracies = []
    for gain in "10":
        (here / "gain.txt").write_text(gain)
        accuracies.append(fewface.evaluate(fewface.CosineClassifier(), dataset, features).accuracy)
    assert accuracies[0] > 0.5 > 0.1 > accuracies[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input": "hogg"}, "Did you mean 'hog'"),
        ({"protocol": {"repeat": 2}}, "Did you mean 'repeats'"),
        ({"protocol": {"gallery_size": [1, 2]}}, "call `fewface.run`"),
        ({"protocol": {"pairs": "all"}}, "call `fewface.run`"),
        ({"protocol": {"gallery_size": 9}}, "no probe is left"),
        ({"estimator": "cnr"}, "estimator"),
        ({"estimator": fewface.LBPClassifier(), "input": "hog"}, "takes images"),
    ],
)
def test_a_mistake_raises_an_error_that_names_no_params_file(here, arguments, message):
    with pytest.raises(ValueError, match=message) as raised:
        fewface.evaluate(**{"estimator": SVC(), "dataset": "photos"} | arguments)
    assert "params.yaml" not in str(raised.value)


def test_a_study_agrees_with_its_report(here):
    protocols = {"p": {"gallery": "random", "repeats": 2}, "v": {"pairs": "all", "methods": ["cnr"]}}
    write_params(here, protocols=protocols, methods={"cnr": CNR, "<search>": SEARCH}, report={"title": "<b>"})
    with pytest.raises(ValueError, match="missing or out of date"):
        fewface.load_study()
    run_here(here)
    study = fewface.load_study()
    written = pd.read_csv("reports/results.csv")
    pd.testing.assert_frame_equal(study.results[written.columns], written, check_dtype=False)
    assert list(study.verification.param_ridge) == [0.01, 1]

    metrics = json.loads((here / "reports/metrics.json").read_text())["mine"]["p"]["gallery_1"]
    for method, rows in study.predictions.groupby("method"):
        assert len(rows) == 2 * 48
        assert rows.cross_validated_correct.mean() == pytest.approx(metrics[method]["accuracy"], abs=1e-6)
        (accuracy,) = written.accuracy[(written.method == method) & (written.params == rows.params.iloc[0])]
        assert (rows.predicted == rows.person).mean() == pytest.approx(accuracy, abs=1e-6)
        assert study.selected[method].items() <= json.loads(rows.params.iloc[0]).items()
        assert rows.n_distances.notna().all() == (method == "<search>")
    probes = study.splits.query("role == 'probe'")
    assert set(zip(probes.split, probes.photo, strict=True)) == set(zip(rows.split, rows.photo, strict=True))
    (difference,) = study.paired_tests.difference
    assert difference == pytest.approx(
        abs(metrics["cnr"]["accuracy"] - metrics["<search>"]["accuracy"]), abs=1e-5
    )

    assert {f"{name}.png" for name in study.figures} == {path.name for path in here.glob("reports/plots/*")}
    study.figures["mine-p-cmc"].save("cmc.pdf")
    assert (here / "cmc.pdf").read_bytes().startswith(b"%PDF")
    page = study._repr_html_()
    assert ("&lt;search&gt;" in page, "<search>" in page, "<b>" in page) == (True, False, False)


def test_run_raises_the_cause_of_a_failure_and_warns_of_a_failed_method(here):
    write_params(here, datasets=["absent"])
    with pytest.raises(ValueError, match=r"^params.yaml:\d+: datasets"):
        fewface.run(verbose=False)
    write_params(
        here,
        methods={
            "cnr": CNR,
            "broken": {"estimator": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 99}},
        },
    )
    with pytest.warns(UserWarning, match="broken on mine"):
        study = fewface.run(cores=2, verbose=False)
    assert set(study.results.method) == {"cnr"}
