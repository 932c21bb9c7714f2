"""The exception for mistakes that a user can fix, and helpers that word its message."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A problem that the user can fix. Commands print its message without a traceback."""


@contextmanager
def reraise_as_input_error(name: str) -> Iterator[None]:
    """Turn any exception or exit inside the block into an `InputError` that says that `name` failed.

    This surrounds calls that may run a user's code.
    """
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} failed: {describe_error(error)}") from error


def describe_error(error: BaseException) -> str:
    """Return an error's message, after its type's name unless it is an `InputError`."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def suggest(word: object, choices: Iterable[object]) -> str:
    """Return a hint that names the valid choice nearest to a wrong `word`, and then lists all choices.

    >>> suggest("rigde", ["ridge", "locality"])
    "Did you mean 'ridge'? The choices are: ridge, locality."
    """
    names = [str(choice) for choice in choices]
    folded = {name.casefold(): name for name in names}
    nearest = get_close_matches(str(word).casefold(), folded, n=1, cutoff=0)
    return f"Did you mean {folded[nearest[0]]!r}? The choices are: {', '.join(names)}." if nearest else ""
