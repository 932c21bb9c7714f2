"""The gallery file: a zip of NumPy arrays and one JSON header, with no pickle."""

import hashlib
import json
import os
import tempfile
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import BaseFileLock, FileLock
from pydantic import TypeAdapter

from fewface.config.schema import Recipe
from fewface.detectors.framing import looks_aligned
from fewface.errors import InputError
from fewface.evaluation.open_set import DEFAULT_RATE
from fewface.features.base import INPUTS
from fewface.gallery import prepared
from fewface.gallery.enrolled import Calibration, Enrolled
from fewface.gallery.folders import with_folder, with_folders
from fewface.gallery.framing import Framing
from fewface.gallery.identifier import Identifier
from fewface.private import delete_leftovers, replacing_privately

FORMAT = "fewface-gallery"
VERSION = 2
_ENDING = 2**16  # bytes


def locked(path: Path) -> BaseFileLock:
    """Two edits at once would lose one of them, so the second waits. The lock lies with temporary files."""
    whose = os.path.expanduser("~") + os.path.normcase(path.resolve())  # noqa: PTH111 (there may be no home)
    name = hashlib.sha256(os.fsencode(whose)).hexdigest()[:32]
    return FileLock(Path(tempfile.gettempdir(), f"fewface-{name}.lock"), is_singleton=True)


class Seen(NamedTuple):
    """A file as it was when it was last read or written."""

    path: Path
    ending: bytes | None  # where a zip has the checksum of each of its members

    @classmethod
    def at(cls, path: Path) -> "Seen":
        if not path.is_file():
            return cls(path.resolve(), None)
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _ENDING))
            return cls(path.resolve(), file.read())


def require_replaceable(path: Path, seen: Seen | None) -> bool:
    """Whether the file is the one `seen`. Any other that exists must be a gallery."""
    if seen and seen.path == path.resolve():
        if Seen.at(path) != seen:
            raise InputError(f"{path} has changed since it was opened, and was left as it is. Open it again.")
        return True
    if path.exists():
        read(path)
    return False


def save(gallery: Enrolled, path: Path) -> Seen:
    """Replace the file in one step. Only its owner may read it, and Git is told to ignore it."""
    own, framing, calibration, path = gallery.identifier, gallery.framing, gallery.calibration, path.resolve()
    method = {"recipe": own.recipe.model_dump(), "input": own.input.settings()}
    finding = {"crop": framing.crop, "detector": framing.detector, "weights": framing.weights}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "method": {key: getattr(own, key) for key in ("name", "seed", "weights")}
        | with_folders(method, own.folder, path),
        "framing": with_folders(finding, framing.folder, path),
        "calibration": calibration
        and {key: value for key, value in calibration._asdict().items() if key != "scorer"},
    } | {key: getattr(gallery, key) for key in ("labels", "rate", "partial_weights")}
    arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), "samples": gallery.samples}
    if gallery.witness is not None:
        arrays["witness"] = gallery.witness
    if calibration and calibration.scorer:
        arrays |= prepared.to_arrays(calibration.scorer, gallery.numbers)
    with replacing_privately(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
    return Seen.at(path)


def delete(path: Path) -> None:
    delete_leftovers(path.resolve())
    path.resolve().unlink()


def read(path: Path) -> Enrolled:
    """Read a gallery, and run nothing that it names."""
    if not path.is_file():
        raise InputError(f"There is no gallery {path}. `fewface enroll PHOTOS --gallery {path}` makes one.")
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as stored:
            header = json.loads(stored["header"].tobytes())
            if header["format"] == FORMAT and header["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, and this fewface reads up to {VERSION}. "
                    "Upgrade fewface."
                )
            samples, witness = stored["samples"], stored.get("witness")
            header = _from_version_1(header, samples) if header["version"] == 1 else header
            header |= {part: with_folder(header[part], path.resolve()) for part in ("method", "framing")}
            gallery = _gallery(header, samples, witness)
            if gallery.calibration is None:
                return gallery
            scorer = prepared.from_arrays(stored, gallery.numbers)
        return replace(gallery, calibration=gallery.calibration._replace(scorer=scorer))
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError):
        raise InputError(
            f"{path} is not a fewface gallery, or it is damaged. It was left as it is."
        ) from None


def _gallery(header: dict[str, Any], samples: np.ndarray, witness: np.ndarray | None) -> Enrolled:
    method, labels = header["method"], TypeAdapter(list[str]).validate_python(header["labels"])
    if header["format"] != FORMAT or not 0 < len(labels) == len(samples) or not 0 < header["rate"] < 1:
        raise ValueError
    built = {"recipe": Recipe(**method["recipe"]), "input": INPUTS.build(method["input"])}
    return Enrolled(
        Identifier(**method | built),
        TypeAdapter(Framing).validate_python(header["framing"]),
        labels,
        samples,
        header["rate"],
        header["calibration"] and Calibration(**header["calibration"]),
        witness,
        header["partial_weights"],
    )


def _from_version_1(header: dict[str, Any], samples: np.ndarray) -> dict[str, Any]:
    """It framed each photo on its own, loosened its threshold, and hashed no external weights.

    Crops show how they were framed, and embeddings do not.
    """
    crop = "auto" if samples.ndim == 2 else "detect" if looks_aligned(samples) else "none"
    method = dict(header["method"])
    method["folders"] = [method.pop("folder")]
    return header | {
        "method": method,
        "framing": {"crop": crop, "folders": []},
        "rate": header["rate"] or DEFAULT_RATE,
        "calibration": None,
        "partial_weights": bool(header["method"]["weights"]),
    }
