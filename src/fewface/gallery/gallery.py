"""The gallery file: a zip of NumPy arrays and one JSON header, with no pickle."""

import glob
import json
import os
import subprocess
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.config.schema import Recipe
from fewface.errors import InputError
from fewface.features.base import INPUTS
from fewface.files import replacing
from fewface.gallery.identifier import Identifier

FORMAT = "fewface-gallery"
VERSION = 1


@dataclass(frozen=True)
class Gallery:
    """`labels` has a person for each of `samples`. The rest comes from calibration."""

    identifier: Identifier
    labels: list[str]
    samples: NDArray[Any]
    rate: float | None  # the false-positive rate that the user asked for, if any
    stranger_scores: NDArray[np.float64]
    check_score: float  # of a fixed probe, by which a change in the method's code shows

    @property
    def people(self) -> list[str]:
        return sorted(set(self.labels))


def save(gallery: Gallery, path: Path) -> None:
    """Replace the file in one step. Only its owner may read it, and Git is told to ignore it."""
    own = gallery.identifier
    method = {key: getattr(own, key) for key in ("name", "seed", "weights")} | {
        "recipe": own.recipe.model_dump(),
        "input": own.input.settings(),
        "folder": str(own.folder),
    }
    header = {"format": FORMAT, "version": VERSION, "method": method}
    header |= {"labels": gallery.labels, "rate": gallery.rate, "check_score": gallery.check_score}
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    _delete_leftovers(path)
    _keep_from_git(path)
    with replacing(path) as temporary:
        temporary.touch(mode=0o600)
        with temporary.open("wb") as file:
            np.savez_compressed(
                file,
                allow_pickle=False,
                header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                samples=gallery.samples,
                stranger_scores=gallery.stranger_scores,
            )
            file.flush()
            os.fsync(file.fileno())


def delete(path: Path) -> None:
    _delete_leftovers(path.resolve())
    path.resolve().unlink()


def _delete_leftovers(path: Path) -> None:
    """What a killed run had written may hold people who have since been removed."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.????????.tmp"):
        leftover.unlink()


def load(path: Path, trust_code: bool = False) -> Gallery:
    """Read a gallery. One that names code outside fewface opens only with `trust_code`."""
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
            method = header["method"]
            spec = INPUTS.build(method["input"])
            identifier = Identifier(
                **method
                | {"recipe": Recipe(**method["recipe"]), "input": spec, "folder": Path(method["folder"])}
            )
            foreign = identifier.foreign_code
            arrays = {name: stored[name] for name in ("samples", "stranger_scores")}
            gallery = Gallery(
                identifier, **arrays, **{k: header[k] for k in ("labels", "rate", "check_score")}
            )
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError):
        raise InputError(
            f"{path} is not a fewface gallery, or it is damaged. It was left as it is."
        ) from None
    if foreign and not trust_code:
        raise InputError(
            f"{path} runs code from outside fewface: {', '.join(map(repr, foreign))}. "
            "If you trust whoever made the gallery, add --trust-code."
        )
    return gallery


def _keep_from_git(path: Path) -> None:
    """Use the repository's private exclude list, which changes no file of the user's."""

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["git", *arguments], cwd=path.parent, capture_output=True, text=True, check=False
        )

    with suppress(FileNotFoundError):  # no Git
        for name in (path.name, f".{path.name}.00000000.tmp"):
            if git("check-ignore", "--quiet", "--no-index", "--", f"./{name}").returncode == 1:
                prefix, exclude = git(
                    "rev-parse", "--show-prefix", "--git-path", "info/exclude"
                ).stdout.splitlines()
                pattern = glob.escape(prefix + name).replace(".00000000.", ".*.")
                (path.parent / exclude).parent.mkdir(exist_ok=True)
                with (path.parent / exclude).open("a", encoding="utf-8") as file:
                    file.write(f"\n/{pattern}\n")
