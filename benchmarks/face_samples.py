"""Loading and caching the gallery samples on which thresholds and the label check are measured."""

import zlib
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from benchmarks.page import ROOT
from fewface.config.starter import load_params_or_starter
from fewface.datasets.catalog import list_dataset
from fewface.datasets.listing.records import Listing
from fewface.detectors.alignment import Crop
from fewface.gallery.enroll.method_selection import list_recognizers
from fewface.pipeline.project import Project
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Recognizer, split_parts

CACHE = ROOT / "work" / "strangers"
_PHOTOS_PER_PERSON = 4  # The most that are taken from any dataset but "lfw".


class LabelledSamples(NamedTuple):
    """The preprocessed photos of a dataset. Each array has one entry for each photo."""

    samples: np.ndarray
    person: np.ndarray  # The person's number, from 0.
    has_face: np.ndarray  # Whether a face was detected.
    crop: Crop  # Whether the photos were aligned or used uncropped.


@cache
def starter_recognizer(method: str) -> Recognizer:
    """Return the recognizer of one of the methods that `fewface enroll --method` offers."""
    return list_recognizers(load_params_or_starter(), method)[0]


@cache
def lfw_158_people() -> set[str]:
    """Return the people of the small LFW set, which is fewface's built-in dataset `lfw`."""
    listing = list_dataset("lfw", ROOT, CACHE, memos=Project(ROOT).listing_memos())
    return {record.person for record in listing.records}


def is_development_person(person: str) -> bool:
    """Return whether a person of LFW is in the third that is used for tuning and for `impostor_scores`."""
    return zlib.crc32(person.encode()) % 3 == 0 and person not in lfw_158_people()


def load_listing(dataset: str) -> Listing:
    """Return a dataset's listing, with a few random photos per person.

    Here "lfw" means every photo of the built-in `lfw-pairs`, and "lfw-158" means the built-in `lfw`.
    """
    if dataset == "lfw":
        return list_dataset("lfw-pairs", ROOT, CACHE, memos=Project(ROOT).listing_memos())
    listing = list_dataset(dataset.removesuffix("-158"), ROOT, CACHE, memos=Project(ROOT).listing_memos())
    rng = np.random.default_rng(1)
    records = []
    for _, group in groupby(listing.records, key=lambda record: record.person):
        photos = list(group)
        records += [photos[i] for i in rng.permutation(len(photos))[:_PHOTOS_PER_PERSON]]
    return replace(listing, records=tuple(records))


def _crop_mode(dataset: str) -> Crop:
    return "none" if dataset in ("orl-sample", "yaleb") else "detect"


def cached_samples(dataset: str, with_dlib: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each photo's sample, its person's name, and whether a face was detected in it.

    A sample is a grey crop aligned by Haar or, `with_dlib`, an embedding and a grey crop aligned by dlib.
    """
    file = CACHE / f"{dataset}-{'dlib' if with_dlib else 'grey'}.npz"
    if not file.exists():
        listing = load_listing(dataset)
        recognizer = starter_recognizer("dlib-fusion" if with_dlib else "robust-cnr")
        preprocessor = Preprocessor(_crop_mode(dataset), "dlib" if with_dlib else "haar")
        crops = preprocessor.preprocess_all(listing, recognizer.views)
        samples = recognizer.samples({view: crops.faces(view).images for view in recognizer.views})
        names = [record.person for record in listing.records]
        np.savez(file, samples=samples, names=names, found=crops.face_metadata("grey").found)
    with np.load(file) as stored:
        return stored["samples"], stored["names"], stored["found"]


@cache
def load_samples(
    dataset: str, with_dlib: bool, development: bool = False, fused: bool = False
) -> LabelledSamples:
    """Return a dataset's grey crops or, `with_dlib`, its embeddings. `fused` keeps the crops beside those.

    Of "lfw", either the `development` people are returned, or all the others.
    """
    samples, names, has_face = cached_samples(dataset, with_dlib)
    if dataset == "lfw":
        kept = np.array([is_development_person(name) == development for name in names])
        samples, names, has_face = samples[kept], names[kept], has_face[kept]
    if not fused:
        samples = split_parts(samples)[0].copy()
    person = np.unique(names, return_inverse=True)[1]
    return LabelledSamples(samples, person, has_face, _crop_mode(dataset))
