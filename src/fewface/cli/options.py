"""The options and the printing helpers that several commands share."""

import textwrap
from collections.abc import Callable
from typing import Any

import click


def alignment_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--crop`` and ``--detector``. They are named as a dataset's keys, and default to None."""
    crop = click.option(
        "--crop",
        type=click.Choice(["auto", "detect", "none"]),
        help="'detect' finds and aligns the faces. 'none' uses the images uncropped, which suits prepared "
        "face crops. By default ('auto') the photos decide.",
    )
    detector = click.option(
        "--detector",
        metavar="NAME",
        help="The face detector: haar, yunet, dlib, or your own function as FILE.py:name. By default it is "
        "the face model's detector, or haar if no model is set up.",
    )
    return crop(detector(command))


def photo_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--pattern``, ``--crop`` and ``--detector``."""
    pattern = click.option(
        "--pattern",
        help="For other folder layouts: the part of a photo's path that names the person, as in "
        "`{person}.*` or `*/{person}/*`, in quotes.",
    )
    return pattern(alignment_options(command))


def print_lines(*lines: str, err: bool = False) -> None:
    """Print lines that may hold users' text, with unprintable characters made safe for a terminal."""
    from fewface.reporting.tables.formats import printable

    for line in lines:
        click.echo(printable(line), err=err)


def print_entry(heading: str, *paragraphs: str) -> None:
    """Print a heading, and below it wrapped and indented paragraphs."""
    click.echo(heading)
    for paragraph in paragraphs:
        lines = textwrap.wrap(paragraph, 96, break_long_words=False, break_on_hyphens=False)
        click.echo(textwrap.indent("\n".join(lines), "    "))
