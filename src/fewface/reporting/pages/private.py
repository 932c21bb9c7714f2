"""A report's private files, which show faces and name people. The names of the files reveal neither."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewface.evaluation.verification.case import PairCase
from fewface.reporting.document import File, Table
from fewface.reporting.pages.errors import NONE, MistakeList, identification_mistakes, verification_mistakes
from fewface.reporting.pages.rendering import data_url, render
from fewface.reporting.plots import cnr_dictionary
from fewface.reporting.study import Study, StudyDataset
from fewface.reporting.tables.formats import printable, to_csv, with_excel_bom
from fewface.reporting.text import wording

MISTAKES_PER_PAGE = 1000  # This limits the size of one HTML page.
FACES_PER_SHEET = 1000  # This limits the size of one style sheet of thumbnails.
MAX_CONFUSED_PAIRS = 10  # The rows of a page's table of the most confused people.
THUMBNAIL_SIDE = 96  # The longer side of a face's picture, in pixels.
CSV_COLUMNS = [
    "dataset",
    "protocol",
    "gallery_size",
    "method",
    "split",
    "failure",
    "person",
    "probe",
    "matched_person",
    "matched_photo",
    "own_gallery_photo",
]


@dataclass(frozen=True)
class Thumbnails:
    """The faces that a dataset's pages show. Each is stored once, as a CSS rule that all pages share."""

    stem: str  # The start of the style sheets' file names.
    data: StudyDataset
    position: dict[int, int]  # For each photo that is shown, its position among those shown.

    @classmethod
    def of(cls, stem: str, data: StudyDataset, lists: list[MistakeList]) -> "Thumbnails":
        """Return the thumbnails of all photos that some lists of mistakes refer to."""
        shown = {photo for each in lists for mistake in each.mistakes for photo in mistake.photos} - {NONE}
        return cls(stem, data, {photo: n for n, photo in enumerate(sorted(shown))})

    def sheet_name(self, photo: int) -> str:
        """Return the name of the style sheet that holds a photo."""
        return f"{self.stem}-{self.position[photo] // FACES_PER_SHEET + 1}.css"

    def sheets(self) -> Iterator[File]:
        """Yield the style sheets. A dataset of vectors has none."""
        if self.data.faces is None:
            return
        photos = list(self.position)
        for start in range(0, len(photos), FACES_PER_SHEET):
            shown = photos[start : start + FACES_PER_SHEET]
            rules = (
                f".f{photo}::before{{content:url({_thumbnail_url(face)})}}\n"
                for photo, face in zip(shown, self.data.faces[shown], strict=True)
            )
            yield self.sheet_name(photos[start]), "".join(rules)

    def tiles(self) -> dict[int, str]:
        """Return the HTML that shows each photo. It is terse, since a report may hold 300,000 of them."""
        tiles = {NONE: "<p>"}
        for photo in self.position:
            record = self.data.listing.records[photo]
            tiles[photo] = f"<p class=f{photo}><b>{escape(record.person)}</b>{escape(record.name)}"
        return tiles


def private_files(study: Study) -> Iterator[File]:
    """Yield the pages of failed probes, faces.html and failures.csv, by their names in ``private/``."""
    csv_rows: list[tuple[Any, ...]] = []
    # For each case, this holds each method with its number of mistakes and its first page.
    index: dict[str, list[tuple[str, int, str]]] = {}
    n_lists = 0
    for n_dataset, (dataset, data) in enumerate(study.datasets.items(), 1):
        lists = list(identification_mistakes(data, [case for case in study.cases if case.dataset == dataset]))
        lists += verification_mistakes([case for case in study.pair_cases if case.dataset == dataset])
        thumbnails = Thumbnails.of(f"faces-{n_dataset}", data, lists)
        yield from thumbnails.sheets()
        tiles = thumbnails.tiles()
        for mistake_list in lists:
            n_lists += 1
            pages = dict(_pages(study, mistake_list, thumbnails, tiles, f"failures-{n_lists}"))
            yield from pages.items()
            entry = study.name(mistake_list.sweep.name), len(mistake_list.mistakes), next(iter(pages))
            index.setdefault(wording.case_title(study, mistake_list.case), []).append(entry)
            csv_rows += _csv_rows(data, mistake_list)
    yield "failures.csv", with_excel_bom(to_csv(CSV_COLUMNS, csv_rows))

    figures = list(cnr_dictionary.virtual_samples(study, public=False))
    for n, figure in enumerate(figures, 1):
        yield f"virtual-samples-{n}.pdf", figure.pdf()
    notes = {"Why results failed": study.failures, "Notes on the data": study.notes()}
    title = f"{study.title}: faces"
    # report.html is the same everywhere. It shows its links into the folder only where it can load this
    # sheet.
    yield "links.css", "body .in-folder { display: block; }\nbody .without-folder { display: none; }\n"
    yield "faces.html", render("faces.html", title=title, notes=notes, index=index, figures=figures)


def _pages(
    study: Study, mistake_list: MistakeList, thumbnails: Thumbnails, tiles: dict[int, str], stem: str
) -> Iterator[File]:
    """Yield the pages of one list of mistakes. An empty list gets one page too."""
    case, mistakes, data = mistake_list.case, mistake_list.mistakes, thumbnails.data
    starts = range(0, len(mistakes) or 1, MISTAKES_PER_PAGE)
    names = [f"{stem}-{n + 1}.html" for n in range(len(starts))]
    people = data.people
    confusions = mistake_list.confusions(data.person).most_common(MAX_CONFUSED_PAIRS)
    rows = [{"person": people[a], "mistaken for": people[b], "times": n} for (a, b), n in confusions]
    confused = Table("confused", "The people who are most often mistaken for another", rows, collapsed=True)
    has_faces = data.faces is not None
    for name, start in zip(names, starts, strict=True):
        shown = mistakes[start : start + MISTAKES_PER_PAGE]
        photos = {photo for mistake in shown for photo in mistake.photos} - {NONE}
        page = render(
            "failures.html",
            title=f"Failures of {study.name(mistake_list.sweep.name)}: {wording.case_title(study, case)}",
            is_verification=isinstance(case, PairCase),
            is_closed_set=mistake_list.is_closed_set,
            is_occluded=bool(case.occlusion),
            gallery_size=mistake_list.gallery_size,
            has_splits=any(mistake.split > 1 for mistake in mistakes),
            has_faces=has_faces,
            counts=Counter(mistake.kind for mistake in mistakes).most_common(),
            confused=confused,
            sheets=sorted(set(map(thumbnails.sheet_name, photos))) if has_faces else [],
            pages=names,
            current_page=name,
            mistakes=shown,
            tiles=tiles,
        )
        yield name, page


def _csv_rows(data: StudyDataset, mistake_list: MistakeList) -> Iterator[tuple[Any, ...]]:
    """Yield the cells of each mistake, in the order of `CSV_COLUMNS`."""
    case, records = mistake_list.case, data.listing.records
    key = case.dataset, case.full_protocol, mistake_list.gallery_size, mistake_list.sweep.name

    def person_and_name(photo: int) -> tuple[str, str]:
        if photo == NONE:
            return "", ""
        return printable(records[photo].person), printable(records[photo].name)

    for mistake in mistake_list.mistakes:
        probe, match, (_, mate_name) = map(person_and_name, mistake.photos)
        yield *key, mistake.split, mistake.kind, *probe, *match, mate_name


def _thumbnail_url(face: NDArray[np.uint8]) -> str:
    """Return a face as the data URL of a small JPEG."""
    scale = THUMBNAIL_SIDE / max(face.shape)
    height, width = (max(1, round(scale * side)) for side in face.shape)
    encoded = io.BytesIO()
    Image.fromarray(face).resize((width, height)).save(encoded, "JPEG", quality=80, optimize=True)
    return data_url(encoded.getvalue(), "jpeg")
