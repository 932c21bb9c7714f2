"""After each fault, the same command again must end as a clean run does. `--thorough` runs them all."""

import base64
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest

from support import (
    CNR,
    SEARCH,
    accuracies,
    environment,
    free_port,
    mlflow_server,
    results,
    sh,
    steps_run,
    tracked,
    write_code,
    write_params,
    write_photos,
)

RUN = "fewface run --cores 2"
BROKEN = """
import os
from sklearn.dummy import DummyClassifier

class Broken(DummyClassifier):
    def fit(self, X, y):
        if "FAULT" in os.environ:
            if self.strategy == "uniform":
                os.kill(os.getpid(), 9)
            raise RuntimeError("out of luck") if self.strategy == "prior" else SystemExit(0)
        return super().fit(X, y)
"""


@pytest.fixture(scope="module")
def clean(tmp_path_factory, thorough):
    folder = tmp_path_factory.mktemp("clean")
    write_photos(folder / "photos")
    write_params(folder, methods={"cnr": CNR} | ({"ann": SEARCH} if thorough else {}))
    start = time.monotonic()
    sh(folder, RUN)
    runs = tracked(folder / "mlflow.db")
    assert [status for _, status, _ in runs] == ["FINISHED"] * len(accuracies(folder))
    return SimpleNamespace(folder=folder, seconds=time.monotonic() - start, runs=runs)


def copy(clean, folder, *without):
    return shutil.copytree(
        clean.folder, folder, ignore=lambda parent, _: without if parent == str(clean.folder) else ()
    )


def fresh(clean, folder):
    return copy(clean, folder, "work", "reports", "mlflow.db", "mlartifacts", ".snakemake")


def recovers(clean, folder):
    output = sh(folder, RUN)
    assert accuracies(folder) == accuracies(clean.folder)
    assert tracked(folder / "mlflow.db") == clean.runs
    return output


@contextmanager
def running(folder, **variables):
    """Start a run, and kill it with all its jobs when the block ends."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        RUN.split(), cwd=folder, env=environment(**variables), start_new_session=True, **quiet
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, "the run ended first"
        time.sleep(0.005)


@pytest.mark.parametrize("seed", range(30))
def test_kill_at_a_random_moment(clean, tmp_path, thorough, seed):
    if seed and not thorough:
        pytest.skip("`make faults` runs all 30")
    folder = fresh(clean, tmp_path / "p")
    with running(folder):
        time.sleep(random.Random(seed).random() * clean.seconds)
    recovers(clean, folder)


# A change to any other variable would rightly make the code run again on every photo.
HALTING = """
    import os, time
    from collections import Counter

    done = Counter()

    def note(step, count):
        halts = os.environ.get("FEWFACE_RUN_HALT") == step and done[step] >= 100
        with open(os.environ["CALLS"], "a") as file:
            file.write(f"halted-{step}\\n" if halts else f"{step}\\n" * count)
        done[step] += count
        time.sleep(600 * halts)

    def detect(rgb):
        note("searched", 1)
        return [(2, 2, 28, 28)]

    def embed(faces):
        note("embedded", len(faces))
        return faces[:, ::8, ::8].reshape(len(faces), -1)
"""


def test_kills_in_the_middle_of_shards_lose_no_photo_that_was_done(tmp_path):
    folder, calls = tmp_path / "p", tmp_path / "calls"
    write_photos(folder / "photos", each=100)
    write_code(folder, mine=HALTING)
    dataset = {"source": "photos", "crop": "detect", "detector": "mine.py:detect", "check_labels": False}
    write_params(
        folder,
        datasets={"mine": dataset},
        inputs={"own": {"kind": "features", "function": "mine.py:embed"}},
        methods={"cosine": {"estimator": "fewface.CosineClassifier", "input": "own"}},
    )
    unbroken = shutil.copytree(folder, tmp_path / "unbroken")
    calls.touch()

    def counts():
        return Counter(calls.read_text().split())

    for step in ("searched", "embedded"):
        with running(folder, CALLS=str(calls), FEWFACE_RUN_HALT=step) as process:
            wait_for(lambda step=step: counts()[f"halted-{step}"] == 2, process)
        assert 200 <= counts()[step] < 300
    sh(folder, RUN, CALLS=str(calls))
    assert (counts()["searched"], counts()["embedded"]) == (600, 600)
    sh(unbroken, RUN, CALLS=str(calls))
    assert accuracies(folder) == accuracies(unbroken)


def test_kill_while_the_database_is_made_and_while_a_run_is_logged(clean, tmp_path):
    folder = copy(clean, tmp_path / "p", "mlflow.db")
    with running(folder) as process:
        wait_for(lambda: list(folder.glob("work/tmp/*/mlflow.db")), process)
        time.sleep(0.05)
    assert not (folder / "mlflow.db").exists()
    with running(folder) as process:
        wait_for(lambda: (folder / "mlflow.db").exists() and tracked(folder / "mlflow.db"), process)
    recovers(clean, folder)


def test_kill_after_a_job_has_ended_and_before_snakemake_has_seen_it(clean, tmp_path):
    folder = copy(clean, tmp_path / "p", "reports")
    output = next(folder.glob("work/split/**/done.json")).relative_to(folder)
    (folder / ".snakemake/incomplete").mkdir(exist_ok=True)
    marker = base64.urlsafe_b64encode(bytes(output)).decode()
    (folder / ".snakemake/incomplete" / marker).write_text('{"external_jobid": null}')
    assert ", 0 to compute" in recovers(clean, folder)


def test_a_second_run_is_told_to_wait_and_a_dead_runs_lock_is_free(clean, tmp_path):
    folder = copy(clean, tmp_path / "p")
    (planned := next(folder.glob("work/locks/*.planned"))).unlink()
    with running(folder) as process:
        wait_for(planned.exists, process)
        os.killpg(process.pid, signal.SIGSTOP)
        assert "Another run is using" in sh(folder, RUN, fails=True)
        assert "Another run is using" in sh(folder, "fewface clean", fails=True)
    recovers(clean, folder)


def test_every_file_of_the_cache_cut_short(clean, tmp_path):
    folder = copy(clean, tmp_path / "p")
    for path in folder.glob("work/**/*"):
        if path.is_file() and (path.name != "done.json" or "split" in path.parts):
            os.truncate(path, path.stat().st_size // 2)
    assert "crop" in steps_run(recovers(clean, folder))


@pytest.mark.parametrize("name", ["work", ".snakemake", "mlflow.db", "reports"])
def test_a_moved_project_with_a_part_deleted(clean, tmp_path, thorough, name):
    if name != "reports" and not thorough:
        pytest.skip("`make faults` runs this")
    output = recovers(clean, copy(clean, tmp_path / 'Zoë\'s {new} "100%" $HOME?', name))
    assert bool(steps_run(output)) == (name == "work")


@pytest.mark.parametrize("kilobytes", [60, 250, 600, 1000, 1400])
def test_a_full_disk(clean, tmp_path, thorough, kilobytes):
    if kilobytes != 250 and not thorough:
        pytest.skip("`make faults` runs this")
    folder = fresh(clean, tmp_path / "p")
    # A small disk that only this shell sees. What is on it when the run ends is carried to a roomy one.
    script = f"mkdir small; mount -t tmpfs -o size={kilobytes + 110}k none small; cp -r p/. small; cd small"
    if subprocess.run(
        ["unshare", "-rm", "sh", "-ec", f"{script}; cd ..; umount small; rmdir small"], cwd=tmp_path
    ).returncode:
        pytest.skip("needs `unshare -rm`, to mount a small disk")
    output = sh(tmp_path, f"unshare -rm sh -ec '{script}; {RUN} || true; cp -r . ../p'")
    assert "No space left" in output or "disk is full" in output
    recovers(clean, folder)


def test_a_tracking_server_that_is_down_and_then_up(clean, tmp_path):
    folder, port = copy(clean, tmp_path / "p", "mlflow.db", "reports"), free_port()
    output = sh(folder, RUN, MLFLOW_TRACKING_URI=f"http://user:secret@127.0.0.1:{port}")
    assert "not updated" in output
    assert "secret" not in output
    assert accuracies(folder) == accuracies(clean.folder)
    with mlflow_server(tmp_path, "server --backend-store-uri sqlite:///server.db", port) as address:
        for _ in range(2):
            sh(folder, RUN, MLFLOW_TRACKING_URI=address)
    assert tracked(tmp_path / "server.db") == clean.runs
    (page,) = tmp_path.glob("mlartifacts/**/report.html")
    assert page.read_bytes() == (folder / "reports/report.html").read_bytes()
    assert not (folder / "mlflow.db").exists()


def test_a_method_that_raises_or_crashes_leaves_the_others_and_is_tried_again(clean, tmp_path):
    folder = copy(clean, tmp_path / "p", "reports")
    (folder / "broken.py").write_text(BROKEN)
    broken_methods = {
        name: {"estimator": "broken.py:Broken", "params": {"strategy": name}}
        for name in ("prior", "uniform", "stratified")
    }
    write_params(folder, methods={"cnr": CNR} | broken_methods)
    output = sh(folder, RUN, fails=True, FAULT="1")
    assert "prior on mine, 1 result" in (folder / "reports/report.html").read_text()
    for text in (output, (folder / "reports/private/faces.html").read_text()):
        assert "prior on mine, 1 result: RuntimeError: out of luck" in text
        assert "uniform on mine, 1 result: its job ended without a result" in text
        assert "stratified on mine, 1 result: SystemExit: 0" in text
    assert output.count("Error in rule evaluate") >= 3
    assert {key[4] for key in accuracies(folder)} == {"cnr"}
    assert "3 to compute" in sh(folder, RUN)
    assert {key[4] for key in accuracies(folder)} == {"cnr", *broken_methods}


def test_unreadable_photos_are_named_together(clean, tmp_path):
    folder = copy(clean, tmp_path / "p")
    for name in ("ann/1.png", "bob/2.png"):
        os.truncate(folder / "photos" / name, 200)
    message = sh(folder, RUN, fails=True).rpartition("Error: ")[2]
    assert "ann/1.png" in message
    assert "bob/2.png" in message


SLOW = """
    import os, time
    from pathlib import Path
    from sklearn.dummy import DummyClassifier

    class Slow(DummyClassifier):
        def fit(self, X, y):
            Path("started").write_text(f"{os.getpid()} {os.environ['OMP_NUM_THREADS']}.")
            time.sleep(600)
"""


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_slow_method_gets_its_threads_and_does_not_outlive_the_run(clean, tmp_path, how):
    folder = copy(clean, tmp_path / "p")
    write_code(folder, slow=SLOW)
    write_params(
        folder, methods={"slow": {"estimator": "slow.py:Slow", "resources": {"threads": 3, "gpu": 1}}}
    )
    with running(folder) as process:
        wait_for(
            lambda: (folder / "started").exists() and (folder / "started").read_text()[-1:] == ".", process
        )
        pid, threads = (folder / "started").read_text().split()
        worker = psutil.Process(int(pid))
        process.send_signal(how)
        assert process.wait(60) != 0
        with suppress(psutil.NoSuchProcess):
            for _ in range(600):
                if worker.status() == psutil.STATUS_ZOMBIE:
                    break
                time.sleep(0.1)
            assert worker.status() == psutil.STATUS_ZOMBIE
    assert threads == "3."


def test_forcing_computes_again_and_mlflow_follows(clean, tmp_path):
    folder = copy(clean, tmp_path / "p")
    made = {
        path: path.stat().st_mtime_ns
        for area in ("results", "photos")
        for path in folder.glob(f"work/{area}/**/*.npz")
    }
    assert "forced:" in sh(folder, f"{RUN} --forceall --dry-run")
    assert made == {path: path.stat().st_mtime_ns for path in made}
    sh(folder, f"{RUN} --forceall")
    assert all(path.stat().st_mtime_ns > then for path, then in made.items())
    assert tracked(folder / "mlflow.db") == clean.runs
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        logged = database.execute("select value from latest_metrics where key = 'fit_seconds'").fetchall()
    assert sorted(logged) == sorted((float(row["fit_seconds"]),) for row in results(folder))
