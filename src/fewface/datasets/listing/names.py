"""Comparing people's names that look the same but are encoded differently."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from unicodedata import category, normalize

from fewface.datasets.listing.records import Note
from fewface.text import join_truncated

# Invisible characters other than spaces, control characters and format characters: Unicode's remaining
# default-ignorable code points (joiners, fillers, variation selectors), and the blank Braille cell.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    "\U000e0000-\U000e0fff]"
)


def loose_name_key(name: str) -> str:
    """Return a key that ignores letter case, spaces, invisible characters and Unicode form.

    >>> loose_name_key("Zoe\\u0308\\u00a0NG\\u200b") == loose_name_key("zoë ng")
    True
    """
    visible = "".join(c for c in normalize("NFKD", name) if category(c) not in ("Cc", "Cf", "Zs", "Zl", "Zp"))
    # Going through upper case makes the dotless ı equal to i.
    folded = normalize("NFKD", _INVISIBLE.sub("", visible)).casefold().upper().casefold()
    return normalize("NFKC", re.sub("i\u0307+", "i", folded))


def strict_name_key(name: str) -> str:
    """Return a key that is equal only for names that a user would type alike.

    It ignores Unicode form, NUL characters, and the kind and number of spaces, but not letter case.

    >>> strict_name_key("Zoe\\u0308\\u00a0Ng") == strict_name_key("Zoë Ng") != strict_name_key("zoë ng")
    True
    """
    return " ".join(normalize("NFC", name).replace("\0", "").split())


def look_alike_notes(people: Iterable[str]) -> Iterator[Note]:
    """Yield a note if some of these distinct names differ only in letter case or invisible characters."""
    if alike := describe_duplicates((loose_name_key(person), repr(person)) for person in people):
        yield Note("Some names look alike, but count as different people.", join_truncated(alike))


def describe_duplicates(keyed_values: Iterable[tuple[str, str]]) -> list[str]:
    """Return a text such as "a = b" for each group of values that share a key."""
    groups = defaultdict(list)
    for key, value in keyed_values:
        groups[key].append(value)
    return [join_truncated(group, separator=" = ") for group in groups.values() if len(group) > 1]
