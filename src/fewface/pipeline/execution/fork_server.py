"""The fork server: one process that imports the libraries once, and forks for each job.

Importing the libraries takes longer than most jobs do, so this saves about 30% of the default run (20.4 s
against 29.6 s on two cores).

Snakemake still starts a command for each job. That command, the client, sends its standard streams, folder
and environment to the server, which forks. The client waits for the fork and exits with its status, and the
fork ends if the client is killed.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

ADDRESS_VARIABLE = "FEWFACE_FORK_SERVER"  # The environment variable with the path of the server's socket.
_PRELOADED_MODULES = ("fewface.pipeline.job", "sklearn.pipeline", "sklearn.cluster", "numba")
_STANDARD_STREAMS = (0, 1, 2)


def start(command: list[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes] | None:
    """Start a fork server by a command that calls `serve`, and return its process, or None if that fails.

    `variables` are added to its environment. Later children of this process inherit its address, and it ends
    when this process does.
    """
    if sys.platform != "linux":  # Elsewhere the libraries do not survive a fork.
        return None
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        # Only this user can enter the folder.
        address = str(Path(tempfile.mkdtemp(prefix="fewface-"), "jobs"))
        listener.bind(address)
        listener.listen()
        server = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=listener.fileno(),
            stderr=subprocess.DEVNULL,
            env={**os.environ, **variables},
        )
        os.environ[ADDRESS_VARIABLE] = address
        return server
    return None


def delegate(arguments: list[str]) -> int | None:
    """Have the fork server run a job, and return its exit status, or None if no server accepts the job."""
    if ADDRESS_VARIABLE not in os.environ:  # No server runs on Windows, which has no AF_UNIX either.
        return None
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[ADDRESS_VARIABLE])
            socket.send_fds(connection, [b"\0"], _STANDARD_STREAMS)
            connection.sendall(json.dumps([arguments, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
            if not connection.recv(1):
                return None
        except OSError:
            return None
        status = connection.recv(1)
        if not status:
            print("The job's process was killed, or it crashed.", file=sys.stderr)
            return 1
        return status[0]


def serve(run: Callable[[list[str]], int]) -> None:
    """Call `run` in a fork for each client's arguments, until the standard input is closed.

    The standard output must be the listening socket, as `start` arranges.
    """
    listener = socket.socket(fileno=os.dup(1))
    try:
        gc.disable()
        for name in _PRELOADED_MODULES:
            import_module(name)
        gc.freeze()
        # The system reaps the forks, as nothing waits for them.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            with listener.accept()[0] as connection:
                if os.fork() == 0:
                    listener.close()
                    _run_in_fork(connection, run)
    finally:
        shutil.rmtree(Path(listener.getsockname()).parent)


def _run_in_fork(connection: socket.socket, run: Callable[[list[str]], int]) -> NoReturn:
    """Take over a client's streams, folder and environment, run its job, and send back the exit status."""

    def exit_when_client_does() -> None:
        with suppress(OSError):
            connection.recv(1)
        os._exit(1)

    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        client_streams = socket.recv_fds(connection, 1, len(_STANDARD_STREAMS))[1]
        for client_stream, stream in zip(client_streams, _STANDARD_STREAMS, strict=True):
            os.dup2(client_stream, stream)
        arguments, folder, variables = json.loads(connection.makefile("rb").readline())
        os.chdir(folder)
        os.environ.update(variables)
        connection.sendall(b"\0")  # This accepts the job, so the client will not run it itself.
        threading.Thread(target=exit_when_client_does, daemon=True).start()
        status = run(arguments)
        sys.stdout.flush()
        sys.stderr.flush()
        connection.sendall(bytes([status]))
    finally:
        os._exit(0)
