import base64
import json
import re
import urllib.request
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from fewface import Gallery
from fewface.cli import main

from support import (
    ROOT,
    free_port,
    mlflow_server,
    save_model,
    sh,
    write_code,
    write_orl,
    write_params,
    write_photos,
    write_portraits,
)

PEOPLE = ["Ottoline", "Barnaby", "Zebedee"]


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def log_model(*arguments, name="staff", fails=False):
    command = ["log-model", "--gallery", "g", "--name", name, *arguments]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def test_a_registered_gallery_is_private_and_is_served_after_a_move(tmp_path, picture):
    photos = write_portraits(tmp_path / "photos", PEOPLE, photos=range(3))
    (project := tmp_path / "project").mkdir()
    gallery = Gallery()
    gallery.enroll(photos, method="robust-cnr", crop="detect")
    gallery.save(project / "Ottoline.gallery")
    output = sh(project, "git init -q; fewface log-model --gallery Ottoline.gallery --name staff")
    folder = Path(re.search("go to the folder (.*), which", output)[1])
    assert "mlflow models serve -m models:/staff/1" in output
    assert "Warning" not in output
    assert not any(path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")])
    assert sh(project, "git add -A; git ls-files -- . ':!*.gallery'") == ""
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".gallery"]
    assert {path.suffix for path in files} == {"", ".py", ".txt", ".yaml"}
    for path in [*files, project / "mlflow.db"]:
        for private in (*PEOPLE, "/tmp", str(tmp_path), str(ROOT)):
            assert private.encode() not in path.read_bytes(), path

    (project / "Ottoline.gallery").unlink()
    moved = project.rename(tmp_path / "moved")
    face = photos / "Barnaby/0.png"
    no_face, no_image = (base64.b64encode(content).decode() for content in (picture("wall"), b"text"))
    images = [encoded(face), no_face, no_image, "not base64!", "é", "", None, str(face)]
    with mlflow_server(moved, "models serve -m models:/staff/1 --env-manager local", free_port()) as address:

        def post(images):
            body = json.dumps({"dataframe_records": [{"image": image} for image in images]}).encode()
            request = urllib.request.Request(
                f"{address}/invocations", body, {"Content-Type": "application/json"}
            )
            with urllib.request.urlopen(request) as response:
                return json.load(response, parse_constant=pytest.fail)["predictions"]

        rows = post(images)
        assert post([None]) == rows[-1:]
    assert [row["status"] for row in rows] == ["named", "no face", *["unreadable"] * 6]
    assert [row["label"] for row in rows] == ["Barnaby", *[None] * 7]
    assert rows[0]["score"] == pytest.approx(gallery.identify(face)["score"])
    assert rows[-1]["score"] is None


@pytest.fixture
def with_own_code(tmp_path, monkeypatch):
    """Return a gallery whose method is a user's, saved as `g` in the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared/store.db")
    write_code(tmp_path, mine="from fewface import CosineClassifier\nclass Mine(CosineClassifier): pass")
    params = write_params(tmp_path, methods={"mine": {"estimator": "mine.py:Mine"}})
    gallery = Gallery()
    gallery.enroll(write_photos(tmp_path / "photos"), params=params, crop="none")
    gallery.save("g")
    return gallery


def test_a_users_code_needs_trust_and_then_runs_in_the_model(with_own_code, tmp_path):
    assert "--trust-code" in log_model(fails=True)
    assert not (tmp_path / "shared").exists()
    assert "runs mine.py:Mine" in log_model("--trust-code")
    assert "models:/staff/2" in log_model("--trust-code")
    photo = tmp_path / "photos/bob/0.png"
    script = f"""
        import mlflow, pandas
        model = mlflow.pyfunc.load_model("models:/staff/2")
        print("score:", model.predict(pandas.DataFrame({{"image": ["{encoded(photo)}"]}})).score[0])
    """
    write_code(tmp_path / "photos", load=script)
    variables = {"MLFLOW_TRACKING_URI": "sqlite:///../shared/store.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
    score = re.search("score: (.*)", sh(tmp_path / "photos", "python load.py", **variables))[1]
    assert float(score) == pytest.approx(with_own_code.identify(photo)["score"])


def test_a_face_model_is_left_out_and_must_be_present(with_own_code, tmp_path):
    save_model(tmp_path / "m.onnx", axes=(1, 3))
    method = {"estimator": "fewface.CosineClassifier", "input": "onnx"}
    params = write_params(
        tmp_path, methods={"net": method}, inputs={"onnx": {"path": "m.onnx", "self_test": False}}
    )
    gallery = Gallery()
    gallery.enroll(write_orl(tmp_path / "faces", PEOPLE), params=params, crop="none")
    gallery.save("g", overwrite=True)
    assert "The face model's files are not included" in log_model()
    (requirements,) = tmp_path.glob("shared/**/requirements.txt")
    assert "fewface==" in requirements.read_text()
    (tmp_path / "m.onnx").unlink()
    assert "There is no ONNX model" in log_model(fails=True)


def test_mistakes_and_failures_are_explained_and_leave_no_templates(with_own_code, tmp_path, monkeypatch):
    for name in ("", "a/b", "a:b", "a@b", "..", "x" * 201):
        assert "Invalid value for '--name'" in log_model(name=name, fails=True)
    assert "There is no gallery absent" in log_model("--gallery", "absent", fails=True)
    with mock.patch("mlflow.MlflowClient.create_model_version", side_effect=OSError(28, "No space")):
        assert "Free some space" in log_model("--trust-code", fails=True)
    assert not list(tmp_path.rglob("*.gallery"))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    output = log_model("--trust-code", fails=True)
    assert "cannot be reached" in output
    assert "secret" not in output

    with_own_code.remove(*list(with_own_code.people)[1:])
    with_own_code.save()
    assert "needs two people" in log_model("--trust-code", fails=True)
