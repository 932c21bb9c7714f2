"""After an edit to fewface's own source, what must rerun does, and nothing else."""

import json
import shutil

import pytest

from support import CNR, ROOT, SEARCH, save_model, sh, write_params, write_photos

# One process plans after each edit. Keys come from the files, and not from the modules that are loaded.
SCRIPT = """
import json, sys
from pathlib import Path
from fewface.pipeline.project import Project
from support import plan_of

def keys():
    jobs = plan_of(Path()).jobs.values()
    return {job.output: " ".join([job.step, *job.label.split(": ")[1:]]) for job in jobs}

before, renewed = keys(), {}
memos_before, renews_memos = Project.here().listing_memos(), []
for name, old, new in json.loads(Path("edits.json").read_text()):
    path = Path("src/fewface", name)
    source = path.read_text() if path.exists() else ""
    assert old in source, name
    path.write_text(source.replace(old, new) if old else source + new)
    renewed[name] = sorted({what for output, what in keys().items() if output not in before})
    if Project.here().listing_memos() != memos_before:
        renews_memos.append(name)
    path.write_text(source)
Path("renewed.json").write_text(json.dumps(renewed | {"memos": renews_memos}))
"""
LINE = ("", "\nADDED = 1\n")
HOG = {"features hog", "distances", "clusters", "evaluate ann"}
EDITS = {
    "__init__.py": (LINE, set()),
    "errors.py": (LINE, set()),
    "config/schema.py": (LINE, set()),
    "datasets/catalog.py": (LINE, set()),
    "datasets/readers/archives.py": (LINE, set()),
    "datasets/readers/matlab.py": (LINE, set()),
    "files/atomic.py": (LINE, set()),
    "datasets/builtin/orl.py": (("Free to use", "Anyone may use it"), set()),
    "features/brand_new.py": (LINE, set()),
    "features/dlib.py": (LINE, set()),
    "classifiers/baselines/lbp.py": (LINE, set()),
    "gallery/gallery.py": (LINE, set()),
    "imaging/resize.py": (("Cannot resize", "It is impossible to resize"), set()),
    "reporting/tables/formats.py": (LINE, set()),
    "evaluation/stats/by_person.py": (LINE, set()),
    "classifiers/cnr/ridge_coding.py": (LINE, {"evaluate cnr"}),
    "imaging/hog.py": (LINE, HOG),
    "features/onnx.py": (LINE, {"features onnx", "evaluate deep"}),
    "models/onnx_runtime.py": (LINE, {"features onnx", "evaluate deep"}),
    "evaluation/identification/probe_batch.py": (LINE, {"evaluate cnr", "evaluate ann", "evaluate deep"}),
    "detectors/builtin/haar.py": (
        LINE,
        HOG
        | {"crop", "split", "virtual", "features patches", "features onnx", "evaluate cnr", "evaluate deep"},
    ),
}


@pytest.fixture(scope="module")
def renewed(tmp_path_factory):
    folder = write_photos(tmp_path_factory.mktemp("keys") / "photos").parent
    shutil.copytree(ROOT / "src", folder / "src")
    save_model(folder / "m.onnx")
    deep = {"estimator": "fewface.CosineClassifier", "input": "onnx"}
    write_params(
        folder,
        inputs={"onnx": {"path": "m.onnx", "self_test": False}},
        methods={"cnr": CNR, "ann": SEARCH, "deep": deep},
    )
    (folder / "edits.json").write_text(json.dumps([[name, *edit] for name, (edit, _) in EDITS.items()]))
    (folder / "script.py").write_text(SCRIPT)
    sh(folder, "python script.py", PYTHONPATH=f"{folder / 'src'}:{ROOT / 'tests'}")
    return json.loads((folder / "renewed.json").read_text())


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_renews_just_the_jobs_that_run_that_code(renewed, name):
    assert set(renewed[name]) - {"report"} == EDITS[name][1]


def test_the_memos_of_listings_follow_all_the_code_that_reads_datasets_and_no_other(renewed):
    reading_code = {name for name in EDITS if name.startswith(("datasets/", "files/", "errors"))}
    assert set(renewed["memos"]) == reading_code


def test_the_report_follows_its_own_code_alone(renewed):
    assert (renewed["reporting/tables/formats.py"], renewed["gallery/gallery.py"]) == (["report"], [])
