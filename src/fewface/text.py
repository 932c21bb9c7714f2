"""Lists in messages."""

from collections.abc import Sequence


def some(items: Sequence[str], limit: int = 10, separator: str = "; ") -> str:
    """The first few items, and how many more there are.

    >>> some(["a", "b", "c"], limit=2)
    'a; b and 1 more'
    """
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return separator.join(items[:limit]) + rest


def counted(number: int, one: str, many: str) -> str:
    """A number with the words that agree with it.

    >>> counted(1, "photo was", "photos were"), counted(1200, "photo was", "photos were")
    ('1 photo was', '1,200 photos were')
    """
    return f"{number:,} {one if number == 1 else many}"
