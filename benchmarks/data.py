"""The galleries and probes that are measured."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.page import ROOT
from fewface.datasets.catalog import list_dataset
from fewface.files.atomic import replacing
from fewface.imaging.hog import hog_features
from fewface.imaging.resize import resize_images
from fewface.recognition.preprocessing.dataset import load_faces

ESSEX = ("faces94", "faces96")
_CACHE = ROOT / "work" / "cache"
_SIDE, _CELL = 180, 15
_BATCH = 500


class Split(NamedTuple):
    gallery: np.ndarray
    labels: np.ndarray
    probes: np.ndarray
    truth: np.ndarray

    @classmethod
    def of_first(cls, faces: np.ndarray, people: np.ndarray) -> "Split":
        """Each person's first face is in the gallery, and the rest are probes, shuffled."""
        gallery = np.unique(people, return_index=True)[1]
        probes = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(people)), gallery))
        return cls(faces[gallery], people[gallery], faces[probes], people[probes])


def _faces(name: str) -> tuple[np.ndarray, np.ndarray]:
    listing = list_dataset(name, ROOT, _CACHE)
    people = np.unique([record.person for record in listing.records], return_inverse=True)[1]
    return load_faces(listing, "none", _CACHE).images, people


def first_photos(name: str) -> Split:
    return Split.of_first(*_faces(name))


@cache
def images(name: str, side: int, each: int, keep_first: bool = False) -> Split:
    """Draw `each` gallery images a person. The rest are probes, shuffled so that they share no warm cache."""
    whole, people = _faces(name)
    faces = resize_images(whole, (side, side))
    rng = np.random.default_rng(0)
    own = (np.flatnonzero(people == person) for person in range(people.max() + 1))
    fixed = int(keep_first)
    gallery = np.concatenate([np.r_[rows[:fixed], rng.permutation(rows[fixed:])][:each] for rows in own])
    probes = rng.permutation(np.setdiff1d(np.arange(len(people)), gallery))
    return Split(faces[gallery], people[gallery], faces[probes], people[probes])


def _hog(faces: np.ndarray, cell: int = _CELL) -> np.ndarray:
    return hog_features(faces, cell=cell, bins=9, block=2)


@cache
def essex(name: str) -> Split:
    """HOG features of an Essex set, with 10 gallery images a person."""
    split = images(name, _SIDE, each=10)
    return split._replace(gallery=_hog(split.gallery), probes=_hog(split.probes))


def fine_essex(name: str) -> Split:
    """The same with the HOG of the D-ML-ANN reproduction."""
    split = images(name, _SIDE, each=10)
    gallery, probes = (hog_features(own, cell=6, bins=8) for own in (split.gallery, split.probes))
    return split._replace(gallery=gallery, probes=probes)


def distorted(face: np.ndarray, seed: int) -> np.ndarray:
    """Turn a face by up to 6°, scale it by up to 6%, shift it by up to 3% and change its gamma."""
    angle, zoom, right, down, gamma = np.random.default_rng(seed).uniform(-1, 1, 5) * (6, 0.06, 5, 5, 0.3)
    height, width = face.shape
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1 + zoom)
    motion[:, 2] += right * width / _SIDE, down * height / _SIDE
    moved = cv2.warpAffine(face, motion, (width, height), borderMode=cv2.BORDER_REFLECT)
    return cv2.LUT(moved, np.rint(255 * np.linspace(0, 1, 256) ** np.exp(gamma)).astype(np.uint8))


def synthetic(size: int, n_probes: int, side: int = _SIDE, cell: int = _CELL) -> Split:
    """Distortions of both Essex galleries, ordered so that any beginning is a fair sample; real probes.

    The gallery is a memory map. Delete work/cache to have it made again.
    """
    first, second = (images(name, side, each=10) for name in ESSEX)
    offset = first.labels.max() + 1
    second = second._replace(labels=second.labels + offset, truth=second.truth + offset)
    both = Split(*map(np.concatenate, zip(first, second, strict=True)))
    rng = np.random.default_rng(0)
    sources = np.resize(rng.permutation(len(both.gallery)), size)
    chosen = rng.permutation(len(both.probes))[:n_probes]
    probes, file = _hog(both.probes[chosen], cell), _CACHE / f"synthetic-{size}-{side}-{cell}.npy"
    if not file.exists():
        with replacing(file) as temporary:
            gallery = np.lib.format.open_memmap(temporary, "w+", np.float32, (size, probes.shape[1]))

            def fill(start: int) -> None:
                rows = range(start, min(start + _BATCH, size))
                faces = [distorted(both.gallery[sources[row]], row) for row in rows]
                gallery[rows] = _hog(np.stack(faces), cell)

            with ThreadPoolExecutor(2) as pool:
                list(pool.map(fill, range(0, size, _BATCH)))
    return Split(np.load(file, mmap_mode="r"), both.labels[sources], probes, both.truth[chosen])
