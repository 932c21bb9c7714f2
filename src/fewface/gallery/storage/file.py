"""The gallery file: a zip archive of NumPy arrays and one JSON header, without pickles."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from fewface.errors import InputError
from fewface.features.base import INPUTS
from fewface.files.private import atomic_write_private, delete_leftovers
from fewface.gallery.contents import GalleryContents
from fewface.gallery.storage.fitted_scorer import scorer_from_arrays, scorer_to_arrays
from fewface.gallery.storage.migrations import VERSION, migrated
from fewface.gallery.storage.paths import restore_folder, store_folder
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.normalization import ScoreNormalizer
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Calibration, Recognizer

FORMAT = "fewface-gallery"
# The errors that reading a damaged file can raise.
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError)


def write_gallery(gallery: GalleryContents, path: Path) -> None:
    """Replace the file in one step. Only its owner may read it, and Git is told to ignore it."""
    recognizer, preprocessor, path = gallery.recognizer, gallery.preprocessor, path.resolve()
    method = {"recipe": recognizer.recipe.model_dump(), "input": recognizer.input.settings()}
    preprocessing = {
        key: getattr(preprocessor, key) for key in ("crop", "detector", "weights", "crop_inferred")
    }
    header: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "method": {key: getattr(recognizer, key) for key in ("name", "seed", "weights")}
        | store_folder(method, recognizer.folder, path),
        "framing": store_folder(preprocessing, preprocessor.folder, path),
        "labels": gallery.names,
        "rate": gallery.rate,
        "partial_weights": gallery.partial_weights,
        "calibration": None,
    }
    arrays = {"samples": gallery.samples}
    if gallery.fingerprint is not None:
        arrays["witness"] = gallery.fingerprint
    if gallery.calibration:
        header["calibration"] = gallery.calibration._replace(normalizer=None)._asdict()
        if normalizer := gallery.calibration.normalizer:
            header["calibration"]["normalizer"] = [normalizer.impostor_level, normalizer.usual_degradation]
            arrays["normalization/offsets"] = normalizer.offsets
            arrays |= {f"normalization/cohort{i}": cohort for i, cohort in enumerate(normalizer.cohorts)}
    if gallery.scorer:
        arrays |= scorer_to_arrays(gallery.scorer, gallery.labels)
    with atomic_write_private(path) as temporary, temporary.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def delete_gallery(path: Path) -> None:
    """Delete a gallery file, and any temporary files that killed writes left beside it."""
    delete_leftovers(path.resolve())
    path.resolve().unlink(missing_ok=True)


def read_gallery(path: Path) -> GalleryContents:
    """Read a gallery of any format version, and run nothing that it names."""
    if not path.is_file():
        raise InputError(f"There is no gallery {path}. `fewface enroll PHOTOS --gallery {path}` makes one.")
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as arrays:
            return _read(arrays, path)
    except InputError:
        raise
    except _DAMAGE_ERRORS:
        raise InputError(
            f"{path} is not a fewface gallery, or it is damaged. It was left as it is."
        ) from None


def _read(arrays: Mapping[str, np.ndarray], path: Path) -> GalleryContents:
    header, samples = json.loads(arrays["header"].tobytes()), arrays["samples"]
    if header["format"] != FORMAT:
        raise ValueError("The header is that of another format.")
    if header["version"] > VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, and this fewface reads up to {VERSION}. "
            "Upgrade fewface."
        )
    header = migrated(header, samples)
    names = TypeAdapter(list[str]).validate_python(header["labels"])
    if not 0 < len(names) == len(samples) or not 0 < header["rate"] < 1:
        raise ValueError("The header does not fit the samples.")
    method, preprocessing = (restore_folder(header[part], path.resolve()) for part in ("method", "framing"))
    method.update(recipe=Recipe(**method["recipe"]), input=INPUTS.build(method["input"]))
    gallery = GalleryContents(
        Recognizer(**method),
        TypeAdapter(Preprocessor).validate_python(preprocessing),
        names,
        samples,
        header["rate"],
        fingerprint=arrays.get("witness"),
        partial_weights=header["partial_weights"],
    )
    if calibration := _read_calibration(header["calibration"], arrays, gallery):
        return replace(gallery, calibration=calibration, scorer=scorer_from_arrays(arrays, gallery.labels))
    return gallery


def _read_calibration(
    fields: dict[str, Any] | None, arrays: Mapping[str, np.ndarray], gallery: GalleryContents
) -> Calibration | None:
    """Return the stored calibration, or None if it is absent or damaged, since it can be computed again."""
    try:
        if not fields:
            return None
        if not fields["normalizer"]:
            return Calibration(**fields)
        level, usual_degradation = fields["normalizer"]
        offsets = arrays["normalization/offsets"]
        cohorts = [arrays[f"normalization/cohort{i}"] for i in range(len(gallery.recognizer.input.parts))]
        normalizer = ScoreNormalizer(level, offsets.reshape(len(gallery.people)), cohorts, usual_degradation)
        return Calibration(**fields)._replace(normalizer=normalizer)
    except _DAMAGE_ERRORS:
        return None
