"""A built-in set's usable files as one zip, for DVC to version."""

import zipfile
from pathlib import Path

from fewface.datasets.content import read_records
from fewface.datasets.listing.records import Listing
from fewface.datasets.readers.pair_file import OWN
from fewface.files.atomic import replacing


def write_snapshot(listing: Listing, path: Path) -> None:
    """Write a zip whose bytes depend on the records alone, and which lists to the same records.

    It is not compressed, as versions of zlib compress differently.
    """
    contents = dict(read_records(listing, listing.records))
    files = {record.name: contents[record] for record in listing.records}
    files |= {OWN: listing.pairs.encode()} if listing.pairs else {}
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, on every system
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)
