"""``fewface identify`` and ``verify``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fewface.cli.gallery import gallery_option, trust_option
from fewface.cli.options import framing_options, say

if TYPE_CHECKING:
    from fewface.gallery.identification import Answer

_BOX = ["left", "top", "width", "height"]
_COLUMNS = ["image", "status", "label", "score", "threshold", "n_faces"]


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@gallery_option
@click.option("--all-faces", is_flag=True, help="Answer for every face, and not only for the main one.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects with image, label and score.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a table for a spreadsheet.")
@click.option(
    "--mark",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a copy of each photo there, with boxes and names.",
)
@click.option(
    "--closed-set", is_flag=True, help="Everyone is in the gallery: give the nearest person, however far."
)
@trust_option
def identify(
    images: tuple[str, ...],
    path: Path,
    all_faces: bool,
    as_json: bool,
    as_csv: bool,
    mark: Path | None,
    closed_set: bool,
    trust_code: bool,
) -> None:
    """Say who is in each photo, or "unknown". Higher scores are surer.

    An IMAGE may be a folder. If some files cannot be read, the others are answered, and the status is 1.
    """
    from tqdm import tqdm

    from fewface import Gallery
    from fewface.gallery.identification import unreadable
    from fewface.gallery.images import files_in
    from fewface.imaging.decode import UnreadableImage

    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv.")
    gallery, files, answers = Gallery.open(path, trust_code), list(files_in(images)), []
    say(*() if closed_set else gallery.caveats(), err=True)
    if mark:
        from fewface.gallery.annotation import Marker

        marker = Marker(mark)
    for file in tqdm(files, unit="photo", delay=2, leave=False, disable=None if as_json or as_csv else True):
        try:
            own = (
                gallery.identify_all(file, closed_set) if all_faces else [gallery.identify(file, closed_set)]
            )
        except UnreadableImage as error:
            say(f"{file}: cannot be read: {error.problem}", err=True)
            answers.append(unreadable(file))
            continue
        answers += own
        if not (as_json or as_csv):
            say(*(_line(answer, all_faces) for answer in own))
        if mark:
            say(f"Wrote {marker.write(Path(file), own)}", err=True)
    if as_json:
        click.echo(json.dumps(answers, indent=1))
    if as_csv:
        click.echo(_table(answers), nl=False)
    if any(answer["status"] == "unreadable" for answer in answers):
        raise SystemExit(1)


def _line(answer: "Answer", all_faces: bool) -> str:
    others = ", ".join(f"{other['label']} {other['score']:.4g}" for other in answer["runners_up"])
    if not answer["box"]:
        return f"{answer['image']}: unknown (no face found)"
    if answer["label"] is None:
        score, threshold = answer["score"], answer["threshold"]
        needs = ""
        if score is not None and threshold is not None:
            needs = "another face matches better; " if score > threshold else f"needs over {threshold:.4g}; "
        who = f"unknown ({needs}nearest: {others})"
    else:
        who = f"{answer['label']} (score {answer['score']:.4g}{'; then ' * bool(others)}{others})"
    left, top, width, height = answer["box"]
    line = f"{answer['image']}: {who}, {width}x{height} at {left},{top}"
    more = answer["n_faces"] > 1 and not all_faces
    return line + f"; the main one of {answer['n_faces']} faces, see --all-faces" * more


def _table(answers: list["Answer"]) -> bytes:
    from fewface.reporting.tables.formats import for_excel, to_csv

    def row(answer: Any) -> list[Any]:
        nearest = answer["runners_up"][0].values() if answer["runners_up"] else [None] * 2
        return [*(answer[name] for name in _COLUMNS), *(answer["box"] or [None] * 4), *nearest]

    table = to_csv([*_COLUMNS, *_BOX, "runner_up", "runner_up_score"], map(row, answers))
    return for_excel(table).encode(errors="replace")


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option(
    "--false-positive-rate",
    "rate",
    type=click.FloatRange(0.0001, 0.5),
    default=0.01,
    show_default=True,
    help="The share of pairs of two people that may be taken for one.",
)
@click.option("--json", "as_json", is_flag=True, help="Print an object with same, score and threshold.")
@framing_options
def verify(first: str, second: str, rate: float, as_json: bool, **framing: Any) -> None:
    """Say whether two photos show one person."""
    from fewface.config.schema import Dataset
    from fewface.gallery import verification

    verdict, notes = verification.verify(first, second, rate, Dataset(**framing))
    say(*notes, err=True)
    if as_json:
        click.echo(json.dumps(verdict._asdict(), indent=1))
    else:
        # Without a face model, two photos of one person often fall short.
        no = "No match" if verdict.method == "patches" else "Different people"
        click.echo(
            f"{'Same person' if verdict.same else no} (score {verdict.score:.4g} by {verdict.method}; "
            f"one person needs over {verdict.threshold:.4g})"
        )
