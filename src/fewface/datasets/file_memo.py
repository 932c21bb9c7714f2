"""Remembering what was learnt from a file, for as long as the file stays the same."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fewface.files.atomic import write_if_changed

# A file may change again within one tick of its file system's clock (2 s on FAT) and keep its
# signature, so a file younger than this is not remembered.
SETTLE_NS = 2_000_000_000


def _signature(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def remembered(learn: Callable[[Path], Any], paths: Sequence[Path], owner: Path, cache: Path) -> list[Any]:
    """Give ``learn(path)`` for each path, calling it only for new and changed files.

    The answers, which must survive JSON, are kept under `cache` in one memo for each function and `owner`
    (the dataset that the files belong to). Editing a module beside the function's discards them.
    """
    key = hashlib.sha256(os.fsencode(f"{learn.__module__}.{learn.__name__}:{owner}")).hexdigest()
    memo = cache / "memo" / f"{key[:32]}.json"
    code = [_signature(file) for file in sorted(Path(learn.__code__.co_filename).parent.glob("*.py"))]
    try:
        written_by, known = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        written_by = None
    if written_by != code:
        known = {}

    settled = time.time_ns() - SETTLE_NS
    answers, kept = [], {}
    for path in paths:
        signature = _signature(path)
        seen, answer = known.get(str(path), (None, None))
        if seen != signature:
            answer = learn(path)
        if signature[2] < settled:
            kept[str(path)] = [signature, answer]
        answers.append(answer)
    if kept != known:
        write_if_changed(memo, json.dumps([code, kept]))
    return answers
