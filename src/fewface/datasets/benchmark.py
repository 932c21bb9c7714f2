"""The description of a built-in dataset, and the listing and reading of a copy of it."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

from fewface.datasets.listing.records import Record
from fewface.datasets.readers.archives import hash_archive, hash_files, read_archive, walk_files


@dataclass(frozen=True)
class Benchmark:
    """A public face set.

    Attributes
    ----------
    name : what a params file calls the set.
    title, credit, terms : a one-line description, whom to cite, and the terms of use.
    obtain : a sentence on how to get a copy by hand.
    pattern : a regular expression for the end of a usable file's path, in any letter case. The text that it
        matches is the record's name, and its group ``person`` is the label.
    stems : other names that a copy may have in ``FEWFACE_DATA``, without an archive's suffix.
    loose : a file whose presence in ``FEWFACE_DATA`` shows that the set was unpacked straight into it.
    url, url_sha256 : the address of the owner's archive, and its checksum where one is known.
    digest : the content digest of the copy that the project's figures were measured on.
    tags : a function from a file's match of `pattern` to the probe subsets that the file is in.
    choose : a function from all record names, in natural order, to the names to keep.
    repair : a function from a file's content to its corrected content, or to None to leave it out.
    rank : the set's position in lists, lowest first. Equal ranks are sorted by name.
    cropped : whether the images are already face crops, and so are used uncropped by default.
    pairs : the address and SHA-256 of its list of pairs in LFW's format. Only the photos in it are kept.
    installed : a function that returns the folder of a copy that comes with the installation, or None.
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
        """Match `pattern` against the end of a path, starting at the beginning of a folder or file name."""
        return re.search(f"(?<![^/])(?:{self.pattern})$", path, re.IGNORECASE)

    def _paths_by_name(self, paths: Iterable[str]) -> dict[str, str]:
        """Return each usable file's path by its record name. Of two with one name, the shallower is used."""
        deepest_first = sorted(paths, key=lambda path: (path.count("/"), path), reverse=True)
        return {match[0]: path for path in deepest_first if (match := self.match(path))}

    def read(self, location: Path, names: Iterable[str] | None = None) -> Iterator[tuple[str, bytes]]:
        """Yield the name and repaired content of each of the named files, or all, that a copy holds."""
        wanted = None if names is None else set(names)

        def wanted_name(path: str) -> str:
            """Return the record name of a wanted file, and "" for any other."""
            match = self.match(path)
            return match[0] if match and (wanted is None or match[0] in wanted) else ""

        files: Iterator[tuple[str, bytes]]
        if location.is_dir():
            paths = self._paths_by_name(walk_files(location)).values()
            files = ((path, (location / path).read_bytes()) for path in paths if wanted_name(path))
        else:
            files = read_archive(location, lambda path: bool(wanted_name(path)))
        for path, content in files:
            repaired = self.repair(content) if self.repair else content
            if repaired is not None:
                yield wanted_name(path), repaired

    def _hashes_by_name(self, location: Path, cache: Path) -> dict[str, str]:
        """Return the SHA-256 of each usable file's repaired content, by its record name."""
        if self.repair:
            return {name: hashlib.sha256(content).hexdigest() for name, content in self.read(location)}
        if location.is_dir():
            paths = self._paths_by_name(walk_files(location))
            hashes = hash_files(location, paths.values(), location, cache)
        else:
            hashes = hash_archive(location, cache)
            paths = self._paths_by_name(hashes)
        return {name: hashes[path] for name, path in paths.items()}

    def records(self, location: Path, cache: Path) -> tuple[Record, ...]:
        """Return the records of the copy at `location`, which is a folder or an archive."""
        hashes = self._hashes_by_name(location, cache)
        matches = map(self.match, self.choose(natsorted(sorted(hashes))))
        return tuple(
            Record(match[0], match["person"], hashes[match[0]], self.tags(match))
            for match in matches
            if match
        )
