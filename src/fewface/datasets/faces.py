"""Turning a listing into arrays of faces."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from tqdm import tqdm

from fewface.datasets.content import read_records
from fewface.datasets.listing import Listing, Record
from fewface.datasets.storage import unreadable
from fewface.detectors.base import Detection, Detector, main_face
from fewface.detectors.framing import Crop, Evidence, cut, evidence, weigh
from fewface.detectors.haar import HAAR
from fewface.detectors.search import faces_in, stands_out
from fewface.imaging import decode
from fewface.imaging.copies import first_alike, first_equal, pixel_digest, sketch
from fewface.imaging.decode import FINE_SIDE, UnreadableImage, read_image, read_photo
from fewface.imaging.frames import ImageView
from fewface.imaging.geometry import scaled, shrunk, to_grey
from fewface.imaging.threads import thread_count
from fewface.saved import recall_arrays, save_arrays

MAX_SIDE = 256
_RIVALS = 1 / 3  # a face that is smaller than this share of the main one is nobody's portrait
_SHARP = 100  # pixels across a face from which a finer copy of its photo would add nothing
_MAX_THREADS = 8  # each may hold a whole decoded photo

_AS_SET = {
    "none": "Images are taken whole, since crop is set to none.",
    "detect": "Faces are found and aligned, since crop is set to detect.",
}

# A photo's arrays by name. Its images are named by their framing and view, as in "none_grey".
Entry = dict[str, Any]
Reader = Callable[[Listing, list[Record]], Iterable[tuple[Record, bytes]]]


class Faces(NamedTuple):
    """A row for each record of a listing.

    `images` is (n, height, width) grey or (n, height, width, 3) RGB, in uint8. `found` is False where no face
    was found, and the row shows the whole image. `picture` is the first row that is the same picture. `crop`
    is the framing of all rows, and `why` tells users so. `decoding_seconds` is what each photo took to
    decode, and `finding_seconds` to find and align its face: 0 where the row is the whole image.
    """

    images: np.ndarray
    found: np.ndarray
    picture: np.ndarray
    crop: Crop
    why: str
    decoding_seconds: np.ndarray
    finding_seconds: np.ndarray


def load_faces(
    listing: Listing,
    crop: Crop | Literal["auto"],
    cache: Path | None,
    view: ImageView = "grey",
    detector: Detector = HAAR,
) -> Faces:
    """Decode a dataset. Each photo's crops are kept under `cache`, if given: a folder for this detector only.

    With ``crop="none"`` the images have the set's commonest size, at most `MAX_SIDE` pixels a side; with
    ``"detect"`` they are `frame`'s crops; ``"auto"`` chooses one of the two for the whole set. The view
    ``"head"`` gives `frame`'s colour frames for either, since face networks need the face in a known place.
    """
    return Crops(listing, crop, cache, [view], detector).faces(view)


class Crops:
    """A set's photos in several views, from one search of each.

    With `rivals`, which cannot be cached, the other faces of each photo are kept too. `read` gives the files.
    """

    def __init__(
        self,
        listing: Listing,
        crop: Crop | Literal["auto"],
        cache: Path | None,
        views: Collection[ImageView],
        detector: Detector,
        rivals: bool = False,
        read: Reader = read_records,
    ) -> None:
        search = crop != "none" or "head" in views
        self._listing, self._read = listing, read
        self._folder = cache if search or not listing.builtin else None
        # Threads would only wait for some detectors, and the wait would count as their time.
        self._threads = 1 if search and not detector.parallel else min(thread_count(), _MAX_THREADS)
        framings = [each for each in _AS_SET if crop in (each, "auto")]
        unwanted = {f"{each}_{kind}" for each in (*_AS_SET, "other") for kind in ("grey", "head")}
        unwanted -= {f"{each}_{_kind(view)}" for each in (*framings, "other") for view in views}
        measure = partial(
            _measure, detector=detector if search else None, align=crop != "none", rivals=rivals
        )
        name = "searched" if crop != "none" else "heads" if search else "whole"
        entries = self._entries(measure, name, unwanted)
        self._rows = [entries[record.sha256] for record in listing.records]
        if crop == "auto":
            self.crop, self.why = weigh(
                [Evidence(*(e[k] for k in Evidence._fields)) for e in entries.values()]
            )
        else:
            self.crop, self.why = crop, _AS_SET[crop]

    def faces(self, view: ImageView) -> Faces:
        rows, crop = self._rows, self.crop
        if (crop, view) == ("none", "colour"):  # seldom asked for, and too large to keep with every photo
            whole = self._entries(_in_colour, "colour", set())
            images = [whole[record.sha256]["image"] for record in self._listing.records]
        else:
            images = [row[f"{crop}_{_kind(view)}"] for row in rows]
        shapes = Counter(image.shape[:2] for image in images)
        shape = max(shapes, key=lambda shape: (shapes[shape], shape))
        picture = first_equal([row["pixels"] for row in rows])
        if not self._listing.builtin:
            picture = first_alike(picture, *(np.array([row[k] for row in rows]) for k in ("sketch", "size")))
        return Faces(
            images=np.stack([scaled(image, shape) for image in images]),
            found=np.array([crop == "none" or bool(row["found"]) for row in rows]),
            picture=picture,
            crop=crop,
            why=self.why,
            decoding_seconds=np.array([row["decoding"] for row in rows]),
            finding_seconds=np.array(
                [row[f"{crop}_seconds"] if crop == "detect" or view == "head" else 0.0 for row in rows]
            ),
        )

    def rivals(self, row: int, view: ImageView) -> list[np.ndarray]:
        """A photo's faces other than the main one."""
        return list(self._rows[row].get(f"other_{_kind(view)}", ())) if self.crop == "detect" else []

    def stands_out(self, row: int) -> bool:
        return bool(self._rows[row].get("stands_out", True))

    def _entries(self, measure: Callable[[bytes], Entry], name: str, unwanted: set[str]) -> dict[str, Entry]:
        """Measure each distinct file, or recall it from the cache's folder `name`."""
        listing, folder = self._listing, self._folder and self._folder / name
        entries: dict[str, Entry] = {}
        problems: dict[str, str] = {}

        def work(record: Record, content: bytes) -> None:
            try:
                entry = measure(content)
            except UnreadableImage as error:
                problems[record.sha256] = error.problem
                return
            if folder:
                save_arrays(folder / f"{record.sha256}.npz", entry)
            entries[record.sha256] = {key: entry[key] for key in entry.keys() - unwanted}

        new = []
        for record in {record.sha256: record for record in listing.records}.values():
            if folder and (entry := recall_arrays(folder / f"{record.sha256}.npz", unwanted)):
                entries[record.sha256] = entry
            else:
                new.append(record)
        done = _in_threads(work, self._read(listing, new), self._threads)
        for _ in tqdm(
            done, desc=listing.source, total=len(new), unit="photo", delay=1, mininterval=0.5, disable=None
        ):
            pass
        if problems:
            named = {r.name: problems[r.sha256] for r in listing.records if r.sha256 in problems}
            raise unreadable(named, listing.location)
        return entries


def _kind(view: ImageView) -> str:
    return "grey" if view == "grey" else "head"


def _in_colour(content: bytes) -> Entry:
    return {"image": shrunk(read_image(content), MAX_SIDE)}


def _measure(content: bytes, detector: Detector | None, align: bool, rivals: bool) -> Entry:
    """With `align`, a photo is framed in both ways, so that it is searched once whatever its set needs."""
    start = time.perf_counter()
    rgb, reduction = read_photo(content, decode.MAX_SIDE)
    entry: Entry = {"decoding": time.perf_counter() - start, "size": rgb.shape[:2]}
    entry |= {"pixels": pixel_digest(rgb), "sketch": sketch(rgb), "none_grey": to_grey(shrunk(rgb, MAX_SIDE))}
    if detector is None:
        return entry
    start = time.perf_counter()
    upright = main_face(found := detector.usual(rgb), rgb.shape)
    entry["none_head"], entry["none_seconds"] = cut(rgb, "none", upright).colour, time.perf_counter() - start
    if align:
        entry |= evidence(rgb, upright)._asdict()
        first: Sequence[Detection] | None = found
        if reduction > 1 and (upright is None or upright.size < _SHARP):
            rgb, first = read_photo(content, FINE_SIDE).rgb, None
        faces = faces_in(rgb, detector, _RIVALS if rivals else None, first)
        main, others = faces[0] if faces else None, faces[1:]
        entry["detect_grey"], entry["detect_head"], entry["found"] = cut(rgb, "detect", main)
        entry["detect_seconds"] = time.perf_counter() - start
        if others and rivals:
            entry["other_grey"], entry["other_head"], _ = zip(
                *(cut(rgb, "detect", f) for f in others), strict=True
            )
            entry["stands_out"] = stands_out(faces, rgb.shape)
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
