"""Intercepting the calls by which Python code reads files and environment variables, or starts programs."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import PurePath
from types import FrameType
from typing import Any, Literal

import cv2

Access = Literal["read", "write", "list", "probe", "mention", "variable", "environment", "program"]
"""What the code does. To *probe* a path is to ask about it, and to *mention* one is to build it."""

Listener = Callable[[Access, str, FrameType], None]
"""A function that gets the kind of access, its path or variable, and the frame of the code that made it."""

_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_OPENCV_READER = re.compile(r"imread|imcount|read[A-Z]")  # The functions that take a file's name.

_listeners: list[Listener] = []
_thread = threading.local()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Pass every access in the block, by any thread, to `listener`."""
    _install_hooks()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def paused() -> Iterator[None]:
    """Hide what this thread does in the block from the listener."""
    was_paused = getattr(_thread, "is_paused", False)
    _thread.is_paused = True
    try:
        yield
    finally:
        _thread.is_paused = was_paused


def _notify(access: Access, subject: Any) -> None:
    """Call the listener, with the frame that called the hook."""
    if (
        _listeners
        and not getattr(_thread, "is_paused", False)
        and isinstance(subject, str | bytes | os.PathLike)
    ):
        with paused():
            _listeners[-1](access, os.fsdecode(subject), sys._getframe(1).f_back or sys._getframe(1))


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners:
        return
    if event == "open":
        _notify("write" if arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) else "read", arguments[0])
    elif event in ("sqlite3.connect", "ctypes.dlopen"):
        _notify("read", arguments[0])
    elif event in ("os.scandir", "os.listdir"):
        _notify("list", "." if arguments[0] is None else arguments[0])
    elif event == "os.rename":
        _notify("write", arguments[1])
    elif event == "tempfile.mkdtemp":
        _notify("write", arguments[0])
    elif event in _PROGRAM_EVENTS:
        _notify("program", "")


def _wrap(owner: Any, name: str, access: Access, argument: int | None) -> None:
    """Replace a function by one that reports the argument at this position, or for None its result."""
    original = getattr(owner, name)

    @wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if argument is not None:
            for value in arguments[argument:][:2] or keywords.values():
                _notify(access, value)
        result = original(*arguments, **keywords)
        if argument is None:
            _notify(access, result)
        return result

    setattr(owner, name, wrapper)
    for functions in (
        os.supports_fd,
        os.supports_dir_fd,
        os.supports_follow_symlinks,
        os.supports_effective_ids,
    ):
        if original in functions:  # The standard library looks its functions up in these sets.
            functions.add(wrapper)


@cache
def _install_hooks() -> None:
    """Install the hooks for good, since an audit hook cannot be removed. They idle without a listener."""
    sys.addaudithook(_on_audit_event)
    for name in ("stat", "lstat", "access"):
        _wrap(os, name, "probe", 0)
    # A compiled library, such as h5py, opens a file without an audit event, but Python handles the path
    # first.
    _wrap(os, "fspath", "mention", None)
    _wrap(os.path, "join", "mention", None)
    _wrap(PurePath, "__str__", "mention", None)
    for module in (cv2, cv2.dnn):  # OpenCV takes a string without any such call.
        for name in filter(_OPENCV_READER.match, dir(module)):
            _wrap(module, name, "read", 0)
    variables = type(os.environ)
    _wrap(variables, "__getitem__", "variable", 1)
    list_names = variables.__iter__

    def list_names_and_notify(environment: Any) -> Iterator[str]:
        _notify("environment", "")
        return list_names(environment)

    variables.__iter__ = list_names_and_notify  # type: ignore[method-assign]
