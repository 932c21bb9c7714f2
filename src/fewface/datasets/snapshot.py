"""Packing a built-in set's usable files into one zip, for DVC to version."""

import zipfile
from pathlib import Path

from fewface.datasets.content import read_record_images
from fewface.datasets.listing.records import Listing
from fewface.datasets.readers.pair_file import BENCHMARK_PAIRS_FILE
from fewface.files.atomic import atomic_write


def write_snapshot(listing: Listing, path: Path) -> None:
    """Write a zip whose bytes depend only on the listing, and which gives the same records when listed.

    It is not compressed, because versions of zlib compress differently.
    """
    contents = dict(read_record_images(listing, listing.records))
    files = {record.name: contents[record] for record in listing.records}
    if listing.pairs:
        files[BENCHMARK_PAIRS_FILE] = listing.pairs.encode()
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # This means Unix. The default depends on the platform.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)
