"""Options that say how to read photos, which `evaluate` and `enroll` share."""

from collections.abc import Callable
from typing import Any

import click


def photo_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `pattern`, `crop` and `detector`, each None unless given. They are a dataset's keys too."""
    options = (
        click.option(
            "--pattern", help="Where a photo's path names the person, such as '{person}.*' or '*/{person}/*'."
        ),
        click.option(
            "--crop",
            type=click.Choice(["auto", "detect", "none"]),
            help="Align the faces (detect) or take images whole (none). By default, decide from the photos.",
        ),
        click.option("--detector", metavar="FILE.py:NAME", help="Your own function that finds faces."),
    )
    for option in reversed(options):
        command = option(command)
    return command
