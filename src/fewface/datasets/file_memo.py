"""Caching what was computed from a file, such as its hash, for as long as the file stays the same."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fewface.files.atomic import write_if_changed

# A file may change again within one tick of its file system's clock (2 s on FAT) and keep its size and
# times, so nothing is cached for a file that changed less than this many nanoseconds ago.
SETTLE_NS = 2_000_000_000


def memoized_per_file(
    compute: Callable[[Path], Any],
    paths: Sequence[Path],
    owner: Path,
    cache: Path,
    also_read: Sequence[Path] = (),
) -> list[Any]:
    """Return ``compute(path)`` for each path, calling the function only for new and changed files.

    The values, which must survive JSON, are stored under `cache` in one memo file for each function and
    `owner` (the dataset that the files belong to). `also_read` are other files that the values depend on.

    Changes to the code of `compute` are not detected. So `cache` must be either temporary, or named after a
    digest of that code, as the pipeline's ``work/memos/<digest>`` is.
    """
    key = hashlib.sha256(os.fsencode(f"{compute.__module__}.{compute.__name__}:{owner}")).hexdigest()
    memo = cache / "memo" / f"{key[:32]}.json"
    try:
        old_entries = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        old_entries = {}

    settled_before = time.time_ns() - SETTLE_NS
    values, new_entries = [], {}
    for path in paths:
        statuses = [file.stat() for file in (path, *also_read)]
        signature = [n for s in statuses for n in (s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)]
        old_signature, value = old_entries.get(str(path), (None, None))
        if old_signature != signature:
            value = compute(path)
        if all(status.st_ctime_ns < settled_before for status in statuses):
            new_entries[str(path)] = [signature, value]
        values.append(value)
    if new_entries != old_entries:
        write_if_changed(memo, json.dumps(new_entries))
    return values
