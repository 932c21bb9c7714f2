"""``fewface enroll``, ``identify`` and ``remove``."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from fewface.gallery.gallery import Gallery

gallery_option = click.option(
    "--gallery",
    "path",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The gallery file.",
)
trust_option = click.option(
    "--trust-code", is_flag=True, help="Open a gallery whose method is not part of fewface."
)


@click.command()
@click.argument("photos")
@gallery_option
@click.option("--method", help="A method by name. By default the gallery's own or, for a new one, the best.")
@click.option(
    "--params",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A params file to take the methods from, in place of those of `fewface evaluate`.",
)
@click.option(
    "--false-positive-rate",
    "rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of strangers that may get a name. By default 0.05, or the lowest that is supported.",
)
@trust_option
def enroll(
    photos: str, path: Path, method: str | None, params: Path | None, rate: float | None, trust_code: bool
) -> None:
    """Add people to a gallery, and make it if it is new.

    PHOTOS is a folder with a subfolder for each person, or a manifest.
    """
    from fewface.config.starter import starter_methods
    from fewface.gallery import choice, editing, gallery
    from fewface.gallery.photos import Photos

    with _editing(path):
        old = gallery.load(path, trust_code) if path.exists() else None
        new = Photos(photos, lone=old is not None)
        if old and not (method or params):
            identifier, why = old.identifier, "as before"
        else:
            identifier, why = choice.best_of(choice.candidates(starter_methods(params), method), new)
        made, notes = editing.add(old, new, identifier, rate or (old.rate if old else None))
        gallery.save(made, path)
    _say(*notes, f"Method: {identifier.name}, {why}.", *_state(made, path))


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
    from fewface.gallery import gallery, lookup

    results = lookup.identify(gallery.load(path, trust_code), list(images), closed_set)
    if as_json:
        click.echo(json.dumps(results, indent=1))
        return
    for result in results:
        others = ", ".join(f"{other['label']} {other['score']:.4g}" for other in result["runners_up"])
        if not result["face_found"]:
            answer = "unknown (no face found)"
        elif result["label"] is None:
            answer = f"unknown (needs over {result['threshold']:.4g}; nearest: {others})"
        else:
            answer = f"{result['label']} (score {result['score']:.4g}{'; then ' * bool(others)}{others})"
        _say(f"{result['image']}: {answer}")


@click.command()
@click.argument("people", metavar="PERSON...", nargs=-1, required=True)
@gallery_option
@trust_option
def remove(people: tuple[str, ...], path: Path, trust_code: bool) -> None:
    """Take people out of a gallery, with all that it holds of them."""
    from fewface.gallery import editing, gallery

    with _editing(path):
        left = editing.without(gallery.load(path, trust_code), list(people))
        if left is None:
            gallery.delete(path)
        else:
            gallery.save(left, path)
    _say(
        f"Removed {'; '.join(people)}.",
        *(_state(left, path) if left else [f"Nobody is left, so {path} is gone."]),
    )


@contextmanager
def _editing(path: Path) -> Iterator[None]:
    """Two edits at once would lose one of them, so the second waits."""
    folder = next(parent for parent in path.resolve().parents if parent.is_dir())
    descriptor = os.open(folder, os.O_RDONLY)  # locking the folder leaves no file behind
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _state(gallery: "Gallery", path: Path) -> Iterator[str]:
    from fewface.evaluation.open_set import strangers_needed
    from fewface.gallery.calibration import DEFAULT_RATE, rate_of

    yield f"{path} holds {len(gallery.people):,} people in {len(gallery.labels):,} photos."
    if len(gallery.stranger_scores):
        few = gallery.rate is None and rate_of(gallery) > DEFAULT_RATE
        more = f" {DEFAULT_RATE:.0%} needs {strangers_needed(DEFAULT_RATE)} photos." * few
        yield f"Its threshold lets about {100 * rate_of(gallery):.3g}% of strangers get a name.{more}"


def _say(*lines: str) -> None:
    from fewface.reporting.formats import printable

    for line in lines:
        click.echo(printable(line))
