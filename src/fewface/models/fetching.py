"""Bringing a model's files into the cache."""

import bz2
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fewface.errors import InputError
from fewface.files.atomic import replacing, sha256_of
from fewface.files.download import download
from fewface.models.catalog import HUB, FaceModel, File
from fewface.models.locations import cache_of


def fetch(model: FaceModel, source: Path | None = None) -> Iterator[str]:
    """Get each file that is missing or damaged, from its maker or the folder `source`. Yields each step."""
    for file in model.files:
        target = cache_of(model) / file.name
        if target.is_file() and sha256_of(target) == file.sha256:
            yield f"{file.name} is here already."
        elif source:
            copies = [source / name for name in (file.name, f"{file.name}.bz2") if (source / name).is_file()]
            if not copies:
                raise InputError(f"{source} has no {file.name}. It is published at {file.url}")
            yield f"Copying {copies[0]}"
            _install(copies[0], file, target, str(copies[0]))
        else:
            url = file.url.replace(HUB, (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/"))
            yield f"Downloading {url}"
            with tempfile.TemporaryDirectory() as scratch:
                arrived = Path(scratch, url.rpartition("/")[2])
                try:
                    download(url, None, arrived)
                except InputError as error:
                    raise InputError(f"{error}\n{_by_hand(model)}") from error
                _install(arrived, file, target, f"What arrived from {url}")


def _by_hand(model: FaceModel) -> str:
    lines = [f"Put these into a folder, and run `fewface models get {model.name} --from FOLDER`:"]
    return "\n  ".join(lines + [file.url for file in model.files])


def _install(copy: Path, file: File, target: Path, what: str) -> None:
    wrong = InputError(f"{what} is not {file.name} as its maker published it: the checksum differs.")
    with (bz2.open if copy.suffix == ".bz2" else open)(copy, "rb") as stream:
        try:
            content = stream.read(file.size + 1)
        except (OSError, EOFError) as error:
            raise wrong from error
    with replacing(target) as temporary:
        temporary.write_bytes(content)
        if sha256_of(temporary) != file.sha256:
            raise wrong
