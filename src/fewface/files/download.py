"""Downloading a file."""

import sys
from pathlib import Path

from fewface.errors import InputError

RETRIES = 2  # The number of further attempts after a download fails.
_TIMEOUT_SECONDS = 30


def download(url: str, sha256: str | None, path: Path) -> None:
    """Download a file, with retries and with a progress bar in a terminal.

    `path` appears only if the download is complete and matches `sha256`, if that is given.
    """
    import pooch

    store = pooch.create(
        path.parent, base_url="", registry={path.name: sha256}, urls={path.name: url}, retry_if_failed=RETRIES
    )
    pooch.get_logger().setLevel("WARNING")
    try:
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT_SECONDS)
        store.fetch(path.name, downloader=downloader)
    except OSError as error:
        raise download_error(url, str(error)) from error
    except ValueError as error:
        raise download_error(url, "what arrived does not have the right checksum") from error


def download_error(url: str, why: str) -> InputError:
    """Return the error for a failed download. `why` is a clause without a full stop."""
    return InputError(f"The download from {url} failed: {why}.")
