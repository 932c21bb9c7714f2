"""Patterns that say where a photo's path names its person."""

import re

from fewface.errors import InputError

IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jfif|mpo|png|p[bgpn]m|bmp|gif|tiff?|webp|hei[cf]|avif|jp2)$", re.IGNORECASE
)
MAX_LENGTH = 200
_PERSON = "{person}"


def stem(name: str) -> str:
    """A name without its image format's extension. Any other, as in ``p1.happy``, is part of the name."""
    return IMAGE_SUFFIX.sub("", name)


def _start(glob: str) -> str:
    """A regular expression for the shortest start that fits `glob`. It never goes back on a star."""
    first, *rest = map(re.escape, glob.split("*"))
    return "(?is)" + first + "".join(f"(?>.*?{text})" for text in rest)


def _whole(glob: str) -> re.Pattern[str]:
    head, star, tail = glob.rpartition("*")
    return re.compile(_start(head) + ".*" * bool(star) + re.escape(tail))


class Pattern:
    """A path with ``{person}`` and ``*``, neither of which crosses a ``/``. The person takes all that it can.

    >>> Pattern("*/{person}_*").person("2024/Ada_Lovelace_01.jpg")
    'Ada_Lovelace'
    """

    def __init__(self, text: str) -> None:
        glob = text.replace("\\", "/").removeprefix("./")
        if problem := _problem(glob):
            raise InputError(
                f"The pattern {text[:MAX_LENGTH]!r} {problem}. "
                "Patterns look like '{person}.*', '{person}_*' or '*/{person}/*'."
            )
        levels = glob.split("/")
        self.text, self.depth = text, len(levels)
        self.level = next(index for index, level in enumerate(levels) if _PERSON in level)
        self._others = [(index, _whole(level)) for index, level in enumerate(levels) if index != self.level]
        before, after = levels[self.level].split(_PERSON)
        self._before, self._after = re.compile(_start(before)), re.compile(_start(after[::-1]))

    def person(self, path: str) -> str | None:
        """The person that a path names, if it matches: without its image extension or, failing that, with."""
        return self._find(stem(path)) or self._find(path)

    def _find(self, path: str) -> str | None:
        levels = path.split("/")
        if len(levels) != self.depth or not all(glob.fullmatch(levels[i]) for i, glob in self._others):
            return None
        name = levels[self.level]
        before, after = self._before.match(name), self._after.match(name[::-1])
        return (name[before.end() : len(name) - after.end()].strip() or None) if before and after else None


def _problem(glob: str) -> str | None:
    if len(glob) > MAX_LENGTH:
        return f"has more than {MAX_LENGTH} characters"
    if glob.count(_PERSON) != 1:
        return f"must have {_PERSON} once"
    if re.search("[{}]", glob.replace(_PERSON, "")):
        return f"has braces around something other than {_PERSON}"
    if "**" in glob:
        return "has **, which is not read: write */ for each level of folders"
    if f"*{_PERSON}" in glob or f"{_PERSON}*" in glob:
        return f"needs some text between {_PERSON} and *, to show where the name starts or ends"
    if {"", ".", ".."} & set(glob.split("/")):
        return "must lead from inside the dataset's folder to a file"
    return None
