"""What several commands share."""

import textwrap
from collections.abc import Callable
from typing import Any

import click


def framing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `crop` and `detector`, each None unless given. They are a dataset's keys too."""
    crop = click.option(
        "--crop",
        type=click.Choice(["auto", "detect", "none"]),
        help="Align the faces (detect) or take images whole (none). By default, decide from the photos.",
    )
    detector = click.option(
        "--detector",
        metavar="NAME",
        help="haar, yunet, dlib, or your own FILE.py:name. By default the face model's, or else haar.",
    )
    return crop(detector(command))


def photo_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `pattern` to the `framing_options`."""
    pattern = click.option(
        "--pattern", help="Where a photo's path names the person, such as '{person}.*' or '*/{person}/*'."
    )
    return pattern(framing_options(command))


def say(*lines: str, err: bool = False) -> None:
    """Print lines that may hold users' text."""
    from fewface.reporting.tables.formats import printable

    for line in lines:
        click.echo(printable(line), err=err)


def say_entry(heading: str, *paragraphs: str) -> None:
    click.echo(heading)
    for paragraph in paragraphs:
        lines = textwrap.wrap(paragraph, 96, break_long_words=False, break_on_hyphens=False)
        click.echo(textwrap.indent("\n".join(lines), "    "))
