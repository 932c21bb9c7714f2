"""The project's own database: its artifacts, its schema, and the messages when a store fails."""

import re
import shutil
import sqlite3
import threading
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fewface.pipeline.project import Project
from fewface.pipeline.tracking.mlflow_store import TrackingError, mirror
from fewface.pipeline.tracking.outcome import TrackedRun

from support import ROOT, free_port, mlflow_server, release_source, sh, write_code

RELEASE = "7f312cc"
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# This logs an execution with one artifact, in a project where nothing was planned.
LOG = """
    import os, sys
    from pathlib import Path
    from fewface.pipeline.project import Project

    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
    key = sys.argv[1]
    if key == "released":
        from fewface.pipeline.outcome import Run
        from fewface.pipeline.tracking import mirror

        Project.here().store.area("locks")
        Project.here().store.planned.touch()
    else:
        from fewface.pipeline.tracking.mlflow_store import mirror
        from fewface.pipeline.tracking.outcome import TrackedRun as Run
    Path("results.csv").write_text(key)
    run = Run(level="execution", key=key, name=key, description="", seconds=1, artifacts=["results.csv"])
    mirror(run, {"results.csv": Path("results.csv")}, "fewface", Project.here())
    print("imported:", "mlflow" in sys.modules)
"""
READ = """
    from pathlib import Path
    import mlflow

    for uri in (None, "sqlite:///mlflow.db"):
        mlflow.set_tracking_uri(uri)
        client = mlflow.MlflowClient()
        contents = []
        for run_id in mlflow.search_runs(experiment_names=["fewface"]).run_id:
            (file,) = client.list_artifacts(run_id)
            contents.append(Path(client.download_artifacts(run_id, file.path)).read_text())
            copy = mlflow.artifacts.download_artifacts(run_id=run_id, artifact_path=file.path, dst_path="out")
            assert Path(copy).read_text() == contents[-1]
        print("read:", *contents)
"""


def query(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def write_old_database(path):
    """Write a database with an experiment, whose schema is ten revisions behind MLflow's."""
    import sqlalchemy
    from alembic import command
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    config = _get_alembic_config(f"sqlite:///{path}")
    revision = list(ScriptDirectory.from_config(config).walk_revisions())[10].revision
    with sqlalchemy.create_engine(f"sqlite:///{path}", poolclass=sqlalchemy.NullPool).begin() as connection:
        Base.metadata.create_all(connection)
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
    query(path, "insert into experiments (experiment_id, name, lifecycle_stage) values (7, 'old', 'active')")
    return revision


def test_new_and_released_runs_open_from_python_and_the_ui_after_a_move(tmp_path):
    (project := tmp_path / "project").mkdir()
    manual = re.search(r"```py\n(.*?)```", (ROOT / "docs/mlflow.md").read_text("utf-8"), re.DOTALL)[1]
    write_code(project, log=LOG, read=READ, manual=manual)
    sh(project, "python log.py released", PYTHONPATH=release_source(RELEASE, tmp_path))
    assert "imported: True" in sh(project, "python log.py new", MLFLOW_TRACKING_URI="sqlite:///mlflow.db")
    assert "imported: False" in sh(project, "python log.py new")
    moved = project.rename(tmp_path / "Zoë's 100% moved")
    output = sh(moved, "python -c 'import manual, read'", **QUIET)
    assert "['results.csv']" in output
    assert output.count("read: new released") == 2

    (colleague := tmp_path / "colleague").mkdir()
    write_code(colleague, log=LOG)
    with mlflow_server(moved, "ui", free_port()) as address:
        sh(colleague, "python log.py remote", MLFLOW_TRACKING_URI=address)
        served = set()
        for (run,) in query(moved / "mlflow.db", "select run_uuid from runs"):
            with urllib.request.urlopen(f"{address}/get-artifact?run_id={run}&path=results.csv") as response:
                served.add(response.read())
    assert served == {b"released", b"new", b"remote"}


def test_an_older_database_is_backed_up_and_migrated(tmp_path):
    revision = write_old_database(tmp_path / "mlflow.db")
    (tmp_path / "mlflow.db.backup-1").write_text("earlier")
    write_code(tmp_path, log=LOG)
    assert "is in mlflow.db.backup-2" in sh(tmp_path, "git init -q; python log.py new")
    assert (tmp_path / "mlflow.db.backup-1").read_text() == "earlier"
    assert query(tmp_path / "mlflow.db.backup-2", "select * from alembic_version") == [(revision,)]
    assert {("old",), ("fewface",)} <= set(query(tmp_path / "mlflow.db", "select name from experiments"))
    assert sh(tmp_path, "git status --porcelain").split() == ["??", "log.py", "??", "results.csv"]


@pytest.fixture
def failure(tmp_path, monkeypatch):
    """Return a function that mirrors to a store in the current folder, and returns the error's message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    def attempt(uri=""):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        run = TrackedRun(level="execution", key="a", name="a", description="", seconds=1)
        before = {path: path.read_bytes() for path in tmp_path.glob("*.db*") if path.is_file()}
        with pytest.raises(TrackingError) as raised:
            mirror(run, {}, "fewface", Project.here())
        assert before == {path: path.read_bytes() for path in tmp_path.glob("*.db*") if path.is_file()}
        return str(raised.value)

    return attempt


def test_a_database_that_cannot_be_used_is_left_alone_with_advice(failure, tmp_path):
    database, shared = tmp_path / "mlflow.db", tmp_path / "shared.db"
    write_old_database(shared)
    assert "run `mlflow db upgrade`" in failure(f"sqlite:///{shared}")
    shutil.copy(shared, database)
    query(database, "update alembic_version set version_num = '451aebb31d03'")  # Its tables are newer.
    assert re.search("failed to migrate .* move it away", failure())
    query(database, "update alembic_version set version_num = 'future'")
    assert re.search("newer MLflow .* Upgrade MLflow", failure())
    database.write_text("Not a database. " * 100)
    assert re.search("is damaged.* move it away", failure())
    database.unlink()
    database.mkdir()
    assert "Get permission to write" in failure()


def test_a_server_that_is_down_is_told_from_one_that_refuses(failure):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    down = failure(f"http://me:sec@ret@127.0.0.1:{free_port()}")
    assert re.search("cannot be reached .* again when the server is up", down)
    assert not re.search("sec@|ret@", down)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        refused = failure(f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert re.search("refused permission .* MLFLOW_TRACKING_TOKEN", refused)
    assert "again" not in refused
