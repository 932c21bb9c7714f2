"""The files that show faces or name people. Their names do neither."""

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
from fewface.reporting.pages.errors import NONE, Mistakes, mistakes_in, pair_mistakes_in
from fewface.reporting.pages.rendering import data_url, render
from fewface.reporting.plots import cnr_dictionary
from fewface.reporting.study import Data, Study
from fewface.reporting.tables.formats import for_excel, printable, to_csv
from fewface.reporting.text import wording

PER_PAGE = 1000  # failures
PER_SHEET = 1000  # faces
MAX_PAIRS = 10
SIDE = 96
COLUMNS = [
    *("dataset", "protocol", "gallery_size", "method", "split", "failure"),
    *("person", "probe", "matched_person", "matched_photo", "own_gallery_photo"),
]


@dataclass(frozen=True)
class Album:
    """A dataset's faces. Each is stored once, as a rule in a style sheet that all pages share."""

    stem: str
    data: Data
    place: dict[int, int]  # of each photo that is shown

    @classmethod
    def of(cls, stem: str, data: Data, found: list[Mistakes]) -> "Album":
        shown = {photo for own in found for m in own.all for photo in (m.probe, m.match, m.own)} - {NONE}
        return cls(stem, data, {photo: n for n, photo in enumerate(sorted(shown))})

    def sheet(self, photo: int) -> str:
        return f"{self.stem}-{self.place[photo] // PER_SHEET + 1}.css"

    def sheets(self) -> Iterator[File]:
        photos = list(self.place)
        for start in range(0, len(photos) * (self.data.faces is not None), PER_SHEET):
            assert self.data.faces is not None
            shown = photos[start : start + PER_SHEET]
            rules = (
                f".f{photo}::before{{content:url({_thumbnail(face)})}}\n"
                for photo, face in zip(shown, self.data.faces[shown], strict=True)
            )
            yield self.sheet(photos[start]), "".join(rules)

    def tiles(self) -> dict[int, str]:
        """Each photo's markup. It is terse, since a report may repeat it 300,000 times."""
        records = {n: self.data.listing.records[n] for n in self.place}
        tiles = {n: f"<p class=f{n}><b>{escape(r.person)}</b>{escape(r.name)}" for n, r in records.items()}
        return tiles | {NONE: "<p>"}


def private_files(study: Study) -> Iterator[File]:
    """By their names within the private folder."""
    listed: list[tuple[Any, ...]] = []
    index: dict[str, list[tuple[str, int, str]]] = {}
    n_lists = 0
    for number, (dataset, data) in enumerate(study.datasets.items(), 1):
        found = list(mistakes_in(data, [case for case in study.cases if case.dataset == dataset]))
        found += pair_mistakes_in([case for case in study.pair_cases if case.dataset == dataset])
        album = Album.of(f"faces-{number}", data, found)
        yield from album.sheets()
        tiles = album.tiles()
        for own in found:
            n_lists += 1
            pages = dict(_pages(study, own, album, tiles, f"failures-{n_lists}"))
            yield from pages.items()
            entry = study.name(own.sweep.name), len(own.all), next(iter(pages))
            index.setdefault(wording.where(study, own.case), []).append(entry)
            listed += _rows(data, own)
    yield "failures.csv", for_excel(to_csv(COLUMNS, listed))
    remarks = {"Why results failed": study.failures, "Notes on the data": study.notes()}
    figures = list(cnr_dictionary.virtual_samples(study, public=False))
    yield from ((f"virtual-samples-{n}.pdf", figure.pdf()) for n, figure in enumerate(figures, 1))
    yield (
        "faces.html",
        render("faces.html", title=f"{study.title}: faces", remarks=remarks, index=index, figures=figures),
    )


def _pages(study: Study, own: Mistakes, album: Album, tiles: dict[int, str], stem: str) -> Iterator[File]:
    starts = range(0, len(own.all) or 1, PER_PAGE)
    names = [f"{stem}-{n + 1}.html" for n in range(len(starts))]
    data, people = album.data, album.data.people
    pairs = own.confusions(data.person).most_common(MAX_PAIRS)
    rows = [{"person": people[a], "taken for": people[b], "times": n} for (a, b), n in pairs]
    for name, start in zip(names, starts, strict=True):
        shown = own.all[start : start + PER_PAGE]
        photos = {photo for m in shown for photo in (m.probe, m.match, m.own)} - {NONE}
        page = render(
            "failures.html",
            title=f"Failures of {study.name(own.sweep.name)}: {wording.where(study, own.case)}",
            case=own.case,
            own=own,
            pairs=isinstance(own.case, PairCase),
            splits=any(m.split > 1 for m in own.all),
            counts=Counter(m.what for m in own.all).most_common(),
            confused=Table(
                "confused", "The most confused people, by each probe's best match", rows, folded=True
            ),
            has_faces=data.faces is not None,
            sheets=sorted(set(map(album.sheet, photos))) if data.faces is not None else [],
            pages=names,
            this=name,
            mistakes=shown,
            tiles=tiles,
        )
        yield name, page


def _rows(data: Data, own: Mistakes) -> Iterator[tuple[Any, ...]]:
    case, records = own.case, data.listing.records
    which = case.dataset, case.full_protocol, own.gallery_size, own.sweep.name

    def named(photo: int) -> tuple[str, str]:
        return (
            ("", "") if photo == NONE else (printable(records[photo].person), printable(records[photo].name))
        )

    return ((*which, m.split, m.what, *named(m.probe), *named(m.match), named(m.own)[1]) for m in own.all)


def _thumbnail(face: NDArray[np.uint8]) -> str:
    scale, encoded = SIDE / max(face.shape), io.BytesIO()
    height, width = (max(1, round(scale * side)) for side in face.shape)
    Image.fromarray(face).resize((width, height)).save(encoded, "JPEG", quality=80, optimize=True)
    return data_url(encoded.getvalue(), "jpeg")
