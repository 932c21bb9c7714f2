"""The faces that thresholds are measured on. Run it to make dlib's known scores, from other people."""

import json
import os
import zlib
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.page import ROOT
from fewface.config.starter import starter_methods
from fewface.datasets.builtin.lfw import LFW
from fewface.datasets.catalog import list_dataset
from fewface.datasets.listing import Listing
from fewface.detectors.framing import Crop
from fewface.files import write_if_changed
from fewface.gallery.choice import candidates
from fewface.gallery.framing import Framing
from fewface.gallery.identifier import Identifier
from fewface.gallery.reference import KNOWN, KnownScores

_CACHE = ROOT / "work" / "strangers"
_EACH = 4  # photos a person, outside LFW


class People(NamedTuple):
    samples: np.ndarray
    person: np.ndarray
    found: np.ndarray
    crop: Crop


@cache
def method(name: str) -> Identifier:
    return candidates(starter_methods(), name)[0]


def _listing(name: str) -> Listing:
    if name == "lfw":
        archive = Path(os.environ["FEWFACE_DATA"], "lfw-pairs.zip")
        return Listing(name, archive, replace(LFW, choose=list).records(archive, _CACHE), builtin=True)
    listing, rng, records = list_dataset(name, ROOT, _CACHE), np.random.default_rng(1), []
    for _, group in groupby(listing.records, key=lambda record: record.person):
        own = list(group)
        records += [own[i] for i in rng.permutation(len(own))[:_EACH]]
    return replace(listing, records=tuple(records))


@cache
def people_of(name: str, deep: bool, set_aside: bool = False) -> People:
    """Grey crops or dlib's embeddings. A third of LFW's people are `set_aside` for the known scores."""
    crop: Crop = "none" if name in ("orl-sample", "yaleb") else "detect"
    file = _CACHE / f"{name}-{'dlib' if deep else 'grey'}.npz"
    if not file.exists():
        listing, identifier = _listing(name), method("dlib" if deep else "robust-cnr")
        faces = Framing(crop).of_set(listing, identifier.input.view)
        names = [record.person for record in listing.records]
        np.savez(file, samples=identifier.samples(faces.images), names=names, found=faces.found)
    with np.load(file) as stored:
        names, kept = stored["names"], slice(None)
        if name == "lfw":
            usual = {record.person for record in list_dataset("lfw", ROOT, _CACHE).records}
            kept = np.array([zlib.crc32(n.encode()) % 3 == 0 and n not in usual for n in names]) == set_aside
        person = np.unique(names[kept], return_inverse=True)[1]
        return People(stored["samples"][kept], person, stored["found"][kept], crop)


def known_scores() -> KnownScores:
    samples, person, found, _ = people_of("lfw", deep=True, set_aside=True)
    rows = samples[found][np.unique(person[found], return_index=True)[1]].astype(np.float64)
    cosines, rng = rows @ rows.T, np.random.default_rng(0)
    tails, sizes = [0.5, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5], [2**power for power in range(11)]
    levels = np.quantile(cosines[np.triu_indices(len(rows), 1)], 1 - np.array(tails))
    orders = [rng.permutation(len(rows)) for _ in range(200)]
    best = [[cosines[np.ix_(order[:n], order[n:])].max(axis=0) for order in orders] for n in sizes]
    means, spreads = ([round(float(of(scores)), 4) for scores in best] for of in (np.mean, np.std))
    source = f"python -m benchmarks.stranger_data: one photo each of {len(rows):,} people. {LFW.credit}"
    return KnownScores(method("dlib").weights, source, tails, levels.round(4).tolist(), sizes, means, spreads)


if __name__ == "__main__":
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in known_scores()._asdict().items())
    write_if_changed(KNOWN / "dlib.json", "{\n" + ",\n".join(lines) + "\n}\n")
