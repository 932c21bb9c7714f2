"""Users' features, detectors, vectors and methods in the pipeline."""

import json
import py_compile
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from fewface.errors import InputError

from support import (
    CNR,
    accuracies,
    plan_of,
    results,
    run_here,
    save_model,
    write_code,
    write_params,
    write_photos,
)

USER_CODE = """
    import time
    import numpy as np
    from sklearn.neighbors import KNeighborsClassifier

    calls = []

    def thumbnails(faces, step=1, pause=0):
        calls.append(faces.shape)
        time.sleep(pause * len(faces))
        return faces[:, ::step, ::step] - 128.0

    def whole(rgb):
        calls.append(rgb.shape)
        return [(2, 2, 28, 28)]

    class Counted(KNeighborsClassifier):
        def fit(self, X, y):
            calls.append("fit")
            return super().fit(X, y)
"""
COSINE = {"estimator": "fewface.CosineClassifier"}
USER_INPUT = {"kind": "features", "function": "mine.py:thumbnails", "size": 8}


def calls():
    """Return the calls that the user's code has recorded since this was last called."""
    made, sys.modules["mine"].calls = sys.modules["mine"].calls, []
    return made


def add_a_photo(project):
    Image.open(project / "photos/ann/0.png").rotate(180).save(project / "photos/ann/9.png")


def test_a_feature_function_sees_each_photo_once_whatever_the_splits_and_the_grid(project):
    write_code(project, mine=USER_CODE)
    write_params(
        project,
        protocols={"p": {"gallery": "random", "repeats": 3, "gallery_size": [1, 2], "timed": True}},
        inputs={"own": USER_INPUT | {"params": {"pause": 0.002}}},
        methods={"cnr": CNR | {"input": "own"}, "cosine": COSINE | {"input": "own"}},
    )
    run_here(project)
    assert calls() == [(24, 8, 8)]
    add_a_photo(project)
    run_here(project)
    assert calls() == [(1, 8, 8)]
    # A sleep takes at least as long as asked, and a cached vector keeps its time.
    for row in results(project):
        assert float(row["ms_total"]) >= float(row["ms_per_probe"]) + 1.99
        assert float(row["accuracy"]) > 0.5


def test_a_colour_function_gets_uncropped_images_in_colour(project):
    for path in project.glob("photos/*/*.png"):
        grey = Image.open(path)
        Image.merge("RGB", (grey, grey.rotate(90), grey.rotate(180))).save(path)
    write_code(project, mine=USER_CODE)
    colour_input = USER_INPUT | {"colour": True, "size": 32}
    write_params(project, inputs={"own": colour_input}, methods={"cosine": COSINE | {"input": "own"}})
    run_here(project)
    (rows,) = project.glob("work/features/**/rows.npy")
    assert (np.load(rows)[0] + 128 == np.ravel(Image.open(project / "photos/ann/0.png"))).all()


def test_a_deep_input_embeds_only_a_new_photo_and_follows_its_external_weights(project):
    save_model(project / "m.onnx", gains=[1, 1, 1])
    write_params(
        project,
        inputs={"onnx": {"path": "m.onnx", "self_test": False}},
        methods={"cosine": COSINE | {"input": "onnx"}},
    )
    run_here(project)
    before = {path: path.stat().st_mtime_ns for path in project.glob("work/photos/*/*.npz")}
    add_a_photo(project)
    run_here(project)
    assert len(list(project.glob("work/photos/*/*.npz"))) == len(before) + 1 == 25
    assert before == {path: path.stat().st_mtime_ns for path in before}
    (project / "gains.bin").write_bytes(np.float32([0, 0, 1]).tobytes())
    assert run_here(project) == ["features", "evaluate", "report"]


def test_a_detector_sees_each_photo_once(project):
    write_code(project, mine=USER_CODE)
    write_params(project, datasets={"mine": {"source": "photos", "detector": "mine.py:whole"}})
    run_here(project)
    assert len(calls()) == 24
    add_a_photo(project)
    (project / "photos/bob/3.png").unlink()
    run_here(project)
    assert len(calls()) == 1
    assert {row["n_no_face"] for row in results(project)} == {"0"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def thumbnails(faces): return faces[0]", r"For 24 faces it gave the shape \(8, 8\)"),
        ("def thumbnails(faces): return faces * float('nan')", "NaN"),
        ("def thumbnails(faces): pass", "it gave None"),
        ("def thumbnails(faces): raise SystemExit(0)", "mine.py:thumbnails failed: SystemExit"),
        ("def thumbnails(faces, more): pass", r"params.yaml:\d+: inputs.own: .*'more'"),
        ("raise SystemExit(0)", "inputs.own: cannot import"),
    ],
)
def test_a_faulty_function_is_named(project, body, message):
    write_code(project, mine=body)
    write_params(project, inputs={"own": USER_INPUT}, methods={"cosine": COSINE | {"input": "own"}})
    with pytest.raises(InputError, match=message):
        run_here(project)


def test_inputs_and_their_settings_are_swept_like_any_parameter(project):
    write_code(project, mine=USER_CODE)
    grid = [
        {"input": ["pixels", "hog"], "input.size": [20, 40]},
        {"input": "own", "input.params.step": [1, 8]},
    ]
    fixed = {f"{name}-20": COSINE | {"input": f"{name}-20"} for name in ("pixels", "hog")}
    inputs = {"own": USER_INPUT} | {name: {"kind": name[:-3], "size": 20} for name in fixed}
    write_params(project, inputs=inputs, methods={"swept": COSINE | {"grid": grid}} | fixed)
    run_here(project)
    accuracy_of = {
        (row["method"], *json.loads(row["params"]).values()): float(row["accuracy"])
        for row in results(project)
    }
    assert len(accuracy_of) == 8
    assert [accuracy_of["swept", name, 20] for name in ("pixels", "hog")] == [
        accuracy_of[name,] for name in fixed
    ]
    assert accuracy_of["swept", "own", 8] < 0.4 < accuracy_of["swept", "own", 1]
    swept = json.loads((project / "reports/metrics.json").read_text())["mine"]["one-photo"]["gallery_1"][
        "swept"
    ]
    assert (
        0.4
        < swept["accuracy"]
        <= swept["optimistic"]
        == max(v for key, v in accuracy_of.items() if key[0] == "swept")
    )


def test_vectors_are_used_as_they_are_beside_photos(project):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(8), 4)
    rows = np.float32(rng.normal(size=(8, 16))[people] + rng.normal(size=(32, 16)))
    np.savez(project / "rows.npz", X=rows, y=people)
    datasets = {"mine": {"source": "photos", "crop": "none"}, "rows": {"source": "rows.npz"}}
    write_params(project, datasets=datasets, methods={"cnr": CNR, "cosine": COSINE | {"input": "vectors"}})
    run_here(project)
    unit, probes = rows / np.linalg.norm(rows, axis=1, keepdims=True), np.arange(32) % 4 > 0
    expected = np.mean((unit[probes] @ unit[::4].T).argmax(axis=1) == people[probes])
    accuracy_of = {(row["dataset"], row["method"]): float(row["accuracy"]) for row in results(project)}
    assert accuracy_of.keys() == {("mine", "cnr"), ("rows", "cosine")}
    assert accuracy_of["rows", "cosine"] == pytest.approx(expected, abs=1e-6)
    write_params(project, datasets={"rows": datasets["rows"]})
    with pytest.raises(InputError, match="Set `input: vectors`"):
        plan_of(project)


def test_a_method_is_fitted_once_for_all_its_probes(project):
    write_code(project, mine=USER_CODE)
    protocol = {"timed": True, "occlusion": {"kind": "scarf", "fraction": [0, 0.2, 0.4]}}
    write_params(project, protocols={"p": protocol}, methods={"m": {"estimator": "mine.py:Counted"}})
    run_here(project)
    assert (calls(), len(accuracies(project))) == (["fit"], 3)


READER = """
    import importlib.util, sys
    from pathlib import Path
    import cv2
    from sklearn.dummy import DummyClassifier

    HERE = Path(__file__).parent
    sys.path.insert(0, str(HERE / "lib"))

    def read():
        import helper
        by_path = importlib.util.spec_from_file_location("other", HERE / "lib/other.py")
        by_path.loader.exec_module(importlib.util.module_from_spec(by_path))
        (HERE / "shift.txt").read_text()
        cv2.imread(str(HERE / "lib" / "mask.png"))
        list((HERE / "parts").iterdir())
        try:
            open(HERE / "override.txt")
        except OSError:
            pass
        with open(HERE / "calls.log", "a") as log:
            log.write("called")

    class Reader(DummyClassifier):
        def fit(self, X, y):
            read()
            return super().fit(X, y)

    def features(faces):
        read()
        return faces

    def detect(rgb):
        read()
        return [(2, 2, 28, 28)]
"""
USES = {
    "method": {"methods": {"cnr": CNR, "own": {"estimator": "mine.py:Reader"}}},
    "features": {
        "inputs": {"own": {"kind": "features", "function": "mine.py:features"}},
        "methods": {"cnr": CNR, "own": COSINE | {"input": "own"}},
    },
    "detector": {
        "datasets": {
            "a": {"source": "photos", "crop": "none"},
            "b": {"source": "photos", "detector": "mine.py:detect"},
        },
        "methods": {"cosine": COSINE},
    },
}


@pytest.mark.parametrize("use", USES)
def test_results_follow_all_that_the_code_reads_and_nothing_else(tmp_path, use):
    project = write_photos(tmp_path / "first/photos").parent
    for name in ("lib", "parts"):
        (project / name).mkdir()
    write_code(project, mine=READER, **{"lib/helper": "x = 1", "lib/other": "y = 1"})
    py_compile.compile(project / "lib/other.py")
    (project / "shift.txt").write_text("1")
    Image.new("L", (2, 2)).save(project / "lib/mask.png")
    write_params(project, **USES[use])
    run_here(project)
    before = plan_of(project).results

    def renewed(name, content, folder=project):
        path = folder / name
        old = path.read_bytes() if path.exists() else None
        path.write_bytes(content)
        new = plan_of(folder).results - before
        path.unlink() if old is None else path.write_bytes(old)
        assert plan_of(folder).results == before
        return len(new)

    edits = {
        "lib/helper.py": b"x = 2",
        "shift.txt": b"2",
        "lib/mask.png": b"",
        "lib/other.py": b"y = 2",
        "parts/new": b"",
        "override.txt": b"",
    }
    assert {name: renewed(name, content) for name, content in edits.items()} == dict.fromkeys(edits, 1)
    harmless = {"lib/helper.py": b"x = 1  # one", "calls.log": b"", "notes.md": b""}
    assert not any(renewed(name, content) for name, content in harmless.items())
    del sys.modules["mine"]  # The copy is planned as if by a new process.
    sys.path.remove(str(project))
    assert renewed("shift.txt", b"2", shutil.copytree(project, tmp_path / "copy")) == 1
    assert plan_of(project.rename(tmp_path / "moved")).results == before
