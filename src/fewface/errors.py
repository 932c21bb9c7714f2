"""The exception for mistakes that a user can fix, and helpers that word its message."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# The most characters that a message keeps of a run without spaces, such as a path, and of a line.
_MAX_WORD_LENGTH = 400
_MAX_LINE_LENGTH = 1500


class InputError(ValueError):
    """A problem that the user can fix. Commands print its message without a traceback.

    The message is passed through `abbreviate`, so it may quote an input of any length.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(abbreviate(arg) if isinstance(arg, str) else arg for arg in args))


def abbreviate(message: str) -> str:
    """Return a message without the middle of any very long word or line.

    >>> abbreviate(f"There is no {'x' * 5000}.").replace("x", "")
    'There is no [4,801 characters left out].'
    """

    def keep_ends(match: re.Match[str], n_kept: int) -> str:
        text = match[0]
        return f"{text[:n_kept]}[{len(text) - 2 * n_kept:,} characters left out]{text[-n_kept:]}"

    message = re.sub("[^ ]+", lambda m: keep_ends(m, 100) if len(m[0]) > _MAX_WORD_LENGTH else m[0], message)
    return re.sub(".+", lambda m: keep_ends(m, 300) if len(m[0]) > _MAX_LINE_LENGTH else m[0], message)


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
    nearest = get_close_matches(str(word)[:_MAX_WORD_LENGTH].casefold(), folded, n=1, cutoff=0)
    return f"Did you mean {folded[nearest[0]]!r}? The choices are: {', '.join(names)}." if nearest else ""
