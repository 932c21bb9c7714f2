"""Robust CNR's candidate search against matching every image, among the 4,281 people of `lfw-pairs`."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.data import GallerySplit
from benchmarks.face_samples import CACHE, load_listing
from benchmarks.page import markdown_table
from fewface import RobustCNRClassifier
from fewface.imaging.occlusion import occlude
from fewface.imaging.resize import resize_images
from fewface.recognition.preprocessing.dataset import load_faces

_N_PROBES = 1000
_CENTRE = slice(62, 187)  # The rows and columns of a central crop, in a photo of 250x250 pixels.
_OCCLUDED_SHARE = 0.3


def _cases() -> Iterator[tuple[str, GallerySplit]]:
    """Yield the title and the split of each case. All have the same photos, with one enrolled per person."""
    listing = load_listing("lfw")
    people = np.unique([record.person for record in listing.records], return_inverse=True)[1]
    gallery, labels, probes, truth = GallerySplit.from_first_photos(np.arange(len(people)), people)
    probes = probes[truth % 2 == 1][:_N_PROBES]  # The search was developed on the people with even numbers.
    listing = replace(listing, records=tuple(listing.records[row] for row in (*gallery, *probes)))

    def split(faces: np.ndarray) -> GallerySplit:
        faces = resize_images(faces, (64, 64))
        return GallerySplit(faces[: len(gallery)], labels, faces[len(gallery) :], people[probes])

    aligned = split(load_faces(listing, "detect", CACHE).images)
    rng = np.random.default_rng(0)
    occluded = np.stack([occlude(face, "block", _OCCLUDED_SHARE, rng) for face in aligned.probes])
    yield "central crops", split(load_faces(listing, "none", CACHE).images[:, _CENTRE, _CENTRE])
    yield "aligned by Haar", aligned
    yield "aligned by Haar, occluded", aligned._replace(probes=occluded)


def _measure(model: RobustCNRClassifier, split: GallerySplit) -> dict[str, str | float]:
    """Fit the model and identify the probes once. Return the accuracy and the CPU times as table cells."""
    gallery, probes = (faces.reshape(len(faces), -1) for faces in (split.gallery, split.probes))
    model.fit(gallery, split.labels).predict(probes[:1])  # This compiles the kernels.
    start = time.process_time()
    model.fit(gallery, split.labels)
    fitted = time.process_time()
    accuracy = model.score(probes, split.truth)
    return {
        "accuracy, %": f"{100 * accuracy:.1f}",
        "ms per probe": 1e3 * (time.process_time() - fitted) / len(probes),
        "fit, s": f"{fitted - start:.2f}",
    }


def run() -> str:
    """Return the Markdown table of each case, with the default candidates and with every image as one."""
    rows = []
    for title, split in _cases():
        models = {
            "candidate search": RobustCNRClassifier(),
            "every image": RobustCNRClassifier(candidates=len(split.gallery)),
        }
        rows += [
            {"faces": title, "matching": name, **_measure(model, split)} for name, model in models.items()
        ]
    return markdown_table(rows)
