"""``fewface identify`` and ``verify``, which recognize the faces in photos."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fewface.cli.gallery import gallery_option, trust_option
from fewface.cli.options import alignment_options, print_lines

if TYPE_CHECKING:
    from fewface.gallery.identification import Answer

_BOX_COLUMNS = ["left", "top", "width", "height"]
_COLUMNS = ["image", "status", "label", "score", "threshold", "n_faces"]


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@gallery_option
@click.option("--all-faces", is_flag=True, help="Identify every face in a photo, and not only the main one.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the answers as a JSON list, with labels, scores and boxes."
)
@click.option("--csv", "as_csv", is_flag=True, help="Print the answers as a CSV table.")
@click.option(
    "--mark",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a copy of each photo to this folder, with boxes and names drawn in.",
)
@click.option(
    "--closed-set",
    is_flag=True,
    help="Assume that everyone is enrolled: ignore the threshold, and name the best match.",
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
    """Identify the person in each photo.

    The answer is an enrolled person, or "unknown" if no score exceeds the gallery's threshold. A higher score
    means a better match.

    IMAGE is a photo or a folder of photos. If some files cannot be read, the others are still answered, and
    the exit status is 1.
    """
    from tqdm import tqdm

    from fewface import Gallery
    from fewface.gallery.identification import Unreadable
    from fewface.gallery.images import expand_folders

    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv.")
    prints_lines = not (as_json or as_csv)
    gallery = Gallery.open(path, trust_code)
    files = list(expand_folders(images))
    if not closed_set:
        print_lines(*gallery.caveats(), err=True)
    if mark:
        from fewface.gallery.annotation import PhotoAnnotator

        annotator = PhotoAnnotator(mark)
    answers = []
    for file, result in zip(files, gallery.identify_each(files, closed_set, all_faces), strict=True):
        with tqdm.external_write_mode():  # This keeps the progress bar below the lines.
            if isinstance(result, Unreadable):
                print_lines(f"{file}: cannot be read: {result.problem}", err=True)
                answers.append(result.answer)
                continue
            answers += result
            if prints_lines:
                print_lines(*(_format_answer(answer, all_faces) for answer in result))
            if mark:
                print_lines(f"Wrote {annotator.write(Path(file), result)}", err=True)
    if as_json:
        click.echo(json.dumps(answers, indent=1))
    if as_csv:
        click.echo(_answers_to_csv(answers), nl=False)
    if any(answer["status"] == "unreadable" for answer in answers):
        raise SystemExit(1)


def _format_answer(answer: "Answer", all_faces: bool) -> str:
    """Return the line that is printed for one face."""
    if not answer["box"]:
        return f"{answer['image']}: unknown (no face found)"
    score, threshold = answer["score"], answer["threshold"]
    runners_up = ", ".join(f"{other['label']} {other['score']:.4g}" for other in answer["runners_up"])
    if answer["label"] is not None:
        then = f"; then {runners_up}" if runners_up else ""
        result = f"{answer['label']} (score {score:.4g}{then})"
    elif score is None or threshold is None:
        result = f"unknown (nearest: {runners_up})"
    elif score > threshold:
        result = f"unknown (another face matches better; nearest: {runners_up})"
    else:
        result = f"unknown (a match needs a score above {threshold:.4g}; nearest: {runners_up})"
    left, top, width, height = answer["box"]
    line = f"{answer['image']}: {result}, {width}x{height} at {left},{top}"
    if answer["n_faces"] > 1 and not all_faces:
        line += f"; the main one of {answer['n_faces']} faces, see --all-faces"
    return line


def _answers_to_csv(answers: list["Answer"]) -> bytes:
    """Return the answers as a CSV file for spreadsheets, with each face's box and first runner-up."""
    from fewface.reporting.tables.formats import to_csv, with_excel_bom

    def row(answer: Any) -> list[Any]:
        box = answer["box"] or [None] * 4
        runner_up = answer["runners_up"][0].values() if answer["runners_up"] else [None, None]
        return [*(answer[name] for name in _COLUMNS), *box, *runner_up]

    table = to_csv([*_COLUMNS, *_BOX_COLUMNS, "runner_up", "runner_up_score"], map(row, answers))
    return with_excel_bom(table).encode(errors="replace")


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option(
    "--false-positive-rate",
    "rate",
    type=click.FloatRange(0.0001, 0.5),
    default=0.01,
    show_default=True,
    help="The share of pairs of different people that may be wrongly accepted as one person.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print the verdict, score and threshold as a JSON object."
)
@alignment_options
def verify(first: str, second: str, rate: float, as_json: bool, **alignment: Any) -> None:
    """Decide whether two photos show the same person.

    A and B are image files, whose main faces are compared. No gallery is needed. This works far better with a
    face model: see `fewface models`.
    """
    from fewface.config.schema import DatasetSection
    from fewface.gallery import verification

    verdict, notes = verification.verify(first, second, rate, DatasetSection(**alignment))
    print_lines(*notes, err=True)
    if as_json:
        click.echo(json.dumps(verdict._asdict(), indent=1))
        return
    if verdict.same:
        conclusion = "Same person"
    elif verdict.method == "patches":  # Without a face model, two photos of one person often fail to match.
        conclusion = "No match"
    else:
        conclusion = "Different people"
    click.echo(
        f"{conclusion} (score {verdict.score:.4g} by {verdict.method}; "
        f"a match needs a score above {verdict.threshold:.4g})"
    )
