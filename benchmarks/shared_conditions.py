"""The FPIR when one enrolled photo and all impostors share a condition. `benchmarks.strangers` runs it."""

import zlib
from concurrent.futures import Executor
from functools import cache
from itertools import groupby
from pathlib import Path

import click
import numpy as np

from benchmarks.conditions import DEVELOPMENT, HELD_OUT, under
from benchmarks.stranger_data import CACHE, is_set_aside, listing_of, method
from fewface.datasets.content import read_records
from fewface.detectors.alignment import cut
from fewface.detectors.base import Detection
from fewface.detectors.catalog import load_detector
from fewface.detectors.face_search import faces_in
from fewface.imaging.decode import read_image
from fewface.recognition.calibration import calibrate
from fewface.recognition.recognizer import Samples, split_parts

DATASETS = ("faces94", "lfw")
METHODS = ("robust-cnr", "dlib", "dlib-fusion")
CONDITIONS = DEVELOPMENT | HELD_OUT
_N_PEOPLE, _SIZES, _RATE = 60, (8, 20) * 3, 0.05


@cache
def _people(dataset: str, detector_name: str) -> list[list[tuple[np.ndarray, Detection]]]:
    """Return two photos of each person, with their main faces."""
    listing, detector, people = listing_of(dataset), load_detector(detector_name, Path()), []
    groups = [list(group)[:2] for _, group in groupby(listing.records, key=lambda record: record.person)]
    for records in sorted(groups, key=lambda records: zlib.crc32(records[0].person.encode()[::-1])):
        if (
            len(people) < _N_PEOPLE
            and records[1:]
            and not (dataset == "lfw" and is_set_aside(records[0].person))
        ):
            photos = [read_image(content) for _, content in read_records(listing, records)]
            if all(found := [faces_in(rgb, detector) for rgb in photos]):
                people.append([(rgb, faces[0]) for rgb, faces in zip(photos, found, strict=True)])
    return people


def _samples(dataset: str, name: str, condition: str) -> Samples:
    """Return each person's first photo under a condition or "none", or their "later" photo.

    Where the detector misses a face under a condition, the face is aligned as it was without.
    """
    detector_name = "dlib" if "dlib" in name else "haar"
    file = CACHE / f"{dataset}-{condition}-{detector_name}.npy"
    if not file.exists():
        detector, faces = load_detector(detector_name, Path()), []
        for first, later in _people(dataset, detector_name):
            rgb, face = later if condition == "later" else first
            if condition in CONDITIONS:
                rgb = under(CONDITIONS[condition], rgb, face.eyes)
                face = next(filter(face.overlaps, detector.usual(rgb)), face)
            faces.append(cut(rgb, "detect", face))
        grey, head, _ = map(np.stack, zip(*faces, strict=True))
        recognizer = method("dlib-fusion" if "dlib" in name else "robust-cnr")
        np.save(file, recognizer.samples({"grey": grey, "head": head}))
    return split_parts(np.load(file))[0] if name == "dlib" else np.load(file)


def measure(dataset: str, name: str, condition: str) -> tuple[float, float]:
    """Return the mean FPIR under one condition, and the TPIR of the gallery's other people."""
    clean, later, changed = (_samples(dataset, name, which) for which in ("none", "later", condition))
    rng, rates = np.random.default_rng(zlib.crc32(condition.encode())), []
    for size in _SIZES:
        first, others, impostors = np.split(rng.permutation(_N_PEOPLE), [1, size])
        gallery = np.concatenate([changed[first], clean[others]])
        fitted = calibrate(
            method(name).fit(gallery, [f"{n:02}" for n in range(size)]), _RATE, uncropped=False
        )
        accepted = fitted.identify(changed[impostors]) >= 0
        rates.append((accepted.mean(), np.mean(fitted.identify(later[others]) == range(1, size))))
    return tuple(np.mean(rates, axis=0))


def _measure_all(condition: str) -> dict[str, tuple[float, float]]:
    rates = {
        f"{name}, {dataset}": measure(dataset, name, condition) for name in METHODS for dataset in DATASETS
    }
    click.echo(f"{condition}: {np.round(list(rates.values()), 3).tolist()}", err=True)
    return rates


def rows(pool: Executor) -> list[dict[str, str]]:
    """Return a row for each condition, and a last one with the mean TPIR."""
    measured = {"none": _measure_all("none")}  # It caches the samples that all other conditions share.
    measured |= zip(CONDITIONS, pool.map(_measure_all, CONDITIONS), strict=True)
    table = [
        {"condition": f"{condition} (held out)" if condition in HELD_OUT else condition}
        | {column: f"{fpir:.1%}" for column, (fpir, _) in rates.items()}
        for condition, rates in measured.items()
    ]
    tpir = {
        column: f"{np.mean([rates[column][1] for rates in measured.values()]):.0%}"
        for column in measured["none"]
    }
    return [*table, {"condition": "TPIR of the other people"} | tpir]
