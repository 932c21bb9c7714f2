"""Protection against lost updates when several objects, threads or processes save to the same file.

An object that loads and saves files keeps a `KnownFiles` record, and uses it like this::

    known = known.including(path)  # Before reading, so that a change during the read counts as a change.
    ...  # Read the file.

    with locked(path):
        known.require_unchanged(path)
        if path.exists() and path not in known:
            ...  # Decide whether a file that this object has never read or written may be replaced.
        ...  # Write the file.
        known = known.including(path)
"""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock, FileLock

from fewface.errors import InputError

_HASHED_BYTES_PER_END = 2**22  # Only this much of each end of a large file is hashed, to keep saving fast.

# The keys are a process ID, a thread ID and a lock file, so a forked child owns none of its parent's locks.
_held_locks: dict[tuple[int, int, Path], BaseFileLock] = {}


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock for `path`, and wait first if another thread or process holds it.

    The thread that holds the lock may take it again. The lock file is in the temporary directory, so the lock
    covers one user's processes on one machine, and `path` need not exist.
    """
    user_and_path = os.path.expanduser("~") + _key(path)  # noqa: PTH111 (Path.home fails if there is no home)
    name = hashlib.sha256(os.fsencode(user_and_path)).hexdigest()[:32]
    lock_path = Path(tempfile.gettempdir(), f"fewface-{name}.lock")
    process = os.getpid()
    owner = process, threading.get_ident(), lock_path
    if owner in _held_locks:
        yield
        return
    lock = FileLock(lock_path)
    lock.acquire()
    _held_locks[owner] = lock
    try:
        yield
    finally:
        if os.getpid() == process:  # A child that was forked inside the block must not release the lock.
            _held_locks.pop(owner).release()


@dataclass(frozen=True)
class KnownFiles:
    """A fingerprint of each file that an object has read or written, taken when it last did so.

    The record is immutable, so a copy or a pickle of the object does not learn of the original's later saves.
    """

    fingerprints: Mapping[str, bytes | None] = field(default_factory=dict)

    def including(self, path: Path) -> "KnownFiles":
        """Return a record that also has the current state of `path`, which may be that it does not exist."""
        return KnownFiles({**self.fingerprints, _key(path): _fingerprint(path)})

    def __contains__(self, path: Path) -> bool:
        return _key(path) in self.fingerprints

    def has_changed(self, path: Path) -> bool:
        """Return whether `path` is in the record and has been modified, created or deleted since."""
        return path in self and self.fingerprints[_key(path)] != _fingerprint(path)

    def require_unchanged(self, path: Path) -> None:
        """Raise an `InputError` if `path` has changed since it was recorded."""
        if self.has_changed(path):
            raise InputError(
                f"{path} has changed since it was opened or last saved here, and saving would undo that "
                "change. It was left as it is. Open it again and repeat your changes, or save to a new path."
            )


def _key(path: Path) -> str:
    """Return the same string for relative paths and symbolic links that lead to the same file."""
    return os.path.normcase(path.resolve())


def _fingerprint(path: Path) -> bytes | None:
    """Hash a small file's content, or a large file's two ends, size and modification time."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        digest = hashlib.sha256(file.read(_HASHED_BYTES_PER_END))
        if status.st_size > 2 * _HASHED_BYTES_PER_END:
            digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
            file.seek(-_HASHED_BYTES_PER_END, os.SEEK_END)
        digest.update(file.read())
    return digest.digest()
