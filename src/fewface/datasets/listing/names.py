"""Telling when two names are the same to a reader."""

import re
from unicodedata import category, normalize

# What shows nothing without being a space, a control or a format character: Unicode's other
# default-ignorable code points (joiners, fillers, variation selectors), and the blank Braille cell.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    "\U000e0000-\U000e0fff]"
)


def plain_name(name: str) -> str:
    """A key that is equal for names that differ only in case, spaces, invisible characters or Unicode form.

    >>> plain_name("Zoe\\u0308\\u00a0NG\\u200b") == plain_name("zoë ng")
    True
    """
    seen = "".join(c for c in normalize("NFKD", name) if category(c) not in ("Cc", "Cf", "Zs", "Zl", "Zp"))
    folded = normalize("NFKD", _BLANK.sub("", seen)).casefold().upper().casefold()  # upper joins ı with i
    return normalize("NFKC", re.sub("i\u0307+", "i", folded))


def typed_name(name: str) -> str:
    """A stricter key: equal only for names that a user would type with the same keys.

    >>> typed_name("Zoe\\u0308\\u00a0Ng") == typed_name("Zoë Ng") != typed_name("zoë ng")
    True
    """
    return " ".join(normalize("NFC", name).replace("\0", "").split())
