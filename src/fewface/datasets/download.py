"""Downloading a dataset's archive."""

import sys
from pathlib import Path

from fewface.datasets.storage import read_archive
from fewface.errors import InputError
from fewface.files import replacing

RETRIES = 2
_TIMEOUT_SECONDS = 30


def fetch(url: str, sha256: str | None, path: Path) -> None:
    """Download an archive with progress and retries. `path` appears only if it is whole and as expected."""
    import pooch

    with replacing(path) as temporary:
        store = pooch.create(
            temporary.parent,
            base_url="",
            registry={temporary.name: sha256},
            urls={temporary.name: url},
            retry_if_failed=RETRIES,
        )
        pooch.get_logger().setLevel("WARNING")
        failed = f"The download from {url} failed:"
        try:
            downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT_SECONDS)
            store.fetch(temporary.name, downloader=downloader)
        except OSError as error:
            raise InputError(f"{failed} {error}.") from error
        except ValueError as error:
            raise InputError(f"{failed} what arrived does not have the archive's checksum.") from error
        try:
            for _ in read_archive(temporary, lambda name: True):
                pass
        except InputError as error:
            raise InputError(f"{failed} what arrived is a web page or a damaged archive.") from error
