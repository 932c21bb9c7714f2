"""A few small studies. Their people and photos have names that occur nowhere else, so leaks can be found."""

import csv
import os
from contextlib import chdir, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.pipeline.execution.project_lock import lock_project
from fewface.pipeline.job import Job
from fewface.pipeline.steps.report import build_study
from fewface.pipeline.workflow import Workflow
from fewface.reporting.study import Study

from support import CNR, SEARCH, write_params, write_photos

PEOPLE = [f"Zebedee{n}" for n in range(30)]
# This method gives labels alone, without a confidence score.
MUTE = {"estimator": "mute_method.py:Mute"}
MUTE_SOURCE = """
from sklearn.base import BaseEstimator

class Mute(BaseEstimator):
    def __init__(self, fails=False):
        self.fails = fails

    def fit(self, X, y):
        if self.fails:
            raise OSError("cannot open photos/Zebedee3/zebedee-0.png")
        self.label_ = y[0]
        return self

    def predict(self, X):
        return [self.label_] * len(X)
"""
STUDIES = {
    "plain": {
        "report": {"names": {"cnr": "CNR-λ", "mine": "Zoë's set"}},
        "protocols": {"p": {"timed": True}},
        "methods": {
            "cnr": CNR | {"grid": {"ridge": [0.01, 1], "input.grid": [1, 2]}},
            "d-ml-ann": SEARCH | {"grid": {"max_iter": [1, 4], "input.cell": [10, 20]}},
            "nn": {"estimator": "fewface.BruteForceClassifier", "input": "hog", "grid": {"input.cell": [20]}},
            "partly": MUTE | {"grid": {"fails": [True, False], "input": ["pixels", "hog"]}},
        },
    },
    "strangers": {
        "datasets": {name: {"source": "photos", "crop": "none"} for name in ("mine", "again")},
        "protocols": {"many": {"strangers": 0.6}, "few": {"strangers": 0.1}},
        "methods": {"mute": MUTE, "cnr": CNR, "crc": {"variant_of": "cnr", "params": {"locality": 0}}},
    },
    "mute": {"protocols": {"many": {"strangers": 0.6, "timed": True}}, "methods": {"mute": MUTE}},
    "occluded": {"protocols": {"p": {"occlusion": {"kind": "block", "fraction": [0, 0.3]}}}},
    "vectors": {
        "protocols": {"più": {"gallery_size": [1, 2]}},
        "datasets": {"mine": {"source": "rows.npz"}},
        "methods": {"cosine": {"estimator": "fewface.CosineClassifier", "input": "vectors"}},
    },
    "splits": {
        "protocols": {"p": {"gallery_size": [1, 2], "gallery": "random", "repeats": 3}},
        "datasets": {"mine": {"source": "rows.npz"}},
        "methods": {"cosine": {"estimator": "fewface.CosineClassifier", "input": "vectors"}},
    },
    "pairs": {
        "protocols": {
            "v": {"pairs": "all", "max_pairs": 600},
            "grow": {"gallery_people": [5, 12], "strangers": 0.6, "methods": "cnr"},
        },
        "methods": {"cnr": CNR, "mute": MUTE, "cosine": {"estimator": "fewface.CosineClassifier"}},
    },
    "failed": {"methods": {"broken": MUTE | {"params": {"fails": True}}}},
}


class MadeReport(NamedTuple):
    """A study, and the folder of its report."""

    study: Study
    files: Path

    def rows(self, name):
        with (self.files / name).open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Return a function that runs one of `STUDIES` by name, and skips the jobs that fail."""
    folder = tmp_path_factory.mktemp("studies")
    photos = write_photos(folder / "photos", PEOPLE)
    for path in list(photos.glob("*/*.png")):
        path.rename(path.with_stem(f"zebedee-{path.stem}"))
    first = photos / "Zebedee0/zebedee-0.png"
    for copy in ("Zebedee0/zebedee-same.png", "zebedee-loose.png"):
        (photos / copy).write_bytes(first.read_bytes())
    Image.open(first).save(first.with_suffix(".bmp"))
    write_photos(photos, ["Zebedee-alone"], each=1, seed=1)
    np.savez(folder / "rows.npz", X=np.random.default_rng(0).normal(size=(90, 8)), y=PEOPLE * 3)
    (folder / "mute_method.py").write_text(MUTE_SOURCE)

    @cache
    def make(name):
        with chdir(folder), mock.patch.dict(os.environ):
            flow = Workflow()
            with lock_project(flow.project):
                flow.prepare(ParamsFile(Path(write_params(folder, f"{name}.yaml", **STUDIES[name]).name)))
            for planned in flow.plan.jobs.values():
                job = Job.load(flow.store, planned.output)
                if not flow.store.manifest(job.output).exists():
                    with suppress(InputError), flow.store.writing(job.output) as out:
                        import_module(f"fewface.pipeline.steps.{job.step}").run(job, out)
            return MadeReport(build_study(job), (flow.store.root / flow.plan.report / "files").resolve())

    return make


@pytest.fixture(params=STUDIES)
def each(request, made):
    """Return each of `STUDIES` in turn."""
    return made(request.param)
