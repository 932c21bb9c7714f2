"""Helpers that write small projects, run them, and read their results."""

import csv
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import textwrap
import time
import urllib.request
from contextlib import chdir, closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image
from ruamel.yaml import YAML
from threadpoolctl import threadpool_limits

from fewface.config.params import ParamsFile
from fewface.datasets.catalog import list_dataset
from fewface.pipeline.execution.project_lock import lock_project
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.report_folder import copy_report
from fewface.pipeline.workflow import Workflow
from fewface.recognition.preprocessing.dataset import load_faces

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
CNR = {"estimator": "fewface.CNRClassifier", "input": "patches", "grid": {"ridge": [0.01, 1]}}
SEARCH = {
    "estimator": "fewface.DMLANNClassifier",
    "input": "hog",
    "grid": {"threshold": [0], "max_iter": [1, 4]},
}


def write_photos(folder, people=("ann", "bob", "cy", "dee", "eve", "fay"), each=4, seed=0):
    """Write a random pattern per person in place of a face, with enough noise that methods make mistakes."""
    rng = np.random.default_rng(seed)
    for person in people:
        pattern = rng.uniform(0, 255, (8, 8))
        (folder / person).mkdir(parents=True)
        for n in range(each):
            pixels = (0.45 * pattern + 0.55 * rng.uniform(0, 255, (8, 8))).astype(np.uint8)
            Image.fromarray(pixels).resize((32, 32)).save(folder / person / f"{n}.png")
    return folder


def write_orl(folder, names, photos=range(4), first=1):
    """Write real faces from `orl-sample`: a person for each name, starting at subject number `first`."""
    cache = folder.parent / "orl-cache"
    listing = list_dataset("orl-sample", folder.parent, cache)
    images = load_faces(listing, "none", cache).images
    for number, name in enumerate(names, first):
        person_images = images[[record.person == f"s{number}" for record in listing.records]]
        (folder / name).mkdir(parents=True, exist_ok=True)
        for n in photos:
            Image.fromarray(person_images[n]).save(folder / name / f"{n}.png")
    return folder


def write_portraits(folder, names, photos=range(4), first=1):
    """Write the photos of `write_orl`, with each head on a larger background."""
    write_orl(folder, names, photos, first)
    for path in (folder / name / f"{n}.png" for name in names for n in photos):
        page = Image.new("L", (260, 220), 60)
        page.paste(Image.open(path), (80, 50))
        page.save(path)
    return folder


def release_source(commit, folder):
    """Unpack a release's source, and return the folder to put on PYTHONPATH."""
    archive = ["git", "archive", "--output", folder / "src.zip", commit, "src"]
    if subprocess.run(archive, cwd=ROOT, capture_output=True).returncode:
        pytest.skip(f"needs commit {commit} in the Git history")
    shutil.unpack_archive(folder / "src.zip", folder)
    return str(folder / "src")


def write_params(folder, name="params.yaml", **sections):
    """Write a params file, which by default runs CNR on the patterns in ./photos."""
    defaults = {
        "datasets": {"mine": {"source": "photos", "crop": "none", "check_labels": False}},
        "methods": {"cnr": CNR},
    }
    YAML().dump(defaults | sections, folder / name)
    return folder / name


def save_model(path, shape=(1, 3, 112, 112), axes=(2, 3), gains=None):
    """Write an ONNX model that gives each channel's mean, times any `gains`, which go into another file."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    weights = numpy_helper.from_array(np.float32(gains or 1).reshape(-1, 1, 1), "gains")
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMean", ["image"], ["plain"], axes=axes),
            helper.make_node("Mul", ["plain", "gains"], ["means"]),
        ],
        "means",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("means", TensorProto.FLOAT, None)],
        [weights],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, path, save_as_external_data=bool(gains), location="gains.bin", size_threshold=0)


def dlib_weights():
    pytest.importorskip("dlib", reason="needs dlib and its weights: `make dlib` installs them")
    return str(Path(find_spec("face_recognition_models").origin).parent / "models")


def write_code(folder, **files):
    """Write a Python file for each keyword, with its value as the source."""
    for stem, source in files.items():
        (folder / f"{stem}.py").write_text(textwrap.dedent(source))


def plan_of(folder, name="params.yaml"):
    """Return the plan of a params file in a project's folder."""
    with chdir(folder):
        return make_plan(ParamsFile(Path(name)), Project.here())


def run_here(folder, name="params.yaml"):
    """Run the planned jobs in this process, which is quicker than Snakemake. Return the steps that ran."""
    ran = []
    with chdir(folder), mock.patch.dict(os.environ), threadpool_limits(1):
        flow = Workflow()
        with lock_project(flow.project):
            flow.prepare(ParamsFile(Path(name)))
        for planned in flow.plan.jobs.values():  # Each comes after its inputs.
            if not flow.store.manifest(planned.output).exists():
                job = Job.load(flow.store, planned.output)
                job.run()
                ran.append(job.step)
        copy_report(flow.store.root / flow.plan.report / "files", Path(name), Path(flow.index.report_folder))
    return ran


def environment(**changes):
    """Return the environment of a user who has activated the virtual environment, and set nothing else."""
    kept = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("FEWFACE_", "MLFLOW_", "DVC_", "PYTEST_", "GIT_", "PYTHON"))
        or k == "FEWFACE_MODELS"
    }
    author = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    return kept | author | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | changes


def sh(folder, command, fails=False, **variables):
    """Run a shell command, check its status, and return all that it printed."""
    done = subprocess.run(
        ["bash", "-ec", command],
        cwd=folder,
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
    )
    assert bool(done.returncode) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def steps_run(output):
    """Return the rules, other than `all` and `publish`, that have a progress line in a run's output."""
    return sorted(set(re.findall(r"^\[ *\d+/\d+\] (\w+)", output, re.MULTILINE)) - {"all", "publish"})


def results(folder, report="reports"):
    """Return the rows of a report's results.csv."""
    with (folder / report / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def accuracies(folder, report="reports"):
    """Return the accuracy in each row of results.csv, by the columns that identify the row."""
    names = ("dataset", "protocol", "subset", "gallery_size", "method", "params", "n_probes")
    return {tuple(row[name] for name in names): row["accuracy"] for row in results(folder, report)}


def tracked(database):
    """Return the key, status and accuracy of each active grid point in an MLflow database."""
    query = """select t.value, r.status, (select group_concat(value) from metrics m
                   where m.run_uuid = r.run_uuid and m.key = 'accuracy')
               from runs r left join tags t on t.run_uuid = r.run_uuid and t.key = 'fewface.key'
               where r.lifecycle_stage = 'active' and r.run_uuid not in
                   (select run_uuid from tags where key = 'fewface.level' and value != 'grid point')
               order by 1"""
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(query).fetchall()


def copy_checkout(folder):
    """Copy the files that a clone needs to run, without the committed results."""
    for name in (
        "Snakefile",
        "params.yaml",
        "dvc.yaml",
        "pyproject.toml",
        ".gitignore",
        ".dvcignore",
        ".dvc/config",
        ".dvc/.gitignore",
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    for name in ("src", "rules", "profiles"):
        shutil.copytree(ROOT / name, folder / name)  # This includes the compiled code, to save time.
    return folder


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def mlflow_server(folder, command, port, **variables):
    """Run `mlflow ui` or `mlflow server` on loopback, and yield its address."""
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    arguments = ["mlflow", *command.split(), "--workers", "1", "--host", "127.0.0.1", "--port", str(port)]
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment(**quiet, **variables),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        for _ in range(600):
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                break
            assert server.poll() is None, (folder / "server.log").read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, 9)
        server.wait()


@contextmanager
def browser_page():
    """Yield a page in headless Chromium that can reach loopback alone."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs chromium or google-chrome on PATH")
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=flags)) as browser,
    ):
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(120_000)
        yield page
