"""Fixtures that generate stand-ins for YuNet and SFace, and serve them from a local copy of the hub."""

import bz2
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest

from fewface.detectors.alignment import detect_and_align
from fewface.detectors.builtin import yunet
from fewface.features.sface import find_landmarks
from fewface.gallery.self_test import N_PEOPLE, self_test_photos
from fewface.models.catalog import MODELS, SFACE

from networks import detector_network, embedding_network


@pytest.fixture(scope="session")
def model_files(tmp_path_factory):
    """Return the ONNX files of a detector, a network fitted to the self-test's people, and a constant one."""
    folder = tmp_path_factory.mktemp("generated")
    (folder / "d.onnx").write_bytes(detector_network())
    constant = embedding_network(np.zeros((128, 2352)), np.ones(128))
    (folder / "r.onnx").write_bytes(constant)
    detector, landmark_detector = yunet.load(folder / "d.onnx", Path()), yunet.YuNet(folder / "d.onnx")
    aligner, rows = cv2.FaceRecognizerSF.create(str(folder / "r.onnx"), ""), []
    for photo in self_test_photos():
        head = detect_and_align(photo, "detect", detector).colour
        crop = aligner.alignCrop(
            head, np.float32([[0, 0, 0, 0, *find_landmarks(head, landmark_detector).view(float), 1]])
        )
        rows.append(crop.reshape(28, 4, 28, 4, 3).mean(axis=(1, 3)).transpose(2, 0, 1).ravel())
    rows, mean = np.array(rows), np.mean(rows, axis=0)
    weights = (np.linalg.pinv(rows - mean, 1e-6) @ np.tile(np.eye(N_PEOPLE, 128), (2, 1))).T
    return detector_network(), embedding_network(weights, -weights @ mean), constant


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Yield a function that pins `sface` to given file contents, and serves them on the loopback interface.

    That function returns the served files by path, and the list of paths that have been requested.
    """
    served, requested = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested.append(self.path)
            body = served.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    def offer(*contents):
        files = []
        for file, content, suffix in zip(SFACE.files, contents, ("", ".bz2"), strict=True):
            url = file.url + suffix  # One file is compressed, as dlib's are.
            files.append(
                file._replace(url=url, sha256=hashlib.sha256(content).hexdigest(), size=len(content))
            )
            served[url.removeprefix("https://huggingface.co")] = bz2.compress(content) if suffix else content
        monkeypatch.setitem(MODELS, "sface", SFACE._replace(files=tuple(files)))
        return served, requested

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEWFACE_MODELS", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield offer
        server.shutdown()
