"""Locks that a forked process can go on using."""

from __future__ import annotations

# Handlers that are registered earlier run later before a fork. So by importing this module first, its locks
# and those of `logging` are taken only after ours, whose holder may still need them.
import concurrent.futures.thread  # noqa: F401
import os
import threading
from weakref import WeakSet

_locks: WeakSet[threading.RLock] = WeakSet()
_registry_lock = threading.RLock()
_held_for_fork: list[threading.RLock] = []


def fork_safe_lock() -> threading.RLock:
    """Return a reentrant lock that a fork waits for, so that no child inherits work that is half done."""
    lock = threading.RLock()
    with _registry_lock:
        _locks.add(lock)
    return lock


def _acquire_all() -> None:
    _registry_lock.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held_for_fork.append(lock)


def _release_all() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)
