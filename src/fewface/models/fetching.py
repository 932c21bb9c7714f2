"""Downloading or copying a face model's files into the cache, and verifying their checksums."""

import bz2
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fewface.errors import InputError
from fewface.files.atomic import atomic_write, sha256_of
from fewface.files.download import download
from fewface.models.catalog import HUGGING_FACE_URL, FaceModel, ModelFile
from fewface.models.locations import model_cache_folder


def fetch_model_files(model: FaceModel, source: Path | None = None) -> Iterator[str]:
    """Put each missing or damaged file of a model into the cache, and yield a progress message for each.

    The files are copied from the folder `source` if it is given, and are otherwise downloaded. An optional
    file that cannot be had is left out.
    """
    for file in model.files:
        target = model_cache_folder(model) / file.name
        try:
            yield from _fetch_file(model, file, target, source)
        except InputError as error:
            if not file.optional:
                raise
            target.unlink(missing_ok=True)  # It is not the published file.
            yield str(error).splitlines()[0]
            yield f"{model.name} works without that file, but finds fewer faces."


def _fetch_file(model: FaceModel, file: ModelFile, target: Path, source: Path | None) -> Iterator[str]:
    if target.is_file() and sha256_of(target) == file.sha256:
        yield f"{file.name} is already in the cache."
    elif source:
        copy = _find_copy(file, source)
        yield f"Copying {copy}"
        _install(copy, file, target, origin=str(copy))
    else:
        endpoint = (os.environ.get("HF_ENDPOINT") or HUGGING_FACE_URL).rstrip("/")
        url = file.url.replace(HUGGING_FACE_URL, endpoint)
        yield f"Downloading {url}"
        with tempfile.TemporaryDirectory() as scratch:
            downloaded = Path(scratch, url.rpartition("/")[2])
            try:
                download(url, None, downloaded)
            except InputError as error:
                raise InputError(f"{error}\n{_manual_download_advice(model)}") from error
            _install(downloaded, file, target, origin=f"The download from {url}")


def _find_copy(file: ModelFile, folder: Path) -> Path:
    """Return the plain or compressed copy of a file in a folder. Raise `InputError` if there is neither."""
    for name in (file.name, f"{file.name}.bz2"):
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder} has no {file.name}. It is published at {file.url}")


def _manual_download_advice(model: FaceModel) -> str:
    advice = f"Put these files into a folder, and run `fewface models get {model.name} --from FOLDER`:"
    return "\n  ".join([advice, *(file.url for file in model.files)])


def _install(copy: Path, file: ModelFile, target: Path, origin: str) -> None:
    """Write `copy` to `target`, decompressed if necessary. Raise `InputError` if its checksum is wrong.

    `origin` is what the error calls the copy.
    """
    mismatch = InputError(f"{origin} is not the published {file.name}: the checksum differs.")
    opener = bz2.open if copy.suffix == ".bz2" else open
    with opener(copy, "rb") as stream:
        try:
            content = stream.read(file.size + 1)  # One byte too many is enough to fail the checksum.
        except (OSError, EOFError) as error:
            raise mismatch from error
    with atomic_write(target) as temporary:
        temporary.write_bytes(content)
        if sha256_of(temporary) != file.sha256:
            raise mismatch
