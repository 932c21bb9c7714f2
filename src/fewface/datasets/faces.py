"""Turning a listing into arrays of faces."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from tqdm import tqdm

from fewface.datasets.content import read_records
from fewface.datasets.listing import Listing, Record
from fewface.datasets.storage import unreadable
from fewface.detectors import haar
from fewface.detectors.base import Detector, main_face
from fewface.detectors.framing import Crop, Evidence, cut, evidence, weigh
from fewface.detectors.own import OwnDetector
from fewface.imaging.copies import first_alike, first_equal, pixel_digest, sketch
from fewface.imaging.decode import UnreadableImage, read_image
from fewface.imaging.frames import ImageView
from fewface.imaging.geometry import scaled, shrunk, to_grey
from fewface.imaging.threads import thread_count
from fewface.saved import recall_arrays, save_arrays

MAX_SIDE = 256
_MAX_THREADS = 8  # each may hold a whole decoded photo

_AS_SET = {
    "none": "Images are taken whole, since crop is set to none.",
    "detect": "Faces are found and aligned, since crop is set to detect.",
}

# A photo's arrays by name. Its images are named by their framing and view, as in "none_grey".
Entry = dict[str, Any]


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
    detector: Detector = haar.detect,
) -> Faces:
    """Decode a dataset. Each photo's crops are kept under `cache`, if given: a folder for this detector only.

    With ``crop="none"`` the images have the set's commonest size, at most `MAX_SIDE` pixels a side; with
    ``"detect"`` they are `frame`'s crops; ``"auto"`` chooses one of the two for the whole set. The view
    ``"head"`` gives `frame`'s colour frames for either, since face networks need the face in a known place.
    """
    search = crop != "none" or view == "head"
    folder = cache if search or not listing.builtin else None
    # Threads would only wait for a user's detector, and the wait would count as its time.
    threads = 1 if search and isinstance(detector, OwnDetector) else min(thread_count(), _MAX_THREADS)
    aligned = "grey" if view == "grey" else "head"
    unwanted = {f"{each}_{seen}" for each in _AS_SET for seen in ("grey", "head")}
    unwanted -= {f"{each}_{aligned}" for each in _AS_SET if crop in (each, "auto")}
    measure = partial(_measure, detector=detector if search else None)
    entries = _entries(
        listing, measure, threads, folder and folder / ("searched" if search else "whole"), unwanted
    )
    rows = [entries[record.sha256] for record in listing.records]
    if crop == "auto":
        crop, why = weigh([Evidence(*(entry[key] for key in Evidence._fields)) for entry in entries.values()])
    else:
        why = _AS_SET[crop]

    if (crop, view) == ("none", "colour"):  # seldom asked for, and too large to keep with every photo
        whole = _entries(listing, _in_colour, threads, folder and folder / "colour", set())
        images = [whole[record.sha256]["image"] for record in listing.records]
    else:
        images = [row[f"{crop}_{aligned}"] for row in rows]
    shapes = Counter(image.shape[:2] for image in images)
    shape = max(shapes, key=lambda shape: (shapes[shape], shape))
    picture = first_equal([row["pixels"] for row in rows])
    if not listing.builtin:
        picture = first_alike(picture, *(np.array([row[key] for row in rows]) for key in ("sketch", "size")))
    return Faces(
        images=np.stack([scaled(image, shape) for image in images]),
        found=np.array([crop == "none" or bool(row["found"]) for row in rows]),
        picture=picture,
        crop=crop,
        why=why,
        decoding_seconds=np.array([row["decoding"] for row in rows]),
        finding_seconds=np.array(
            [row["finding"] if crop == "detect" or view == "head" else 0.0 for row in rows]
        ),
    )


def _in_colour(content: bytes) -> Entry:
    return {"image": shrunk(read_image(content), MAX_SIDE)}


def _measure(content: bytes, detector: Detector | None) -> Entry:
    """With a detector, a photo is framed in both ways, so that it is searched once whatever its set needs."""
    start = time.perf_counter()
    rgb = read_image(content)
    entry: Entry = {"decoding": time.perf_counter() - start, "size": rgb.shape[:2]}
    entry |= {"pixels": pixel_digest(rgb), "sketch": sketch(rgb), "none_grey": to_grey(shrunk(rgb, MAX_SIDE))}
    if detector:
        start = time.perf_counter()
        face = main_face(detector(rgb), rgb.shape)
        entry["detect_grey"], entry["detect_head"], entry["found"] = cut(rgb, "detect", face)
        entry["finding"] = time.perf_counter() - start
        entry["none_head"] = cut(rgb, "none", face).colour
        entry |= evidence(rgb, face)._asdict()
    return entry


def _entries(
    listing: Listing, measure: Callable[[bytes], Entry], threads: int, folder: Path | None, unwanted: set[str]
) -> dict[str, Entry]:
    """Measure each distinct file, or recall it from `folder`."""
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
    done = _in_threads(work, read_records(listing, new), threads)
    for _ in tqdm(
        done, desc=listing.source, total=len(new), unit="photo", delay=1, mininterval=0.5, disable=None
    ):
        pass
    if problems:
        named = {r.name: problems[r.sha256] for r in listing.records if r.sha256 in problems}
        raise unreadable(named, listing.location)
    return entries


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
