"""What is learned from each photo alone, and where that is kept."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from fewface.datasets.content import read_records
from fewface.datasets.listing import Listing, Record
from fewface.datasets.storage import unreadable
from fewface.detectors.base import Detection, Detector, main_face
from fewface.detectors.framing import cut, evidence
from fewface.detectors.search import faces_in, stands_out
from fewface.imaging import decode
from fewface.imaging.copies import pixel_digest, sketch
from fewface.imaging.decode import FINE_SIDE, UnreadableImage, read_image, read_photo
from fewface.imaging.geometry import shrunk, to_grey
from fewface.imaging.threads import thread_count
from fewface.saved import recall_arrays, save_arrays

MAX_SIDE = 256
_RIVALS = 1 / 3  # a face that is smaller than this share of the main one is nobody's portrait
_SHARP = 100  # pixels across a face from which a finer copy of its photo would add nothing
_MAX_THREADS = 8  # each may hold a whole decoded photo

Depth = Literal["whole", "colour", "heads", "searched"]
"""The whole image in grey or in colour; with the head of a prepared crop; or with the aligned face too."""

# A photo's "facts", and its images, which are named by their framing and view, as in "none_grey".
Entry = dict[str, Any]
Reader = Callable[[Listing, list[Record]], Iterable[tuple[Record, bytes]]]

FACTS = np.dtype(
    [
        *((name, np.float64) for name in ("decoding_seconds", "none_seconds", "detect_seconds", "fill")),
        ("size", np.int64, 2),
        ("whole_shape", np.int64, 2),
        ("pixels", np.uint8, 32),
        ("sketch", np.float32, 256),
        ("thumbnail", np.uint8, (32, 32)),
        ("found", bool),
        ("is_crowded", bool),
    ]
)


def depth_for(crop: str, views: Collection[str]) -> Depth:
    return "searched" if crop != "none" else "heads" if "head" in views else "whole"


def is_cached(listing: Listing, depth: Depth) -> bool:
    """A built-in set's small images are decoded as fast as they would be recalled."""
    return depth in ("heads", "searched") or not listing.builtin


class Measured:
    """An entry for each distinct file of a listing: under `cache` if there is one, and else in memory.

    With `rivals`, which cannot be cached, the other faces of each photo are kept too. `read` gives the files.
    """

    def __init__(
        self,
        listing: Listing,
        depth: Depth,
        cache: Path | None,
        detector: Detector,
        rivals: bool = False,
        read: Reader = read_records,
    ) -> None:
        self._listing, self._read = listing, read
        self._folder = cache / depth if cache and is_cached(listing, depth) else None
        self._measure = partial(_measure, depth=depth, detector=detector, rivals=rivals)
        # Threads would only wait for some detectors, and the wait would count as their time.
        alone = depth in ("heads", "searched") and not detector.parallel
        self._threads = 1 if alone else min(thread_count(), _MAX_THREADS)
        self._held: dict[str, Entry] = {}
        self._problems: dict[str, str] = {}

    def facts(self, images: Collection[str] = ()) -> np.ndarray:
        """Measure what is new, and give each record's `FACTS`. Only these `images` will be asked for."""
        listing, records = self._listing, self._listing.records
        place = {record.sha256: row for row, record in enumerate(records)}
        facts, new = np.zeros(len(records), FACTS), []

        def work(record: Record, content: bytes) -> None:
            if entry := self._measured(record, content):
                facts[place[record.sha256]] = entry["facts"]
                if not self._folder:
                    self._held[record.sha256] = {name: entry[name] for name in entry.keys() & images}

        for row in place.values():
            if (known := self._recalled(records[row], "facts")) is None:
                new.append(records[row])
            else:
                facts[row] = known
        done = _in_threads(work, self._read(listing, new), self._threads)
        for _ in tqdm(
            done, desc=listing.source, total=len(new), unit="photo", delay=1, mininterval=0.5, disable=None
        ):
            pass
        for row, record in enumerate(records):
            facts[row] = facts[place[record.sha256]]
        return facts

    def require_readable(self) -> None:
        if problems := self._problems:
            named = {r.name: problems[r.sha256] for r in self._listing.records if r.sha256 in problems}
            raise unreadable(named, self._listing.location)

    def image(self, record: Record, name: str) -> np.ndarray:
        if not self._folder:
            return self._held[record.sha256][name]
        if (image := self._recalled(record, name)) is not None:
            return image
        ((_, content),) = self._read(self._listing, [record])  # its entry is damaged
        return self._measured(record, content)[name]

    def others(self, record: Record, name: str) -> list[np.ndarray]:
        """The faces other than the main one."""
        return list(self._held[record.sha256].get(name, ()))

    def _recalled(self, record: Record, name: str) -> np.ndarray | None:
        entry = self._folder and recall_arrays(self._folder / f"{record.sha256}.npz", [name])
        return entry[name] if entry else None

    def _measured(self, record: Record, content: bytes) -> Entry:
        try:
            entry = self._measure(content)
        except UnreadableImage as error:
            self._problems[record.sha256] = error.problem
            return {}
        if self._folder:
            save_arrays(self._folder / f"{record.sha256}.npz", entry)
        return entry


def _measure(content: bytes, depth: Depth, detector: Detector, rivals: bool) -> Entry:
    """A photo that is searched is framed in both ways, so that once is enough whatever its set needs."""
    facts, start = np.zeros((), FACTS), time.perf_counter()
    if depth == "colour":
        return {"facts": facts, "none_colour": shrunk(read_image(content), MAX_SIDE)}
    rgb, reduction = read_photo(content, decode.MAX_SIDE)
    facts["decoding_seconds"], facts["size"] = time.perf_counter() - start, rgb.shape[:2]
    entry: Entry = {"facts": facts, "none_grey": to_grey(shrunk(rgb, MAX_SIDE))}
    facts["pixels"], facts["sketch"], facts["whole_shape"] = (
        pixel_digest(rgb),
        sketch(rgb),
        entry["none_grey"].shape,
    )
    if depth == "whole":
        return entry
    start = time.perf_counter()
    upright = main_face(found := detector.usual(rgb), rgb.shape)
    entry["none_head"], facts["none_seconds"] = cut(rgb, "none", upright).colour, time.perf_counter() - start
    if depth == "searched":
        _, facts["fill"], facts["thumbnail"] = evidence(rgb, upright)
        first: Sequence[Detection] | None = found
        if reduction > 1 and (upright is None or upright.size < _SHARP):
            rgb, first = read_photo(content, FINE_SIDE).rgb, None
        faces = faces_in(rgb, detector, _RIVALS if rivals else None, first)
        main, others = faces[0] if faces else None, faces[1:]
        entry["detect_grey"], entry["detect_head"], facts["found"] = cut(rgb, "detect", main)
        facts["detect_seconds"] = time.perf_counter() - start
        if others and rivals:
            entry["other_grey"], entry["other_head"], _ = zip(
                *(cut(rgb, "detect", f) for f in others), strict=True
            )
            facts["is_crowded"] = not stands_out(faces, rgb.shape)
    return entry


def _in_threads(work: Callable[..., None], tasks: Iterable[tuple[Any, ...]], threads: int) -> Iterator[None]:
    """Run the tasks, yielding as each ends, and draw them no faster than they are done."""
    running: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            running.append(pool.submit(work, *task))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()
