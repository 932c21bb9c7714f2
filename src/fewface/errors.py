"""The error that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can mend. Commands print its message and no traceback."""


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turn whatever a method or function of the user's raises, or its exit, into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} failed: {described(error)}") from error


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def suggest(word: object, choices: Iterable[object]) -> str:
    """Name the valid choice nearest to a wrong one, then all of them.

    >>> suggest("rigde", ["ridge", "locality"])
    "Did you mean 'ridge'? The choices are: ridge, locality."
    """
    names = [str(choice) for choice in choices]
    folded = {name.casefold(): name for name in names}
    nearest = get_close_matches(str(word).casefold(), folded, n=1, cutoff=0)
    return f"Did you mean {folded[nearest[0]]!r}? The choices are: {', '.join(names)}." if nearest else ""
