"""``fewface enroll``, ``remove`` and ``show``, which edit and describe a gallery."""

import json
from pathlib import Path
from typing import Any

import click

from fewface.cli.options import photo_options, print_lines

gallery_option = click.option(
    "--gallery",
    "path",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The gallery file, which holds the enrolled people.",
)
trust_option = click.option(
    "--trust-code",
    is_flag=True,
    help="Allow the gallery to run code from outside fewface. Use this only if you trust whoever made it.",
)


@click.command()
@click.argument("photos", required=False)
@gallery_option
@click.option(
    "--method",
    metavar="NAME",
    help="The method, such as robust-cnr. By default a gallery keeps its method, and a new one gets the "
    "method that does best on the photos.",
)
@click.option(
    "--params",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Take the methods from this params file, or from a run's selected.yaml. If the file has been run, "
    "its best method and setting are used.",
)
@click.option(
    "--false-positive-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of strangers (people who are not enrolled) that may be wrongly accepted. By default a "
    "gallery keeps its rate, and a new one gets 0.05.",
)
@photo_options
@trust_option
def enroll(photos: str | None, path: Path, trust_code: bool, **options: Any) -> None:
    """Add people to a gallery, and create it if it is new.

    PHOTOS is a folder with a subfolder or one NAME.jpg for each person, or a manifest (a table of photos and
    names). Without PHOTOS, the gallery's threshold is set again, for another rate or method if you give one.
    """
    from fewface import Gallery
    from fewface.files.guard import locked

    with locked(path):
        gallery = Gallery.open(path, trust_code) if path.exists() or photos is None else Gallery()
        messages = gallery.enroll(photos, **options)
        print_lines(*messages, *gallery.save(path))


@click.command()
@click.argument("people", metavar="PERSON...", nargs=-1, required=True)
@gallery_option
@trust_option
def remove(people: tuple[str, ...], path: Path, trust_code: bool) -> None:
    """Remove people and all their data from a gallery.

    PERSON is a name as `fewface show` lists it. Case and spacing do not matter.
    """
    from fewface import Gallery
    from fewface.files.guard import locked

    with locked(path):
        gallery = Gallery.open(path, trust_code)
        before = gallery.people
        messages = []
        try:
            messages = gallery.remove(*people)
        finally:  # An unknown name raises an error, but the other people's removal is still saved.
            if gallery.people != before:
                print_lines(*messages, *gallery.save(path))


@click.command()
@gallery_option
@click.option("--json", "as_json", is_flag=True, help="Print the description as a JSON object.")
def show(path: Path, as_json: bool) -> None:
    """List a gallery's people, method and threshold."""
    from fewface import Gallery
    from fewface.text import format_count

    description = Gallery.open(path).describe()
    if as_json:
        click.echo(json.dumps(description, indent=1))
        return
    people = description.pop("people")
    print_lines(
        f"{format_count(len(people), 'person', 'people')} in "
        f"{format_count(sum(people.values()), 'photo', 'photos')}:"
    )
    print_lines(*(f"  {name} ({n})" for name, n in people.items()))
    description["threshold"] = (
        "none stored" if description["threshold"] is None else f"{description['threshold']:.4g}"
    )
    for key, value in description.items():
        if value:
            print_lines(f"{key.replace('_', ' ').capitalize()}: {_format_value(value)}")


def _format_value(value: Any) -> str:
    """Return a value as text without brackets or quotes, and leave out a dictionary's empty entries."""
    if isinstance(value, dict):
        return ", ".join(
            f"{key} {_format_value(item)}" for key, item in value.items() if item not in (None, {}, [])
        )
    if isinstance(value, list):
        separator = "; " if any(isinstance(item, dict) for item in value) else ", "
        return separator.join(map(_format_value, value))
    return str(value)
