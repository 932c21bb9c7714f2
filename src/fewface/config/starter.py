"""Writing the params file with which `fewface evaluate` compares methods on a user's photos."""

import itertools
import json
import os
import re
import statistics
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fewface.config.grid_points import list_used_inputs
from fewface.config.params import ParamsFile
from fewface.config.sources import require_cwd_outside, resolve_dataset_source
from fewface.datasets.catalog import list_dataset
from fewface.datasets.listing.records import Listing
from fewface.detectors.catalog import load_detector
from fewface.errors import InputError
from fewface.evaluation.identification.open_set import DEFAULT_FPIR, has_enough_strangers
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.protocols.drawn import DrawnProtocol
from fewface.evaluation.protocols.listed import ListedProtocol
from fewface.evaluation.splits.roles import number_people
from fewface.features.network import FaceModelInput
from fewface.files.atomic import write_if_changed

STARTER = Path(__file__).with_name("starter.yaml")
STARTER_FOR_VECTORS = STARTER.with_name("starter-vectors.yaml")
# A cap on photos times repeats, to limit the running time. Larger datasets get fewer repeats, down to one.
PROBE_BUDGET = 5_000
MAX_REPEATS = 5
MAX_REPEATS_WITH_STRANGERS = 3
MAX_GALLERY_SIZE = 3  # Photos per person, in the larger of the two galleries.
# The shares of people to use as strangers. The first that supports the default false-positive rate is taken.
STRANGER_SHARES = (0.4, 0.5, 0.6)


def find_or_write_params(
    photos: str, cache: Path, memos: Path | None = None, **options: str | None
) -> tuple[Path, bool]:
    """Return the params file for these photos in the current folder, and whether this call wrote it.

    `options` are keys of the dataset's entry. An existing file is reused if it agrees with those that are
    given. Otherwise the new file takes the next free name. `cache` and `memos` are as in `list_dataset`.
    """
    source = resolve_dataset_source(photos)
    require_cwd_outside(Path(source))
    keys = {"source": source} | {key: value for key, value in options.items() if value}
    name = re.sub(r"\W+", "-", Path(source).resolve().stem).strip("-")[:60] or "photos"
    for number in itertools.count(1):
        path = Path(f"evaluate-{name}.yaml" if number == 1 else f"evaluate-{name}-{number}.yaml")
        if not path.exists():
            if "detector" in keys:
                load_detector(keys["detector"], Path.cwd())
            listing = list_dataset(source, Path(), cache, pattern=keys.get("pattern"), memos=memos)
            write_if_changed(path, starter_params_text(name, keys, listing))
            return path, True
        datasets = ParamsFile(path).params.datasets.values()
        if any(keys.items() <= dict(dataset).items() for dataset in datasets):
            return path, False
    raise AssertionError


def load_params_or_starter(params: Path | None = None) -> ParamsFile:
    """Load a user's params file or, without one, the methods that `fewface evaluate` compares."""
    if params is not None:
        return ParamsFile(params)
    file = ParamsFile(STARTER)
    file.folder = Path.cwd()
    return file


def face_model_advice(file: ParamsFile) -> list[str]:
    """Return one line on how to get a face model, or none if the file uses one that is set up."""
    if _uses_available_face_model(file):
        return []
    starter = load_params_or_starter()
    if _uses_available_face_model(starter):
        return [f"A face model is set up, but {file.path} has no method that uses it."]
    for spec in list_used_inputs(starter):
        if os.environ.get(variable := f"FEWFACE_{spec.kind.upper()}") and isinstance(spec, FaceModelInput):
            try:
                spec.model_files(Path.cwd())
            except InputError as error:
                return [f"The face model in {variable} was not used. {error}"]
    return [
        "A face model identifies about twice as many people correctly in everyday photos. "
        "Get one with: fewface models get sface"
    ]


def _uses_available_face_model(file: ParamsFile) -> bool:
    """Return whether one of the file's methods uses a face model that is set up."""
    for spec in list_used_inputs(file):
        with suppress(InputError):
            if isinstance(spec, FaceModelInput) and spec.model_files(file.folder):
                return True
    return False


def starter_params_text(name: str, keys: dict[str, str], listing: Listing) -> str:
    """Return the text of a params file for one dataset, with protocols that suit its photos.

    `name` and `keys` are the dataset's entry. The inputs and methods are copied from a starter file.
    """

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    starter = STARTER if listing.has_pictures else STARTER_FOR_VECTORS
    methods = starter.read_text(encoding="utf-8").partition("\ninputs:")[2]
    dataset = "".join(f"    {key}: {quoted(value)}\n" for key, value in keys.items())
    return (
        "# Written by `fewface evaluate`. Edit it, and run it again with `fewface run`.\n\n"
        f"datasets:\n  {quoted(name)}:\n{dataset}\n"
        f"protocols:\n{_protocols_yaml(listing)}\n"
        "report:\n  rank_by: deployed_tpir  # with strangers, rank by a deployed gallery's TPIR\n\n"
        f"inputs:{methods}"
    )


def _protocols_yaml(listing: Listing) -> str:
    """Return the entries of `protocols`: the dataset's own roles if it has any, and else random galleries."""
    repeats = max(1, min(MAX_REPEATS, PROBE_BUDGET // len(listing.records)))
    stranger_repeats = min(repeats, MAX_REPEATS_WITH_STRANGERS)
    if any(record.role for record in listing.records):
        text = "  as-listed:\n    gallery: roles  # the dataset's own gallery and probes\n    timed: true\n"
        enrolled = {record.person for record in listing.records if record.role == "gallery"}
        if any(record.person not in enrolled for record in listing.records):
            return text  # The dataset has strangers of its own.
        return text + _open_set_protocol_yaml(listing, stranger_repeats, gallery="roles")
    distinct_photos = {(record.person, record.sha256) for record in listing.records}
    photo_counts = Counter(person for person, _ in distinct_photos)
    if max(photo_counts.values()) < 2:
        raise InputError(
            "To compare methods, some people need a second photo to be tested on, and everyone has one. "
            "`fewface enroll` works with one photo per person."
        )
    largest_size = min(int(statistics.median_low(photo_counts.values())) - 1, MAX_GALLERY_SIZE)
    sizes = [1, largest_size] if largest_size > 1 else [1]
    return (
        "  known-people:  # no probe is rejected, as with `fewface identify --closed-set`\n"
        f"    gallery: random\n    gallery_size: {sizes}  # photos per person; the others are probes\n"
        f"    repeats: {repeats}\n    timed: true\n"
    ) + _open_set_protocol_yaml(listing, stranger_repeats, gallery="random", gallery_size=sizes)


def _open_set_protocol_yaml(listing: Listing, repeats: int, **keys: Any) -> str:
    """Return a protocol that uses some people as strangers, with `keys` as its other settings.

    If there are too few people to measure the default false-positive rate, return a comment that says so.
    """
    records = listing.records
    person_ids = number_people(records)[1]
    picture_ids = np.unique([record.sha256 for record in records], return_inverse=True)[1]
    protocol_class = ListedProtocol if keys["gallery"] == "roles" else DrawnProtocol
    for share in STRANGER_SHARES:
        protocol = protocol_class(**keys, strangers=share, repeats=repeats)
        with suppress(InputError):  # Too few people, or no probes, are left.
            roles = protocol.split(records, picture_ids, max(protocol.gallery_sizes))
            probes = Probes.of(roles, person_ids, np.ones(len(person_ids), bool), seed=0)
            if has_enough_strangers(probes, DEFAULT_FPIR):
                return (
                    "  with-strangers:  # strangers are to be rejected, as with `fewface identify`\n"
                    + "".join(f"    {key}: {value}\n" for key, value in keys.items())
                    + f"    strangers: {share}  # the share of people who are left out of the gallery\n"
                    + f"    repeats: {repeats}\n"
                )
    return f"  # Too few people for a test with strangers, at a false-positive rate of {DEFAULT_FPIR:.0%}.\n"
