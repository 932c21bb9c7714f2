"""The preprocessed photos of a dataset, cached one by one under the hash of their content."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from fewface.datasets.content import read_records
from fewface.datasets.listing.records import Listing, Record
from fewface.datasets.readers.archives import unreadable
from fewface.detectors.alignment import cut, evidence
from fewface.detectors.base import Detector
from fewface.detectors.face_search import stands_out
from fewface.files.array_cache import recall_arrays, save_arrays
from fewface.imaging.decode import UnreadableImage
from fewface.imaging.duplicates import pixel_digest, sketch
from fewface.imaging.threads import thread_count
from fewface.recognition.preprocessing.photo import DecodedPhoto

_SMALLEST_OTHER_FACE = 1 / 3  # A face below this share of the main face's size is not the photo's subject.
_MAX_THREADS = 8  # Each thread may hold a whole decoded photo.

Depth = Literal["whole", "colour", "heads", "searched"]
"""How far a photo is preprocessed: uncropped in grey or in colour, also as a head, or also aligned."""

# A photo's "facts" and its images, which are named by their crop and view, as in "none_grey".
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
    """Return whether to cache on disk. A built-in set's small images are as quick to decode as to load."""
    return depth in ("heads", "searched") or not listing.builtin


class PhotoCache:
    """An entry for each distinct file of a listing: under `cache` if there is one, and else in memory.

    With `other_faces`, which needs a `cache` of None, each photo's other prominent faces are kept too.
    """

    def __init__(
        self,
        listing: Listing,
        depth: Depth,
        cache: Path | None,
        detector: Detector,
        other_faces: bool = False,
        read: Reader = read_records,
    ) -> None:
        self._listing, self._read = listing, read
        self._folder = cache / depth if cache and is_cached(listing, depth) else None
        self._preprocess = partial(_preprocess, depth=depth, detector=detector, other_faces=other_faces)
        # Threads would only wait for some detectors, and the wait would count as their time.
        alone = depth in ("heads", "searched") and not detector.parallel
        self._threads = 1 if alone else min(thread_count(), _MAX_THREADS)
        self._held: dict[str, Entry] = {}
        self._problems: dict[str, str] = {}

    def facts(self, images: Collection[str] = ()) -> np.ndarray:
        """Preprocess the new photos, and return each record's `FACTS`. Only `images` stay in memory."""
        listing, records = self._listing, self._listing.records
        place = {record.sha256: row for row, record in enumerate(records)}
        facts, new = np.zeros(len(records), FACTS), []

        def work(record: Record, content: bytes) -> None:
            if entry := self._computed(record, content):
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
        return self._computed(record, content)[name]

    def others(self, record: Record, name: str) -> list[np.ndarray]:
        """Return the faces other than the main one."""
        return list(self._held[record.sha256].get(name, ()))

    def _recalled(self, record: Record, name: str) -> np.ndarray | None:
        entry = self._folder and recall_arrays(self._folder / f"{record.sha256}.npz", [name])
        return entry[name] if entry else None

    def _computed(self, record: Record, content: bytes) -> Entry:
        try:
            entry = self._preprocess(content)
        except UnreadableImage as error:
            self._problems[record.sha256] = error.problem
            return {}
        if self._folder:
            save_arrays(self._folder / f"{record.sha256}.npz", entry)
        return entry


def _preprocess(content: bytes, depth: Depth, detector: Detector, other_faces: bool) -> Entry:
    """Return a photo's entry. A photo that is searched is kept both aligned and uncropped."""
    facts, start = np.zeros((), FACTS), time.perf_counter()
    decoded = DecodedPhoto(content, detector)
    if depth == "colour":
        return {"facts": facts, "none_colour": decoded.uncropped("colour")}
    rgb = decoded.photo.rgb
    facts["decoding_seconds"], facts["size"] = time.perf_counter() - start, rgb.shape[:2]
    entry: Entry = {"facts": facts, "none_grey": decoded.uncropped("grey")}
    facts["pixels"], facts["sketch"] = pixel_digest(rgb), sketch(rgb)
    facts["whole_shape"] = entry["none_grey"].shape
    if depth == "whole":
        return entry
    start = time.perf_counter()
    entry["none_head"], facts["none_seconds"] = decoded.uncropped("head"), time.perf_counter() - start
    if depth == "searched":
        _, facts["fill"], facts["thumbnail"] = evidence(rgb, decoded.upright_face(), detector)
        found = decoded.find_faces(_SMALLEST_OTHER_FACE if other_faces else None)
        main = found[0].aligned() if found else cut(rgb, "detect", None)
        entry["detect_grey"], entry["detect_head"], facts["found"] = main
        facts["detect_seconds"] = time.perf_counter() - start
        if other_faces and len(found) > 1:
            entry["other_grey"], entry["other_head"], _ = zip(*(f.aligned() for f in found[1:]), strict=True)
            facts["is_crowded"] = not stands_out([f.detection for f in found], found[0].photo.rgb.shape)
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
