"""Fixtures that serve a model's files from a local copy of the hub."""

import bz2
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from fewface.models.catalog import MODELS, SFACE, YUNET
from fewface.recognition.cohort import portrait_eyes


@pytest.fixture(scope="session")
def model_files(sface_weights):
    """Return the contents of YuNet, and of the network that stands in for SFace."""
    return [Path(sface_weights, file.name).read_bytes() for file in SFACE.files]


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Yield a function that pins `sface` and `yunet` to given contents, and serves them locally.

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
            served[url.removeprefix("https://huggingface.co")] = (
                bz2.compress(content, 1) if suffix else content
            )
        monkeypatch.setitem(MODELS, "sface", SFACE._replace(files=tuple(files)))
        monkeypatch.setitem(MODELS, "yunet", YUNET._replace(files=tuple(files[:1])))
        return served, requested

    portrait_eyes()  # They are slow to find, and so are taken from the cache of all tests.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEWFACE_MODELS", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield offer
        server.shutdown()
