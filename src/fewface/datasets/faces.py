"""Turning a listing into arrays of faces."""

import zipfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from tqdm import tqdm

from fewface.datasets.content import read_records
from fewface.datasets.listing import Listing, Record
from fewface.datasets.storage import unreadable
from fewface.detectors.detect import find_face
from fewface.files import replacing
from fewface.imaging.copies import first_alike, first_equal, pixel_digest, sketch
from fewface.imaging.decode import UnreadableImage, read_image
from fewface.imaging.geometry import scaled, shrunk, to_grey
from fewface.imaging.threads import thread_count

MAX_SIDE = 256
_MAX_THREADS = 8  # each may hold a whole decoded photo

Entry = dict[str, Any]


class Faces(NamedTuple):
    """A row for each record of a listing.

    `images` is (n, height, width) grey or (n, height, width, 3) RGB, in uint8. `found` is False where no face
    was found, and the row shows the whole image. `picture` is the first row that is the same picture.
    """

    images: np.ndarray
    found: np.ndarray
    picture: np.ndarray


def load_faces(
    listing: Listing, crop: Literal["none", "detect"], cache: Path | None, colour: bool = False
) -> Faces:
    """Decode a dataset. Each photo's crops are kept under `cache`, if one is given.

    With ``crop="none"`` the images have the set's commonest size, at most `MAX_SIDE` pixels a side; with
    ``"detect"`` they are `find_face`'s crops. ``colour=True`` gives `find_face`'s colour frames for either
    `crop`, since face networks need the face in a known place.
    """
    detect = crop == "detect" or colour
    folder = cache / ("detect" if detect else "none") if cache and (detect or not listing.builtin) else None
    entries = _entries(listing, detect, folder, unwanted="grey" if colour else "colour")
    rows = [entries[record.sha256] for record in listing.records]

    images = [row["colour" if colour else "grey"] for row in rows]
    shapes = Counter(image.shape[:2] for image in images)
    shape = max(shapes, key=lambda shape: (shapes[shape], shape))
    picture = first_equal([row["pixels"] for row in rows])
    if not listing.builtin:
        picture = first_alike(picture, *(np.array([row[key] for row in rows]) for key in ("sketch", "size")))
    return Faces(
        images=np.stack([scaled(image, shape) for image in images]),
        found=np.array([crop == "none" or bool(row["found"]) for row in rows]),
        picture=picture,
    )


def _measure(content: bytes, detect: bool) -> Entry:
    rgb = read_image(content)
    entry = find_face(rgb)._asdict() if detect else {"grey": to_grey(shrunk(rgb, MAX_SIDE))}
    return entry | {"pixels": pixel_digest(rgb), "sketch": sketch(rgb), "size": rgb.shape[:2]}


def _entries(listing: Listing, detect: bool, folder: Path | None, unwanted: str) -> dict[str, Entry]:
    """Measure each distinct file, or recall it from `folder`."""
    entries: dict[str, Entry] = {}
    problems: dict[str, str] = {}

    def work(record: Record, content: bytes) -> None:
        try:
            entry = _measure(content, detect)
        except UnreadableImage as error:
            problems[record.sha256] = error.problem
            return
        if folder:
            with replacing(folder / f"{record.sha256}.npz") as temporary, temporary.open("wb") as file:
                np.savez(file, **entry)
        entry.pop(unwanted, None)
        entries[record.sha256] = entry

    new = []
    for record in {record.sha256: record for record in listing.records}.values():
        if folder and (entry := _recall(folder / f"{record.sha256}.npz", unwanted)):
            entries[record.sha256] = entry
        else:
            new.append(record)
    done = _in_threads(work, read_records(listing, new))
    for _ in tqdm(done, desc=listing.source, total=len(new), unit="photo", delay=1, mininterval=0.5):
        pass
    if problems:
        named = {r.name: problems[r.sha256] for r in listing.records if r.sha256 in problems}
        raise unreadable(named, listing.location)
    return entries


def _recall(path: Path, unwanted: str) -> Entry | None:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            return {key: saved[key] for key in saved if key != unwanted}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def _in_threads(work: Callable[..., None], tasks: Iterable[tuple[Any, ...]]) -> Iterator[None]:
    """Run the tasks, yielding as each ends, and draw them no faster than they are done."""
    threads = min(thread_count(), _MAX_THREADS)
    running: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            running.append(pool.submit(work, *task))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()
