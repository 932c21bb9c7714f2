"""The faces that thresholds are measured on. Run it to make the known scores of different people."""

import json
import zlib
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from benchmarks.page import ROOT
from fewface.config.starter import starter_methods
from fewface.datasets.builtin.lfw import LFW
from fewface.datasets.catalog import list_dataset
from fewface.datasets.listing.records import Listing
from fewface.detectors.alignment import Crop
from fewface.evaluation.similarity.impostor_distribution import KNOWN, KnownScores
from fewface.evaluation.similarity.reference_matcher import PATCHES, PatchLikeness
from fewface.files.atomic import write_if_changed
from fewface.gallery.enroll.method_selection import recognizers_in
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Recognizer, split_parts

CACHE = ROOT / "work" / "strangers"
_EACH = 4  # photos a person, outside LFW


class People(NamedTuple):
    samples: np.ndarray
    person: np.ndarray
    found: np.ndarray
    crop: Crop


@cache
def method(name: str) -> Recognizer:
    return recognizers_in(starter_methods(), name)[0]


@cache
def lfw_people() -> set[str]:
    return {record.person for record in list_dataset("lfw", ROOT, CACHE).records}


def is_set_aside(person: str) -> bool:
    """A third of LFW's people give the known scores, and serve to develop on."""
    return zlib.crc32(person.encode()) % 3 == 0 and person not in lfw_people()


def listing_of(name: str) -> Listing:
    """`lfw` stands for all the photos of its pairs, and `lfw-158` for the small set."""
    if name == "lfw":
        return list_dataset("lfw-pairs", ROOT, CACHE)
    listing, rng, records = (
        list_dataset(name.removesuffix("-158"), ROOT, CACHE),
        np.random.default_rng(1),
        [],
    )
    for _, group in groupby(listing.records, key=lambda record: record.person):
        own = list(group)
        records += [own[i] for i in rng.permutation(len(own))[:_EACH]]
    return replace(listing, records=tuple(records))


def _crop_of(name: str) -> Crop:
    return "none" if name in ("orl-sample", "yaleb") else "detect"


def stored_faces(name: str, deep: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each photo's sample, its person, and whether its face was found."""
    file = CACHE / f"{name}-{'dlib' if deep else 'grey'}.npz"
    if not file.exists():
        listing, recognizer = listing_of(name), method("dlib-fusion" if deep else "robust-cnr")
        crops = Preprocessor(_crop_of(name), "dlib" if deep else "haar").preprocess_all(
            listing, recognizer.views
        )
        samples = recognizer.samples({view: crops.faces(view).images for view in recognizer.views})
        names = [record.person for record in listing.records]
        np.savez(file, samples=samples, names=names, found=crops.about("grey").found)
    with np.load(file) as stored:
        return stored["samples"], stored["names"], stored["found"]


@cache
def people_of(name: str, deep: bool, set_aside: bool = False, fused: bool = False) -> People:
    """Grey crops as Haar frames them, or dlib's embeddings as its detector does, `fused` with crops."""
    samples, names, found = stored_faces(name, deep)
    kept = np.array(list(map(is_set_aside, names))) == set_aside if name == "lfw" else slice(None)
    samples, person = samples[kept], np.unique(names[kept], return_inverse=True)[1]
    return People(samples if fused else split_parts(samples)[0].copy(), person, found[kept], _crop_of(name))


def known_patches() -> KnownScores:
    """At each share, the highest level of three sets, from the first 40 people of each."""
    tails, levels = [0.5, 0.1, 0.03, 0.01, 3e-3, 1e-3], []
    for name in ("lfw-158", "faces96", "yaleb"):
        samples, person, found, _ = people_of(name, deep=False)
        samples, person = samples[kept := found & (person < 40)], person[kept]
        scores = PatchLikeness().between(samples, samples)[person[:, None] != person]
        levels.append(np.quantile(scores, 1 - np.array(tails)))
    source = "python -m benchmarks.stranger_data: up to 40 people each of LFW, Faces96 and Extended Yale B"
    return KnownScores(PATCHES, source, tails, np.max(levels, axis=0).astype(float).round(4).tolist())


def known_scores() -> KnownScores:
    samples, person, found, _ = people_of("lfw", deep=True, set_aside=True)
    rows = samples[found][np.unique(person[found], return_index=True)[1]].astype(np.float64)
    cosines, tails = rows @ rows.T, [0.5, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5]
    levels = np.quantile(cosines[np.triu_indices(len(rows), 1)], 1 - np.array(tails))
    source = f"python -m benchmarks.stranger_data: one photo each of {len(rows):,} people. {LFW.credit}"
    return KnownScores(method("dlib").weights, source, tails, levels.round(4).tolist())


if __name__ == "__main__":
    for stem, known in {"dlib": known_scores(), "patches": known_patches()}.items():
        lines = (
            f" {json.dumps(key)}: {json.dumps(value)}" for key, value in known._asdict().items() if value
        )
        write_if_changed(KNOWN / f"{stem}.json", "{\n" + ",\n".join(lines) + "\n}\n")
