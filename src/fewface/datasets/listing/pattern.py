"""Patterns, such as ``{person}_*``, that say which part of a photo's path names its person."""

import re

from fewface.errors import InputError

IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jfif|mpo|png|p[bgpn]m|bmp|gif|tiff?|webp|hei[cf]|avif|jp2)$", re.IGNORECASE
)
MAX_LENGTH = 200  # A safety limit on the characters in a pattern.
_PERSON = "{person}"


def without_image_suffix(name: str) -> str:
    """Return a name without its image extension. Any other, as in ``p1.happy``, is part of the name."""
    return IMAGE_SUFFIX.sub("", name)


def _prefix_regex(glob: str) -> str:
    """Return a regular expression for the shortest prefix that matches `glob`.

    Each star is an atomic group, so that many stars cannot cause exponential backtracking.
    """
    first, *rest = map(re.escape, glob.split("*"))
    return "(?is)" + first + "".join(f"(?>.*?{text})" for text in rest)


def _full_regex(glob: str) -> re.Pattern[str]:
    """Return a regular expression whose `fullmatch` accepts the names that match `glob`."""
    head, star, tail = glob.rpartition("*")
    return re.compile(_prefix_regex(head) + (".*" if star else "") + re.escape(tail))


class Pattern:
    """A path with ``{person}`` and ``*``, neither of which crosses a ``/``. ``{person}`` is greedy.

    >>> Pattern("*/{person}_*").person("2024/Ada_Lovelace_01.jpg")
    'Ada_Lovelace'
    """

    def __init__(self, text: str) -> None:
        glob = text.replace("\\", "/").removeprefix("./")
        if problem := _syntax_problem(glob):
            raise InputError(
                f"The pattern {text[:MAX_LENGTH]!r} {problem}. "
                "Patterns look like '{person}.*', '{person}_*' or '*/{person}/*'."
            )
        levels = glob.split("/")
        self.text = text
        self.depth = len(levels)  # The number of parts in a matching path, the file name included.
        self.person_level = next(index for index, level in enumerate(levels) if _PERSON in level)
        self._other_levels = [
            (index, _full_regex(level)) for index, level in enumerate(levels) if index != self.person_level
        ]
        # The shortest possible start and end leave the longest name. The end is matched on reversed text.
        before, after = levels[self.person_level].split(_PERSON)
        self._before = re.compile(_prefix_regex(before))
        self._after_reversed = re.compile(_prefix_regex(after[::-1]))

    def person(self, path: str) -> str | None:
        """Return the person that a path names, or None. It is tried first without its image extension."""
        return self._match_person(without_image_suffix(path)) or self._match_person(path)

    def _match_person(self, path: str) -> str | None:
        levels = path.split("/")
        if len(levels) != self.depth:
            return None
        if not all(regex.fullmatch(levels[index]) for index, regex in self._other_levels):
            return None
        name = levels[self.person_level]
        before, after = self._before.match(name), self._after_reversed.match(name[::-1])
        if not (before and after):
            return None
        return name[before.end() : len(name) - after.end()].strip() or None


def _syntax_problem(glob: str) -> str | None:
    """Return what is wrong with a pattern, as words that complete "The pattern ...", or None."""
    if len(glob) > MAX_LENGTH:
        return f"has more than {MAX_LENGTH} characters"
    if glob.count(_PERSON) != 1:
        return f"must have {_PERSON} once"
    if re.search("[{}]", glob.replace(_PERSON, "")):
        return f"has braces around something other than {_PERSON}"
    if "**" in glob:
        return "has **, which is not supported: write */ for each level of folders"
    if f"*{_PERSON}" in glob or f"{_PERSON}*" in glob:
        return f"needs some text between {_PERSON} and *, to show where the name starts or ends"
    if {"", ".", ".."} & set(glob.split("/")):
        return "must lead from inside the dataset's folder to a file"
    return None
