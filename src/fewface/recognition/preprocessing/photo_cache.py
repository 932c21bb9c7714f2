"""The preprocessed photos of a dataset, cached one by one under the hash of their content."""

import time
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from fewface.datasets.content import read_record_images
from fewface.datasets.listing.records import Listing, Record
from fewface.datasets.readers.archives import unreadable_files_error
from fewface.detectors.alignment import crop_evidence, crop_face
from fewface.detectors.base import Detector
from fewface.detectors.face_search import is_clear_subject
from fewface.files.array_cache import load_cached_arrays, save_arrays
from fewface.imaging.decode import UnreadableImage
from fewface.imaging.duplicates import pixel_digest, sketch
from fewface.imaging.threads import map_in_threads, photo_thread_count
from fewface.recognition.preprocessing.photo import DecodedPhoto

_SMALLEST_OTHER_FACE = 1 / 3  # A face below this share of the main face's size is not the photo's subject.

Depth = Literal["whole", "colour", "heads", "searched"]
"""How far a photo is preprocessed.

"whole" gives the uncropped image in grey, and "colour" in colour. "heads" adds to "whole" the aligned head of
a prepared crop. "searched" also runs the full face search, and adds the aligned crops.
"""

# One photo's `PHOTO_METADATA` under the key "metadata", and its images under keys such as "none_grey".
Entry = dict[str, Any]
# A function that yields the file content of some records of a listing.
Reader = Callable[[Listing, list[Record]], Iterable[tuple[Record, bytes]]]

PHOTO_METADATA = np.dtype(
    [
        ("decoding_seconds", np.float64),
        ("none_seconds", np.float64),  # The time to align the head of an uncropped image.
        ("detect_seconds", np.float64),  # That time, and the time of the full search and alignment.
        ("fill", np.float64),  # The side of the main face's box, as a share of the image's.
        ("size", np.int64, 2),  # The height and width of the decoded photo.
        ("whole_shape", np.int64, 2),  # The height and width of the uncropped image, which may be shrunk.
        ("pixels", np.uint8, 32),  # The `pixel_digest`, which finds exact copies.
        ("sketch", np.float32, 256),  # The `sketch`, which finds altered copies.
        ("thumbnail", np.uint8, (32, 32)),  # It serves the choice of the crop setting, as the fill does.
        ("found", bool),  # Whether a face was detected.
        ("is_crowded", bool),  # Whether there are several faces, of which none is plainly the subject.
    ]
)


def required_depth(crop: str, views: Collection[str]) -> Depth:
    """Return how far photos must be preprocessed to give these views under this crop setting."""
    if crop != "none":
        return "searched"
    return "heads" if "head" in views else "whole"


def is_cached(listing: Listing, depth: Depth) -> bool:
    """Return whether to cache on disk. A built-in set's small images are as quick to decode as to load."""
    return depth in ("heads", "searched") or not listing.builtin


class PhotoCache:
    """The preprocessed photos of a listing, with an entry for each distinct file.

    Entries are kept under `cache` if there is one, and otherwise in memory. With `other_faces`, which needs a
    `cache` of None, each photo's other prominent faces are kept too.
    """

    def __init__(
        self,
        listing: Listing,
        depth: Depth,
        cache: Path | None,
        detector: Detector,
        other_faces: bool = False,
        read: Reader = read_record_images,
    ) -> None:
        self._listing = listing
        self._read = read
        self._folder = cache / depth if cache and is_cached(listing, depth) else None
        self._preprocess = partial(_preprocess, depth=depth, detector=detector, other_faces=other_faces)
        # With a detector that cannot run in parallel, threads would wait, and that would inflate the timings.
        single_threaded = depth in ("heads", "searched") and not detector.parallel
        self._threads = 1 if single_threaded else photo_thread_count()
        self._in_memory: dict[str, Entry] = {}
        self._problems: dict[str, str] = {}

    def preprocess_all(self, images: Collection[str] = ()) -> np.ndarray:
        """Preprocess the photos that are not cached, and return each record's `PHOTO_METADATA`.

        Without a cache folder, the images whose keys are in `images` stay in memory.
        """
        listing, records = self._listing, self._listing.records
        row_of_hash = {record.sha256: row for row, record in enumerate(records)}
        metadata = np.zeros(len(records), PHOTO_METADATA)
        new = []

        def work(record: Record, content: bytes) -> None:
            if entry := self._compute_entry(record, content):
                metadata[row_of_hash[record.sha256]] = entry["metadata"]
                if not self._folder:
                    self._in_memory[record.sha256] = {name: entry[name] for name in entry.keys() & images}

        for row in row_of_hash.values():
            if (cached := self._load_cached(records[row], "metadata")) is None:
                new.append(records[row])
            else:
                metadata[row] = cached
        done = map_in_threads(lambda task: work(*task), self._read(listing, new), self._threads)
        for _ in tqdm(
            done, desc=listing.source, total=len(new), unit="photo", delay=1, mininterval=0.5, disable=None
        ):
            pass
        for row, record in enumerate(records):
            metadata[row] = metadata[row_of_hash[record.sha256]]
        return metadata

    def require_readable(self) -> None:
        """Raise one error that names every file that could not be decoded, if there is any."""
        if problems := self._problems:
            named = {r.name: problems[r.sha256] for r in self._listing.records if r.sha256 in problems}
            raise unreadable_files_error(named, self._listing.location)

    def image(self, record: Record, name: str) -> np.ndarray:
        """Return the image with this key from a photo's entry."""
        if not self._folder:
            return self._in_memory[record.sha256][name]
        if (image := self._load_cached(record, name)) is not None:
            return image
        ((_, content),) = self._read(self._listing, [record])  # Its cache file is damaged.
        return self._compute_entry(record, content)[name]

    def others(self, record: Record, name: str) -> list[np.ndarray]:
        """Return the faces other than the main one."""
        return list(self._in_memory[record.sha256].get(name, ()))

    def _load_cached(self, record: Record, name: str) -> np.ndarray | None:
        if self._folder is None:
            return None
        entry = load_cached_arrays(self._folder / f"{record.sha256}.npz", [name])
        return entry[name] if entry else None

    def _compute_entry(self, record: Record, content: bytes) -> Entry:
        """Preprocess a photo and cache its entry. For an unreadable one, note why and return no entry."""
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
    metadata = np.zeros((), PHOTO_METADATA)
    start = time.perf_counter()
    decoded = DecodedPhoto(content, detector)
    if depth == "colour":
        return {"metadata": metadata, "none_colour": decoded.uncropped("colour")}
    rgb = decoded.photo.rgb
    metadata["decoding_seconds"] = time.perf_counter() - start
    metadata["size"] = rgb.shape[:2]
    entry: Entry = {"metadata": metadata, "none_grey": decoded.uncropped("grey")}
    metadata["pixels"], metadata["sketch"] = pixel_digest(rgb), sketch(rgb)
    metadata["whole_shape"] = entry["none_grey"].shape
    if depth == "whole":
        return entry
    start = time.perf_counter()
    entry["none_head"] = decoded.uncropped("head")
    metadata["none_seconds"] = time.perf_counter() - start
    if depth == "searched":
        _, metadata["fill"], metadata["thumbnail"] = crop_evidence(rgb, decoded.upright_face(), detector)
        faces = decoded.find_faces(_SMALLEST_OTHER_FACE if other_faces else None)
        main = faces[0].aligned() if faces else crop_face(rgb, "detect", None)
        entry["detect_grey"], entry["detect_head"], metadata["found"] = main
        metadata["detect_seconds"] = time.perf_counter() - start
        if other_faces and len(faces) > 1:
            entry["other_grey"], entry["other_head"], _ = zip(*(f.aligned() for f in faces[1:]), strict=True)
            metadata["is_crowded"] = not is_clear_subject(
                [f.detection for f in faces], faces[0].photo.rgb.shape
            )
    return entry
