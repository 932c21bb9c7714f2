"""Starting jobs from one process that has imported the libraries, which take longer than most jobs do.

A job's command hands its streams, folder and environment to that process, which forks. The command stays
until the fork has ended, and gives its status; the fork ends if the command is killed.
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

ADDRESS = "FEWFACE_WARM"
_MODULES = ("fewface.pipeline.job", "sklearn.pipeline", "sklearn.cluster", "numba")
_STREAMS = (0, 1, 2)


def start(command: list[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes] | None:
    """Run a command that calls `serve`, and tell later children of it. It ends with this process."""
    if sys.platform != "linux":  # elsewhere the libraries do not survive a fork
        return None
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(
            address := str(Path(tempfile.mkdtemp(prefix="fewface-"), "jobs"))
        )  # for this user alone
        listener.listen()
        server = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=listener.fileno(),
            stderr=subprocess.DEVNULL,
            env={**os.environ, **variables},
        )
        os.environ[ADDRESS] = address
        return server
    return None


def delegate(arguments: list[str]) -> int | None:
    """The exit status of a fork that gets these arguments, or None if there is no process to fork."""
    with socket.socket(socket.AF_UNIX) as line:
        try:
            line.connect(os.environ[ADDRESS])
            socket.send_fds(line, [b"\0"], _STREAMS)
            line.sendall(json.dumps([arguments, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
            if not line.recv(1):
                return None
        except (KeyError, OSError):
            return None
        if not (status := line.recv(1)):
            print("The job's process was killed, or it crashed.", file=sys.stderr)
        return status[0] if status else 1


def serve(run: Callable[[list[str]], int]) -> None:
    """Fork for each call of `delegate` on the socket that is the standard output, until the input ends."""
    listener = socket.socket(fileno=os.dup(1))
    try:
        gc.disable()
        for name in _MODULES:
            import_module(name)
        gc.freeze()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the forks
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            with listener.accept()[0] as line:
                if os.fork() == 0:
                    listener.close()
                    _become_job(line, run)
    finally:
        shutil.rmtree(Path(listener.getsockname()).parent)


def _become_job(line: socket.socket, run: Callable[[list[str]], int]) -> NoReturn:
    def end_with_the_command() -> None:
        with suppress(OSError):
            line.recv(1)
        os._exit(1)

    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for theirs, ours in zip(socket.recv_fds(line, 1, len(_STREAMS))[1], _STREAMS, strict=True):
            os.dup2(theirs, ours)
        arguments, folder, variables = json.loads(line.makefile("rb").readline())
        os.chdir(folder)
        os.environ.update(variables)
        line.sendall(b"\0")  # from here on, the command does not run the job itself
        threading.Thread(target=end_with_the_command, daemon=True).start()
        status = run(arguments)
        sys.stdout.flush()
        sys.stderr.flush()
        line.sendall(bytes([status]))
    finally:
        os._exit(0)
