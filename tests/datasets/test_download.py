import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fewface.datasets.catalog import BUILTIN_DATASETS, MissingDataset
from fewface.files.download import RETRIES


@pytest.fixture
def serve(monkeypatch, picture):
    """Offer ORL on a loopback server that gives the named replies in turn, and return the unused ones."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as zipped:
        for name in ("s1/1.pgm", "s2/1.pgm"):
            zipped.writestr(name, picture(name))
    archive, replies = stream.getvalue(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = replies.pop(0)
            body = b"<html>This page has moved.</html>" if reply in ("page", "404") else archive
            self.send_response(404 if reply == "404" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if reply == "cut" else body)

    def offer(*in_turn, checksum=True):
        replies.extend(in_turn)
        url = f"http://127.0.0.1:{server.server_port}/att_faces.zip"
        sha256 = hashlib.sha256(archive).hexdigest() if checksum else None
        monkeypatch.setitem(
            BUILTIN_DATASETS, "orl", replace(BUILTIN_DATASETS["orl"], url=url, url_sha256=sha256)
        )
        return replies

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield offer
        server.shutdown()


@pytest.mark.parametrize("checksum", [True, False])
def test_a_cut_connection_is_retried_and_the_archive_kept(checksum, serve, listed, capsys):
    left = serve("cut", "whole", "whole", checksum=checksum)
    first = listed("orl")
    assert [record.person for record in first.records] == ["s1", "s2"]
    assert "100%" not in capsys.readouterr().err  # Progress is shown only on a terminal.
    assert listed("orl") == first
    assert left == ["whole"]


@pytest.mark.parametrize(
    ("reply", "checksum", "cause"),
    [
        ("404", True, "404"),
        ("cut", False, "Connection broken"),
        ("page", True, "checksum"),
        ("page", False, "web page"),
    ],
)
def test_a_failed_download_names_its_cause_and_leaves_nothing(
    reply, checksum, cause, serve, listed, tmp_path
):
    serve(*[reply] * (RETRIES + 1), checksum=checksum)
    with pytest.raises(MissingDataset, match=f"{cause}.*FEWFACE_DATA"):
        listed("orl")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_nothing_is_fetched_if_a_copy_is_there_or_downloads_are_off(serve, listed, data, write):
    left = serve("whole")
    with pytest.raises(MissingDataset):
        listed("orl", download=False)
    write(data / "orl", ["s5/1.pgm"])
    assert listed("orl").records[0].person == "s5"
    assert left == ["whole"]
