"""``fewface enroll``, ``identify`` and ``remove``."""

import json
from pathlib import Path
from typing import Any

import click

from fewface.cli.options import photo_options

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
    help="A params file to take the methods from, and its settings for these photos.",
)
@click.option(
    "--false-positive-rate",
    "rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of strangers that may get a name. By default the gallery's own or, for a new one, 0.05.",
)
@photo_options
@trust_option
def enroll(photos: str | None, path: Path, **options: Any) -> None:
    """Add people to a gallery, and make it if it is new.

    PHOTOS is a folder with a subfolder for each person, or a manifest. Without it, the gallery's threshold is
    set anew, for another rate or method if you give one.
    """
    from fewface.gallery import enrolment

    _say(*enrolment.enroll(photos, path, **options))


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@gallery_option
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects with image, label and score.")
@click.option(
    "--closed-set", is_flag=True, help="Everyone is in the gallery: give the nearest person, however far."
)
@trust_option
def identify(images: tuple[str, ...], path: Path, as_json: bool, closed_set: bool, trust_code: bool) -> None:
    """Say who is in each photo, or "unknown". Higher scores are surer."""
    from fewface.gallery import lookup, storage

    results, notes = lookup.identify(storage.load(path, trust_code), list(images), closed_set)
    _say(*notes, err=True)
    if as_json:
        click.echo(json.dumps(results, indent=1))
        return
    for result in results:
        others = ", ".join(f"{other['label']} {other['score']:.4g}" for other in result["runners_up"])
        if not result["face_found"]:
            answer = "unknown (no face found)"
        elif result["label"] is None:
            needs = "" if result["threshold"] is None else f"needs over {result['threshold']:.4g}; "
            answer = f"unknown ({needs}nearest: {others})"
        else:
            answer = f"{result['label']} (score {result['score']:.4g}{'; then ' * bool(others)}{others})"
        _say(f"{result['image']}: {answer}")


@click.command()
@click.argument("people", metavar="PERSON...", nargs=-1, required=True)
@gallery_option
@trust_option
def remove(people: tuple[str, ...], path: Path, trust_code: bool) -> None:
    """Take people out of a gallery, with all that it holds of them."""
    from fewface.gallery import removal

    _say(*removal.remove(list(people), path, trust_code))


def _say(*lines: str, err: bool = False) -> None:
    from fewface.reporting.formats import printable

    for line in lines:
        click.echo(printable(line), err=err)
