"""The galleries and probes on which speed and memory are measured."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.page import ROOT
from fewface.datasets.catalog import list_dataset
from fewface.files.atomic import atomic_write
from fewface.imaging.hog import hog_features
from fewface.imaging.resize import resize_images
from fewface.pipeline.project import Project
from fewface.recognition.preprocessing.dataset import load_faces

ESSEX = ("faces94", "faces96")
CACHE = ROOT / "work" / "cache"
_SIDE = 180  # The side of the images whose HOG is taken, in pixels.
_CELL = 15  # The side of a HOG cell, in pixels.
_BATCH_SIZE = 500  # The number of synthetic images that a thread makes at a time.


class GallerySplit(NamedTuple):
    """A gallery and its probes, as images or feature vectors, with their people's numbers."""

    gallery: np.ndarray
    labels: np.ndarray  # The person of each gallery image.
    probes: np.ndarray
    truth: np.ndarray  # The person of each probe.

    @classmethod
    def from_first_photos(cls, faces: np.ndarray, people: np.ndarray) -> "GallerySplit":
        """Return the split with each person's first face in the gallery, and the rest as shuffled probes."""
        gallery = np.unique(people, return_index=True)[1]
        probes = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(people)), gallery))
        return cls(faces[gallery], people[gallery], faces[probes], people[probes])


def _load_images(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a dataset's grey images, used uncropped, and the number of each one's person."""
    listing = list_dataset(name, ROOT, CACHE, memos=Project(ROOT).listing_memos())
    people = np.unique([record.person for record in listing.records], return_inverse=True)[1]
    return load_faces(listing, "none", CACHE).images, people


def first_photo_split(name: str) -> GallerySplit:
    """Return a dataset's split with each person's first photo in the gallery."""
    return GallerySplit.from_first_photos(*_load_images(name))


@cache
def image_split(name: str, side: int, photos_per_person: int, keep_first: bool = False) -> GallerySplit:
    """Return a dataset's images, resized to a square, with a random gallery of `photos_per_person`.

    With `keep_first`, each person's first photo is always in the gallery. The other images are the probes.
    They are shuffled, so that one probe does not warm the processor's cache for the next.
    """
    originals, people = _load_images(name)
    faces = resize_images(originals, (side, side))
    rng = np.random.default_rng(0)
    n_fixed = 1 if keep_first else 0
    chosen = []
    for person in range(people.max() + 1):
        rows = np.flatnonzero(people == person)
        chosen.append(np.r_[rows[:n_fixed], rng.permutation(rows[n_fixed:])][:photos_per_person])
    gallery = np.concatenate(chosen)
    probes = rng.permutation(np.setdiff1d(np.arange(len(people)), gallery))
    return GallerySplit(faces[gallery], people[gallery], faces[probes], people[probes])


def standard_hog(faces: np.ndarray, side: int = _SIDE, cell: int = _CELL) -> np.ndarray:
    """Return the benchmarks' usual HOG of grey images, which are first resized to a square."""
    return hog_features(resize_images(faces, (side, side)), cell=cell, bins=9, block=2)


@cache
def essex_hog_split(name: str) -> GallerySplit:
    """Return the HOG features of an Essex dataset, with 10 gallery images per person."""
    split = image_split(name, _SIDE, photos_per_person=10)
    return split._replace(gallery=standard_hog(split.gallery), probes=standard_hog(split.probes))


def essex_fine_hog_split(name: str) -> GallerySplit:
    """Return the split of `essex_hog_split`, with the finer HOG of the D-ML-ANN reproduction."""
    split = image_split(name, _SIDE, photos_per_person=10)
    gallery, probes = (hog_features(faces, cell=6, bins=8) for faces in (split.gallery, split.probes))
    return split._replace(gallery=gallery, probes=probes)


def distort(face: np.ndarray, seed: int) -> np.ndarray:
    """Return a face rotated by up to 6°, scaled by up to 6%, shifted by up to 3%, and with another gamma."""
    angle, zoom, right, down, gamma = np.random.default_rng(seed).uniform(-1, 1, 5) * (6, 0.06, 5, 5, 0.3)
    height, width = face.shape
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1 + zoom)
    motion[:, 2] += right * width / _SIDE, down * height / _SIDE
    moved = cv2.warpAffine(face, motion, (width, height), borderMode=cv2.BORDER_REFLECT)
    return cv2.LUT(moved, np.rint(255 * np.linspace(0, 1, 256) ** np.exp(gamma)).astype(np.uint8))


def synthetic_split(size: int, n_probes: int, side: int = _SIDE, cell: int = _CELL) -> GallerySplit:
    """Return the HOG of `size` distorted gallery images from both Essex datasets, and of real probes.

    The gallery is ordered so that its first rows, however many, are a fair sample. It is a memory map of a
    file in work/cache. Delete that file to have it made again.
    """
    first, second = (image_split(name, side, photos_per_person=10) for name in ESSEX)
    offset = first.labels.max() + 1
    second = second._replace(labels=second.labels + offset, truth=second.truth + offset)
    both = GallerySplit(*map(np.concatenate, zip(first, second, strict=True)))
    rng = np.random.default_rng(0)
    sources = np.resize(rng.permutation(len(both.gallery)), size)
    chosen = rng.permutation(len(both.probes))[:n_probes]
    probes = standard_hog(both.probes[chosen], side, cell)
    file = CACHE / f"synthetic-{size}-{side}-{cell}.npy"
    if not file.exists():
        with atomic_write(file) as temporary:
            gallery = np.lib.format.open_memmap(temporary, "w+", np.float32, (size, probes.shape[1]))

            def fill(start: int) -> None:
                rows = range(start, min(start + _BATCH_SIZE, size))
                faces = [distort(both.gallery[sources[row]], row) for row in rows]
                gallery[rows] = standard_hog(np.stack(faces), side, cell)

            with ThreadPoolExecutor(2) as pool:
                list(pool.map(fill, range(0, size, _BATCH_SIZE)))
    return GallerySplit(np.load(file, mmap_mode="r"), both.labels[sources], probes, both.truth[chosen])
