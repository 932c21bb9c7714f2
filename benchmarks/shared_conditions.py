"""The FPIR when one enrolled photo and all impostors share a capture condition, such as blur.

`benchmarks.strangers` runs this, and writes its table to reports/conditions.md.
"""

import zlib
from concurrent.futures import Executor
from functools import cache
from itertools import groupby
from pathlib import Path

import click
import numpy as np

from benchmarks.conditions import DEVELOPMENT, HELD_OUT, apply_condition
from benchmarks.face_samples import CACHE, is_development_person, load_listing, starter_recognizer
from fewface.datasets.content import read_record_images
from fewface.detectors.alignment import crop_face
from fewface.detectors.base import Detection
from fewface.detectors.catalog import load_detector
from fewface.detectors.face_search import detect_faces
from fewface.imaging.decode import read_image
from fewface.recognition.calibration import calibrate
from fewface.recognition.recognizer import Samples, split_parts

DATASETS = ("faces94", "lfw")
METHODS = ("robust-cnr", "dlib", "dlib-fusion")
CONDITIONS = DEVELOPMENT | HELD_OUT
_N_PEOPLE = 60  # Those who are not in a gallery are its impostors.
_GALLERY_SIZES = (8, 20, 8, 20, 8, 20)  # One random gallery is drawn for each.
_FPIR_LIMIT = 0.05


@cache
def _photo_pairs(dataset: str, detector_name: str) -> list[list[tuple[np.ndarray, Detection]]]:
    """Return two photos of each of `_N_PEOPLE` people, each photo with its main face.

    The people are taken in a fixed pseudo-random order. LFW's development people are left out.
    """
    listing = load_listing(dataset)
    detector = load_detector(detector_name, Path())
    groups = [list(group)[:2] for _, group in groupby(listing.records, key=lambda record: record.person)]
    pairs = []
    for records in sorted(groups, key=lambda records: zlib.crc32(records[0].person.encode()[::-1])):
        if len(records) < 2 or (dataset == "lfw" and is_development_person(records[0].person)):
            continue
        photos = [read_image(content) for _, content in read_record_images(listing, records)]
        detections = [detect_faces(rgb, detector) for rgb in photos]
        if all(detections):
            pairs.append([(rgb, faces[0]) for rgb, faces in zip(photos, detections, strict=True)])
        if len(pairs) == _N_PEOPLE:
            break
    return pairs


def _samples(dataset: str, method: str, condition: str) -> Samples:
    """Return the sample of each person's first photo under a condition, and cache it on disk.

    The condition "none" means the first photo unchanged, and "later" the second one. Where the detector
    misses a face under a condition, the face is aligned as it was without the condition.
    """
    detector_name = "dlib" if "dlib" in method else "haar"
    file = CACHE / f"{dataset}-{condition}-{detector_name}.npy"
    if not file.exists():
        detector = load_detector(detector_name, Path())
        faces = []
        for first, later in _photo_pairs(dataset, detector_name):
            rgb, face = later if condition == "later" else first
            if condition in CONDITIONS:
                rgb = apply_condition(CONDITIONS[condition], rgb, face.eyes)
                face = next(filter(face.overlaps, detector.scan_upright(rgb)), face)
            faces.append(crop_face(rgb, "detect", face))
        grey, head, _ = map(np.stack, zip(*faces, strict=True))
        # The fusion's samples hold the embeddings too, so one file serves both dlib methods.
        recognizer = starter_recognizer("dlib-fusion" if "dlib" in method else "robust-cnr")
        np.save(file, recognizer.samples({"grey": grey, "head": head}))
    samples = np.load(file)
    return split_parts(samples)[0] if method == "dlib" else samples


def measure(dataset: str, method: str, condition: str) -> tuple[float, float]:
    """Return the mean FPIR under one condition, and the TPIR of the gallery's other people."""
    clean, later, changed = (_samples(dataset, method, which) for which in ("none", "later", condition))
    rng = np.random.default_rng(zlib.crc32(condition.encode()))
    rates = []
    for size in _GALLERY_SIZES:
        first, others, impostors = np.split(rng.permutation(_N_PEOPLE), [1, size])
        gallery = np.concatenate([changed[first], clean[others]])
        labels = [f"{n:02}" for n in range(size)]
        fitted = calibrate(starter_recognizer(method).fit(gallery, labels), _FPIR_LIMIT, uncropped=False)
        fpir = np.mean(fitted.identify(changed[impostors]) >= 0)
        tpir = np.mean(fitted.identify(later[others]) == range(1, size))
        rates.append((fpir, tpir))
    return tuple(np.mean(rates, axis=0))


def _measure_all(condition: str) -> dict[str, tuple[float, float]]:
    """Return the FPIR and TPIR of every method and dataset under one condition, by the column's heading."""
    rates = {
        f"{method}, {dataset}": measure(dataset, method, condition)
        for method in METHODS
        for dataset in DATASETS
    }
    click.echo(f"{condition}: {np.round(list(rates.values()), 3).tolist()}", err=True)
    return rates


def table_rows(pool: Executor) -> list[dict[str, str]]:
    """Return a row of FPIRs for each condition, and a last one with the mean TPIR."""
    measured = {"none": _measure_all("none")}  # It caches the samples that all other conditions share.
    measured |= zip(CONDITIONS, pool.map(_measure_all, CONDITIONS), strict=True)
    rows = []
    for condition, rates in measured.items():
        title = f"{condition} (held out)" if condition in HELD_OUT else condition
        rows.append({"condition": title} | {column: f"{fpir:.1%}" for column, (fpir, _) in rates.items()})
    tpir = {
        column: f"{np.mean([rates[column][1] for rates in measured.values()]):.0%}"
        for column in measured["none"]
    }
    return [*rows, {"condition": "TPIR of the other people"} | tpir]
