import textwrap

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fewface
from fewface.config.params import ParamsFile
from fewface.datasets.catalog import list_dataset
from fewface.errors import InputError
from fewface.gallery.enroll.method_selection import list_recognizers
from fewface.imaging.hog import hog_features
from fewface.imaging.resize import resize_images
from fewface.recognition.preprocessing.dataset import load_faces

from support import CNR, SEARCH, plan_of, results, run_here, write_code, write_params


def stored(project, method):
    plan = plan_of(project)
    sweep = next(sweep for sweep in plan.jobs[plan.report].spec.cases[0].sweeps if sweep.name == method)
    return [dict(np.load(project / "work/results" / f"{point.result}.npz")) for point in sweep.points]


def test_the_rules_the_estimators_and_enrollment_give_the_same_answers(tmp_path):
    svm = {
        "estimator": "sklearn.svm.SVC",
        "transformers": {"pca": {"estimator": "sklearn.decomposition.PCA"}},
        "grid": {"pca__n_components": [5], "C": [3]},
    }
    write_params(tmp_path, datasets="orl-sample", methods={"cnr": CNR, "ann": SEARCH, "svm": svm})
    run_here(tmp_path)
    listing = list_dataset("orl-sample", tmp_path, tmp_path / "cache")
    faces = load_faces(listing, "none", tmp_path / "cache").images
    person = np.array([int(record.person[1:]) - 1 for record in listing.records])
    gallery = np.r_[True, np.diff(person) > 0]
    pixels = resize_images(faces, (32, 32)).reshape(len(faces), -1).astype(np.float32)
    hog = hog_features(resize_images(faces, (80, 80)), 10, 8)
    direct = {
        "cnr": (fewface.PatchCNRClassifier(ridge=1), pixels),
        "ann": (fewface.DMLANNClassifier(threshold=0, max_iter=4), hog),
        "svm": (make_pipeline(PCA(5, random_state=0), SVC(C=3)), pixels),
    }
    for name, (estimator, rows) in direct.items():
        expected = estimator.fit(rows[gallery], person[gallery]).predict(rows[~gallery])
        assert (stored(tmp_path, name)[-1]["answer"] == expected).all()
        row = [row for row in results(tmp_path) if row["method"] == name][-1]
        assert float(row["accuracy"]) == pytest.approx(np.mean(expected == person[~gallery]), abs=1e-6)
        assert (row["distances_per_probe"] == "") == (name != "ann")
        recognizer = list_recognizers(ParamsFile(tmp_path / "params.yaml"), name)[-1]
        fitted = recognizer.fit(faces[gallery], [f"{number:02}" for number in person[gallery]])
        assert (fitted.score(faces[~gallery]).person == expected).all()
    counts = direct["ann"][0].search(hog[~gallery]).n_distances
    assert (stored(tmp_path, "ann")[-1]["n_distances"] == counts).all()


SPY = """
    from pathlib import Path
    import numpy as np
    from sklearn.base import BaseEstimator

    class Spy(BaseEstimator):
        def fit(self, X, y, generic=None):
            np.savez("fit.npz", X=X, y=y, generic=generic[1])
            self.label_ = y[0]
            return self

        def predict(self, X):
            if len(X) > 2:
                np.save("probes.npy", X)
            return np.full(len(X), self.label_)
"""


def test_only_probes_are_occluded_and_generic_people_stay_outside(project):
    (project / "spying.py").write_text(textwrap.dedent(SPY))
    protocol = {"generic_people": 2, "occlusion": {"kind": "scarf", "fraction": 0.5}}
    write_params(project, protocols={"p": protocol}, methods={"spy": {"estimator": "spying.py:Spy"}})
    run_here(project)
    listing = list_dataset("photos", project, project / "cache")
    faces = load_faces(listing, "none", project / "cache").images.reshape(6, 4, 1024)
    fit, probes = np.load(project / "fit.npz"), np.load(project / "probes.npy")
    assert sorted([*fit["y"], *set(fit["generic"])]) == list(range(6))
    assert (fit["X"] == faces[fit["y"], 0]).all()
    clean = faces[fit["y"], 1:].reshape(-1, 1024)
    assert (probes[:, :512] == clean[:, :512]).all()
    assert (probes[:, 512:] != clean[:, 512:]).mean() > 0.9
    assert [(row["protocol"], row["accuracy"]) for row in results(project)] == [
        ("p/synthetic-scarf-50", "0.25")
    ]


FINDER = """
def find(rgb):
    "See a face only where it is bright between the eyes and the chin."
    return [(10, 10, 100, 100)] if rgb[85:95, 50:70].min() > 240 else []
"""


@pytest.mark.parametrize("before_detection", [False, True])
def test_an_occluder_on_the_photo_can_hide_the_face_from_the_detector(before_detection, tmp_path):
    rng = np.random.default_rng(0)
    for person in range(4):
        face = rng.integers(0, 256, (120, 120), np.uint8)
        for photo in range(3):
            face[80:], face[:20] = 255, rng.integers(0, 256, (20, 120))
            (tmp_path / f"photos/{person}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(face).save(tmp_path / f"photos/{person}/{photo}.png")
    write_code(tmp_path, finder=FINDER)
    occlusion = {"kind": ["scarf", "sunglasses"], "fraction": [0, 0.3], "before_detection": before_detection}
    write_params(
        tmp_path,
        datasets={"photos": {"detector": "finder.py:find", "check_labels": False}},
        protocols={"p": {"occlusion": occlusion}},
        methods={"cosine": {"estimator": "fewface.CosineClassifier"}},
    )
    run_here(tmp_path)
    rows = {row["protocol"]: (row["n_no_face"], row["accuracy"]) for row in results(tmp_path)}
    suffix, under_scarf = ("-on-photo", ("8", "0.0")) if before_detection else ("", ("0", "1.0"))
    assert rows == {
        "p": ("0", "1.0"),
        f"p/synthetic-scarf{suffix}-30": under_scarf,
        f"p/synthetic-sunglasses{suffix}-30": ("0", "1.0"),
    }


def test_a_transformer_alone_is_followed_by_cosine_nearest_neighbour(project):
    methods = {
        "alone": {"estimator": "sklearn.preprocessing.Normalizer"},
        "cosine": {"estimator": "fewface.CosineClassifier"},
    }
    write_params(project, methods=methods)
    run_here(project)
    assert (stored(project, "alone")[0]["rank"] == stored(project, "cosine")[0]["rank"]).all()


def test_a_probe_with_no_face_is_a_counted_miss(project):
    write_params(project, datasets={"mine": {"source": "photos", "crop": "detect"}})
    for path in (project / "photos").glob("*/*.png"):  # They become too wide to pass as tight crops.
        Image.open(path).resize((150, 50)).save(path)
    run_here(project)
    assert {(row["n_probes"], row["n_no_face"], row["accuracy"]) for row in results(project)} == {
        ("18", "18", "0.0")
    }
    assert "18 with no face found" in (project / "reports/report.html").read_text()


def test_source_that_is_edited_during_a_run_is_not_stored_under_the_old_key(project):
    edit = "Path(__file__).write_text(Path(__file__).read_text() + '# edited')"
    source = textwrap.dedent(SPY).replace('np.savez("fit.npz", X=X, y=y, generic=generic[1])', edit)
    (project / "edited.py").write_text(source)
    write_params(project, methods={"edited": {"estimator": "edited.py:Spy"}})
    with pytest.raises(InputError, match="changed during the run"):
        run_here(project)
    assert not list(project.glob("work/results/*.npz"))
