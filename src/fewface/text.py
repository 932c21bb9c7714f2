"""Formatting of lists and counts in messages."""

from collections.abc import Sequence


def join_truncated(items: Sequence[str], limit: int = 10, separator: str = "; ") -> str:
    """Join the first `limit` items, and say how many more there are.

    >>> join_truncated(["a", "b", "c"], limit=2)
    'a; b and 1 more'
    """
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return separator.join(items[:limit]) + rest


def format_count(number: int, singular: str, plural: str) -> str:
    """Return a number followed by the singular or the plural words, whichever agree with it.

    >>> format_count(1, "photo was", "photos were"), format_count(1200, "photo was", "photos were")
    ('1 photo was', '1,200 photos were')
    """
    return f"{number:,} {singular if number == 1 else plural}"
