"""``fewface enroll``, ``remove`` and ``show``."""

import json
from pathlib import Path
from typing import Any

import click

from fewface.cli.options import photo_options, say

gallery_option = click.option(
    "--gallery",
    "path",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The gallery file.",
)
trust_option = click.option(
    "--trust-code", is_flag=True, help="Open a gallery that runs code from outside fewface."
)


@click.command()
@click.argument("photos", required=False)
@gallery_option
@click.option("--method", help="A method by name. By default the gallery's own or, for a new one, the best.")
@click.option(
    "--params",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A params file or a run's selected.yaml. If it has been run, its best method and setting are used.",
)
@click.option(
    "--false-positive-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of strangers that may be accepted. By default the gallery's own or, for a new one, 0.05.",
)
@photo_options
@trust_option
def enroll(photos: str | None, path: Path, trust_code: bool, **options: Any) -> None:
    """Add people to a gallery, and make it if it is new.

    PHOTOS is a folder with a subfolder for each person or one NAME.jpg each, or a manifest. Without it, the
    gallery's threshold is set again, for another rate or method if you give one.
    """
    from fewface import Gallery
    from fewface.files.guard import locked

    with locked(path):
        gallery = Gallery.open(path, trust_code) if path.exists() or photos is None else Gallery()
        done = gallery.enroll(photos, **options)
        say(*done, *gallery.save(path))


@click.command()
@click.argument("people", metavar="PERSON...", nargs=-1, required=True)
@gallery_option
@trust_option
def remove(people: tuple[str, ...], path: Path, trust_code: bool) -> None:
    """Take people out of a gallery, with all that it holds of them."""
    from fewface import Gallery
    from fewface.files.guard import locked

    with locked(path):
        gallery = Gallery.open(path, trust_code)
        before, done = gallery.people, []
        try:
            done = gallery.remove(*people)
        finally:
            if gallery.people != before:
                say(*done, *gallery.save(path))


@click.command()
@gallery_option
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
def show(path: Path, as_json: bool) -> None:
    """List who is in a gallery, and say how it was made."""
    from fewface import Gallery
    from fewface.text import counted

    about = Gallery.open(path).describe()
    if as_json:
        click.echo(json.dumps(about, indent=1))
        return
    people = about.pop("people")
    say(f"{counted(len(people), 'person', 'people')} in {counted(sum(people.values()), 'photo', 'photos')}:")
    say(*(f"  {name} ({n})" for name, n in people.items()))
    about["threshold"] = "none stored" if about["threshold"] is None else f"{about['threshold']:.4g}"
    say(*(f"{key.replace('_', ' ').capitalize()}: {_plain(value)}" for key, value in about.items() if value))


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(own)}" for key, own in value.items() if own not in (None, {}, []))
    if isinstance(value, list):
        return ("; " if any(isinstance(own, dict) for own in value) else ", ").join(map(_plain, value))
    return str(value)
