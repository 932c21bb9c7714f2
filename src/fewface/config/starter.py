"""A first params file for a user's own photos."""

import itertools
import json
import re
import statistics
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewface.config.grid_points import inputs_of
from fewface.config.params import ParamsFile
from fewface.config.sources import require_outside, source_of
from fewface.datasets.catalog import list_dataset
from fewface.datasets.listing.records import Listing
from fewface.detectors.catalog import load_detector
from fewface.errors import InputError
from fewface.evaluation.identification.open_set import DEFAULT_RATE, supports
from fewface.evaluation.identification.probes import Probes
from fewface.evaluation.protocols.drawn import Drawn
from fewface.evaluation.protocols.listed import Listed
from fewface.evaluation.splits.roles import number_people
from fewface.features.base import Input
from fewface.features.network import Network
from fewface.files.atomic import write_if_changed

STARTER = Path(__file__).with_name("starter.yaml")
FOR_VECTORS = STARTER.with_name("starter-vectors.yaml")
PROBE_BUDGET = 5_000  # fewer repeats for larger sets
STRANGER_SHARES = (0.4, 0.5, 0.6)


def params_for(photos: str, cache: Path, **options: str | None) -> tuple[Path, bool]:
    """The params file for these photos in the current folder, and whether it has just been written.

    `options` are keys of the dataset. A file that exists serves if it agrees with those that are given.
    """
    source = source_of(photos)
    require_outside(Path(source))
    keys = {"source": source} | {key: value for key, value in options.items() if value}
    name = re.sub(r"\W+", "-", Path(source).resolve().stem).strip("-")[:60] or "photos"
    for number in itertools.count(1):
        path = Path(f"evaluate-{name}{f'-{number}' * (number > 1)}.yaml")
        if not path.exists():
            if "detector" in keys:
                load_detector(keys["detector"], Path.cwd())
            listing = list_dataset(source, Path(), cache, pattern=keys.get("pattern"))
            write_if_changed(path, starter_text(name, keys, listing))
            return path, True
        if any(
            keys.items() <= dict(dataset).items() for dataset in ParamsFile(path).params.datasets.values()
        ):
            return path, False
    raise AssertionError


def starter_methods(params: Path | None = None) -> ParamsFile:
    """A user's params file or, without one, the methods that `fewface evaluate` compares."""
    if params is not None:
        return ParamsFile(params)
    file = ParamsFile(STARTER)
    file.folder = Path.cwd()
    return file


def model_advice(file: ParamsFile) -> list[str]:
    """A line on what a face model would gain, unless the file uses one that is set up."""
    if any(map(partial(_is_set_up, file), inputs_of(file))):
        return []
    starter = starter_methods()
    if any(map(partial(_is_set_up, starter), inputs_of(starter))):
        return [f"A face model is set up, but {file.path} has no method that uses it."]
    return [
        "A face model names about twice as many people rightly in everyday photos. "
        "Get one with: fewface models get sface"
    ]


def _is_set_up(file: ParamsFile, spec: Input) -> bool:
    with suppress(InputError):
        return isinstance(spec, Network) and bool(spec.model_files(file.folder))
    return False


def repeats_for(n_photos: int) -> int:
    return max(1, min(5, PROBE_BUDGET // n_photos))


def starter_text(name: str, keys: dict[str, str], listing: Listing) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    starter = STARTER if listing.has_pictures else FOR_VECTORS
    methods = starter.read_text(encoding="utf-8").partition("\ninputs:")[2]
    dataset = "".join(f"    {key}: {quoted(value)}\n" for key, value in keys.items())
    return (
        "# Written by `fewface evaluate`. Edit it, and run it again with `fewface run`.\n\n"
        f"datasets:\n  {quoted(name)}:\n{dataset}\n"
        f"protocols:\n{_protocols(listing)}\n"
        "report:\n  rank_by: deployed_tpir  # with strangers: what a gallery identifies correctly\n\n"
        f"inputs:{methods}"
    )


def _protocols(listing: Listing) -> str:
    repeats = repeats_for(len(listing.records))
    if any(record.role for record in listing.records):
        text = "  as-listed:\n    gallery: roles  # as the folders or the file say\n    timed: true\n"
        enrolled = {record.person for record in listing.records if record.role == "gallery"}
        if any(record.person not in enrolled for record in listing.records):
            return text
        return text + _with_strangers(listing, min(repeats, 3), gallery="roles")
    counts = Counter(person for person, _ in {(record.person, record.sha256) for record in listing.records})
    if max(counts.values()) < 2:
        raise InputError(
            "To compare methods, some people need a second photo to be tested on, and everyone has one. "
            "`fewface enroll` works with one photo a person."
        )
    few = min(int(statistics.median_low(counts.values())) - 1, 3)
    sizes = [1, few] if few > 1 else [1]
    return (
        "  known-people:  # every probe gets a name, as with `fewface identify --closed-set`\n"
        f"    gallery: random\n    gallery_size: {sizes}  # photos a person; the others are probes\n"
        f"    repeats: {repeats}\n    timed: true\n"
    ) + _with_strangers(listing, min(repeats, 3), gallery="random", gallery_size=sizes)


def _with_strangers(listing: Listing, repeats: int, **keys: Any) -> str:
    """A protocol that leaves some people out, if they are enough for the default false-positive rate."""
    records, person = listing.records, number_people(listing.records)[1]
    picture = np.unique([record.sha256 for record in records], return_inverse=True)[1]
    kind = Listed if keys["gallery"] == "roles" else Drawn
    for share in STRANGER_SHARES:
        protocol = kind(**keys, strangers=share, repeats=repeats)
        with suppress(InputError):  # too few people, or no probe, are left
            roles = protocol.split(records, picture, max(protocol.sizes))
            if supports(Probes.of(roles, person, np.ones(len(person), bool), seed=0), DEFAULT_RATE):
                return (
                    "  with-strangers:  # strangers are turned away, as with `fewface identify`\n"
                    + "".join(f"    {key}: {value}\n" for key, value in keys.items())
                    + f"    strangers: {share}  # the share of people who are left out of the gallery\n"
                    + f"    repeats: {repeats}\n"
                )
    return f"  # Too few people for a test with strangers, at a false-positive rate of {DEFAULT_RATE:.0%}.\n"
