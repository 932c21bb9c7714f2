"""How a benchmark set describes itself, and how a copy of one is listed."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

from fewface.datasets.listing.records import Record
from fewface.datasets.readers.archives import hash_archive, hash_files, read_archive, walk


@dataclass(frozen=True)
class Benchmark:
    """A public face set.

    Attributes
    ----------
    pattern : a regular expression for the end of a usable file's path, in any letter case. What it matches
        is the record's name, and its group ``person`` the label.
    stems : what a copy may be called besides `name`, without an archive's suffix.
    loose : a file that marks a copy whose archive was unpacked without a folder of its own.
    obtain : how to get a copy by hand.
    url, url_sha256 : the owner's download, and its checksum where one is known.
    digest : the content digest of the copy that the project's figures were measured on.
    tags : the probe subsets of a file, from its match of `pattern`.
    choose : the names to keep, given all of them in natural order.
    repair : a file's true content, or None to leave it out.
    rank : where the set stands in lists, before those of a higher rank; then by name.
    cropped : whether the images are prepared crops, which are taken whole unless the params say otherwise.
    pairs : the address and SHA-256 of its list of pairs in LFW's format. Only the photos in it are kept.
    installed : the folder of a copy that comes with the installation.
    """

    name: str
    title: str
    credit: str
    terms: str
    obtain: str
    pattern: str
    stems: tuple[str, ...] = ()
    loose: str | None = None
    url: str | None = None
    url_sha256: str | None = None
    digest: str | None = None
    tags: Callable[[re.Match[str]], tuple[str, ...]] = lambda match: ()
    choose: Callable[[list[str]], list[str]] = list
    repair: Callable[[bytes], bytes | None] | None = None
    rank: int = 100
    cropped: bool = True
    pairs: tuple[str, str] | None = None
    installed: Callable[[], Path | None] = lambda: None

    def match(self, path: str) -> re.Match[str] | None:
        return re.search(f"(?<![^/])(?:{self.pattern})$", path, re.IGNORECASE)

    def _paths(self, paths: Iterable[str]) -> dict[str, str]:
        """Each usable file's path by its record's name. Of two copies, the shallower one counts."""
        deepest_first = sorted(paths, key=lambda path: (path.count("/"), path), reverse=True)
        return {match[0]: path for path in deepest_first if (match := self.match(path))}

    def read(self, location: Path, names: Iterable[str] | None = None) -> Iterator[tuple[str, bytes]]:
        """Give the name and true content of those of the named files (or all) that a copy holds."""
        wanted = None if names is None else set(names)

        def name_of(path: str) -> str:
            match = self.match(path)
            return match[0] if match and (wanted is None or match[0] in wanted) else ""

        files: Iterator[tuple[str, bytes]]
        if location.is_dir():
            paths = self._paths(walk(location)).values()
            files = ((path, (location / path).read_bytes()) for path in paths if name_of(path))
        else:
            files = read_archive(location, lambda path: bool(name_of(path)))
        for path, content in files:
            if (whole := self.repair(content) if self.repair else content) is not None:
                yield name_of(path), whole

    def _hashes(self, location: Path, cache: Path) -> dict[str, str]:
        if self.repair:
            return {name: hashlib.sha256(content).hexdigest() for name, content in self.read(location)}
        if location.is_dir():
            paths = self._paths(walk(location))
            hashes = hash_files(location, paths.values(), location, cache)
        else:
            hashes = hash_archive(location, cache)
            paths = self._paths(hashes)
        return {name: hashes[path] for name, path in paths.items()}

    def records(self, location: Path, cache: Path) -> tuple[Record, ...]:
        """List a copy, packed or unpacked."""
        hashes = self._hashes(location, cache)
        matches = map(self.match, self.choose(natsorted(sorted(hashes))))
        return tuple(Record(m[0], m["person"], hashes[m[0]], self.tags(m)) for m in matches if m)
