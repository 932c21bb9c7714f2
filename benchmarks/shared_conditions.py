"""The FPIR when one enrolled photo and all impostors share a condition. `benchmarks.strangers` runs it."""

import zlib
from functools import cache
from itertools import groupby
from pathlib import Path

import click
import numpy as np

from benchmarks.conditions import DEVELOPMENT, HELD_OUT, under
from benchmarks.stranger_data import CACHE, is_set_aside, listing_of, method
from fewface.datasets.content import read_records
from fewface.detectors.base import Detection
from fewface.detectors.catalog import load_detector
from fewface.detectors.framing import cut
from fewface.detectors.search import faces_in
from fewface.imaging.decode import read_image
from fewface.recognition.calibration import calibrate
from fewface.recognition.recognizer import Samples, split_parts

DATASETS = ("faces94", "lfw")
METHODS = ("robust-cnr", "dlib", "dlib-fusion")
CONDITIONS = DEVELOPMENT | HELD_OUT
_N_PEOPLE, _SIZES, _RATE = 60, (8, 20) * 4, 0.05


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


def rows() -> list[dict[str, str]]:
    """Return a row for each condition, and a last one with the mean TPIR."""
    table, tpirs = [], []
    for condition in ["none", *CONDITIONS]:
        rates = {
            f"{name}, {dataset}": measure(dataset, name, condition)
            for name in METHODS
            for dataset in DATASETS
        }
        label = f"{condition} (held out)" if condition in HELD_OUT else condition
        table.append({"condition": label} | {key: f"{fpir:.1%}" for key, (fpir, _) in rates.items()})
        tpirs.append([tpir for _, tpir in rates.values()])
        click.echo(" | ".join(table[-1].values()), err=True)
    means = (f"{tpir:.0%}" for tpir in np.mean(tpirs, axis=0))
    return [*table, dict(zip(table[0], ["TPIR of the other people", *means], strict=True))]
