"""Galleries of real faces: the test network's embeddings of LFW's photos, and their HOG.

The test network and YuNet are read from ``$FEWFACE_DATA/models``. Delete work/cache/lfw.npz to run them
again.
"""

import os
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.data import CACHE, GallerySplit, standard_hog
from benchmarks.page import ROOT
from fewface.datasets.catalog import list_dataset
from fewface.datasets.content import read_record_images
from fewface.errors import InputError
from fewface.files.atomic import atomic_write
from fewface.imaging.geometry import to_grey
from fewface.imaging.patches import unit_rows
from fewface.models.onnx_runtime import open_session
from fewface.models.yunet import YuNet
from fewface.pipeline.project import Project

N_PROBES = 1000  # The number of genuine probes of a gallery of embeddings, and also that of its impostors.
_HOG_GALLERY_SIZE = 7187
_ROWS_PER_BLOCK = 50_000  # Distractors are drawn this many at a time, to limit memory.
_MODELS = ("face_detection_yunet_2023mar.onnx", "mobilefacenet-raw-pixels.onnx")
_SIDE = 112
# Where ArcFace's template has the eyes, the nose and the mouth's corners, as pixel positions x + iy.
_TEMPLATE = np.array([38.29 + 51.7j, 73.53 + 51.5j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.2j])


def _align(rgb: np.ndarray, detector: YuNet) -> np.ndarray | None:
    """Return the face nearest the middle after a similarity warp onto the template, if there is a face."""
    if not (faces := detector.detect(rgb, min_score=0.8)):
        return None
    middle = complex(*rgb.shape[1::-1]) / 2
    points = min((face.points for face in faces), key=lambda points: abs(points.mean() - middle))
    scale, shift = np.linalg.lstsq(np.c_[points, np.ones(len(points))], _TEMPLATE)[0]
    warp = np.array([[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag]])
    return cv2.warpAffine(rgb, warp, (_SIDE, _SIDE))


def _embed_photos() -> dict[str, np.ndarray]:
    """Return the aligned grey face, the embedding and the person's number of each photo of `lfw-pairs`."""
    files = [Path(os.environ.get("FEWFACE_DATA", ""), "models", name) for name in _MODELS]
    if not all(file.is_file() for file in files):
        raise InputError(f"Put {' and '.join(_MODELS)} in $FEWFACE_DATA/models.")
    detector, network = YuNet(files[0]), open_session(files[1])
    listing = list_dataset("lfw-pairs", ROOT, CACHE, memos=Project(ROOT).listing_memos())
    faces, embeddings, names = [], [], []
    for record, content in read_record_images(listing, listing.records):
        face = _align(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)[..., ::-1], detector)
        if face is not None:
            faces.append(to_grey(face))
            embeddings.append(network.run(None, {"input": np.float32(face.transpose(2, 0, 1)[None])})[0][0])
            names.append(record.person)
    people = np.unique(names, return_inverse=True)[1]
    return {"faces": np.stack(faces), "embeddings": unit_rows(np.stack(embeddings)), "people": people}


@cache
def _load(name: str) -> np.ndarray:
    """Return one of the arrays of `_embed_photos`, which are made once and kept in a file."""
    file = CACHE / "lfw.npz"
    if not file.exists():
        with atomic_write(file) as temporary, temporary.open("wb") as stream:
            np.savez(stream, **_embed_photos())
    with np.load(file) as arrays:
        return arrays[name]


def lfw_hog_split() -> GallerySplit:
    """Return the HOG of random aligned photos as the gallery, and that of the other photos as the probes."""
    people = _load("people")
    gallery, probes = np.split(np.random.default_rng(0).permutation(len(people)), [_HOG_GALLERY_SIZE])
    gallery_rows, probe_rows = (standard_hog(_load("faces")[photos]) for photos in (gallery, probes))
    return GallerySplit(gallery_rows, people[gallery], probe_rows, people[probes])


def embedding_splits(size: int, n_dimensions: int) -> dict[str, GallerySplit]:
    """Return one gallery of `size` embeddings twice: with "genuine" probes, and with "impostor" probes.

    It holds each person's first photo, at a random position among distractors that are drawn from a normal
    distribution with the real rows' mean and covariance. A genuine probe is a person's second photo. The
    impostors are people with one photo, who are left out of the gallery. Their `truth` is -1.

    A row that is longer than the network's joins the embeddings of several different people. Its genuine
    probe joins the second photos of the same people.
    """
    rng, embeddings, people = np.random.default_rng(0), _load("embeddings"), _load("people")
    photos = [np.flatnonzero(people == person) for person in rng.permutation(people.max() + 1)]
    first, second = np.array([rows[:2] for rows in photos if len(rows) > 1]).T
    impostors, others = np.split(np.concatenate([rows for rows in photos if len(rows) == 1]), [N_PROBES])

    def join(chosen: np.ndarray) -> np.ndarray:
        shifts = range(n_dimensions // embeddings.shape[1])
        return unit_rows(np.hstack([embeddings[np.roll(chosen, shift)] for shift in shifts]))

    real = np.vstack([join(first), join(others)])
    mean, mixing = real.mean(axis=0), np.float32(np.linalg.cholesky(np.cov(real.T)).T)
    gallery = np.empty((size, n_dimensions), np.float32)
    for start in range(0, size, _ROWS_PER_BLOCK):
        block = gallery[start : start + _ROWS_PER_BLOCK]
        block[:] = unit_rows(mean + rng.standard_normal(block.shape, np.float32) @ mixing)
    positions = rng.choice(size, len(real), replace=False)
    gallery[positions] = real
    return {
        "genuine": GallerySplit(gallery, np.arange(size), join(second)[:N_PROBES], positions[:N_PROBES]),
        "impostor": GallerySplit(gallery, np.arange(size), join(impostors), np.full(N_PROBES, -1)),
    }
