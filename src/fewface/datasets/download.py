"""Downloading a dataset's archive."""

from pathlib import Path

from fewface.datasets.readers.archives import read_archive
from fewface.errors import InputError
from fewface.files.atomic import replacing
from fewface.files.download import download, failed


def fetch(url: str, sha256: str | None, path: Path) -> None:
    """`path` appears only if the archive is whole and as expected."""
    with replacing(path) as temporary:
        download(url, sha256, temporary)
        try:
            for _ in read_archive(temporary, lambda name: True):
                pass
        except InputError as error:
            raise failed(url, "what arrived is a web page or a damaged archive") from error
