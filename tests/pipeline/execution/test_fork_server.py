"""Jobs that start in a fork behave as if they were the command that asked for them."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from fewface.pipeline.execution import fork_server

from support import plan_of, write_code, write_params

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked on Linux alone")
SERVER = """
import os, time
from fewface.pipeline.execution import fork_server

def run(arguments):
    print(os.getpid(), os.getcwd(), os.environ["MARK"], flush=True)
    if arguments == ["crash"]:
        os.abort()
    time.sleep(600 * (arguments == ["wait"]))
    return 3

fork_server._PRELOADED_MODULES = ()
fork_server.serve(run)
"""
COMMAND = [
    sys.executable,
    "-c",
    "import sys; from fewface.pipeline.execution import fork_server; "
    "sys.exit(fork_server.delegate(sys.argv[1:]))",
]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(fork_server.ADDRESS_VARIABLE, "")
    with fork_server.start([sys.executable, "-c", SERVER], {"MARK": "the server's"}) as process:
        monkeypatch.setenv("MARK", "the command's")
        yield process


def test_a_fork_has_the_commands_streams_folder_and_environment_and_gives_its_status(server, tmp_path):
    done = subprocess.run(COMMAND, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert done.stdout.endswith(f" {tmp_path} the command's\n")


def test_a_crash_fails_its_command_alone(server):
    done = subprocess.run([*COMMAND, "crash"], capture_output=True, text=True)
    assert (done.returncode, "crashed" in done.stderr) == (1, True)
    assert subprocess.run(COMMAND).returncode == 3


def test_a_fork_does_not_outlive_its_command(server):
    with subprocess.Popen([*COMMAND, "wait"], stdout=subprocess.PIPE) as command:
        fork = int(command.stdout.readline().split()[0])
        command.kill()
    for _ in range(200):
        if psutil.pid_exists(fork):
            time.sleep(0.05)
    assert not psutil.pid_exists(fork)


def test_only_its_user_can_reach_it_and_once_it_is_gone_commands_do_their_own_work(server):
    folder = Path(os.environ[fork_server.ADDRESS_VARIABLE]).parent
    assert folder.stat().st_mode & 0o777 == 0o700
    server.communicate()
    assert not folder.exists()
    assert fork_server.delegate([]) is None


def test_a_users_code_does_not_run_in_a_fork(project):
    write_code(project, mine="from fewface import CosineClassifier as Mine")
    write_params(
        project,
        methods={"ours": {"estimator": "fewface.CosineClassifier"}, "mine": {"estimator": "mine.py:Mine"}},
    )
    unforked = [job.label for job in plan_of(project).jobs.values() if not job.can_fork]
    assert [label.rpartition(": ")[2] for label in unforked] == ["mine"]


def test_a_job_runs_by_itself_where_there_are_no_unix_sockets(monkeypatch):
    monkeypatch.delattr("socket.AF_UNIX")
    monkeypatch.delenv(fork_server.ADDRESS_VARIABLE, raising=False)
    assert fork_server.delegate(["job"]) is None
