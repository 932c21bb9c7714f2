"""The parts of a report that show faces or name people."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.patches import Rectangle
from numpy.typing import NDArray
from PIL import Image

from fewface.evaluation.case import Case
from fewface.evaluation.roles import Role
from fewface.imaging.patches import grid_cells
from fewface.reporting.canvas import finish, panels
from fewface.reporting.document import Figure, Table, slug
from fewface.reporting.study import Data, Study
from fewface.reporting.wording import photos, title_of

MAX_PAIRS = 10
MAX_FAILURES = 24


def virtual_samples(study: Study, public: bool) -> Iterator[Figure]:
    """For the datasets that may be published, or for the others."""
    for name, data in study.datasets.items():
        if data.patches and data.may_be_shown == public:
            yield _virtual_samples(data, next(case for case in study.cases if case.dataset == name))


def _virtual_samples(data: Data, case: Case) -> Figure:
    """Three gallery faces, each with its virtual samples and the patch grid."""
    assert data.patches is not None
    person, size = data.person[case.roles[0] == Role.GALLERY], data.patches.size
    samples = data.virtual_gallery(case)[0].reshape(-1, len(person), *size)[:8]
    titles = ["gallery", *["left mirrored", "right mirrored"] * data.patches.symmetric]
    titles += [f"blend {n + 1}" for n in range(len(samples) - len(titles))]
    shown = np.unique(person, return_index=True)[1][:3]
    axes = panels(
        len(shown) * len(samples), f"Virtual samples and patches, {case.dataset}", len(samples), (1.15, 1.35)
    )
    for position, ax in enumerate(axes):
        row, kind = divmod(position, len(samples))
        ax.imshow(samples[kind, shown[row]], cmap="gray", vmin=0, vmax=255)
        for down, across in grid_cells(size, data.patches.grid):
            corner, extent = (
                (across.start - 0.5, down.start - 0.5),
                (across.stop - across.start, down.stop - down.start),
            )
            ax.add_patch(Rectangle(corner, *extent, fill=False, color="orange", linewidth=1))
        ax.set_title(titles[kind] if row == 0 else "")
        ax.set_axis_off()
    caption = f"What CNR's dictionary holds; each outlined patch is coded alone. {data.listing.credit}"
    return finish(axes, slug(case.dataset, "virtual-samples"), caption.strip())


@dataclass(frozen=True)
class Photo:
    person: str
    name: str
    png: bytes


@dataclass(frozen=True)
class Mistakes:
    """Where the first method of a case goes wrong. A dataset of vectors has no `examples`."""

    title: str
    confused: Table
    n_failed: int
    n_turned_away: int  # of the failed probes, those whose best match was right
    examples: list[tuple[Photo, Photo | None, Photo]]  # the probe, its match, and the right person


def mistakes(data: Data, case: Case) -> Mistakes:
    sweep, probes = case.ranked[0] if case.ranked else case.ranking[0].closed, case.probes
    answers = sweep.column("answer")
    assert answers is not None
    answer, people, person = sweep.held_out(answers), data.people, data.person
    failed = np.flatnonzero(probes.known & ~sweep.headline)
    matched = probes.found & np.isin(answer, person)
    turned_away = matched & (answer == probes.person)
    pairs = Counter((probes.person[i], answer[i]) for i in failed if matched[i] and not turned_away[i])
    rows = [
        {"person": people[a], "taken for": people[b], "times": n}
        for (a, b), n in pairs.most_common(MAX_PAIRS)
    ]

    def photo(image: int) -> Photo:
        assert data.faces is not None
        return Photo(people[person[image]], data.listing.records[image].name, _png(data.faces[image]))

    def enrolled(who: int, repeat: int) -> Photo:
        return photo(int(np.argmax((person == who) & (case.roles[repeat] == Role.GALLERY))))

    distinct = failed[np.unique(probes.image[failed], return_index=True)[1]]
    wrong = distinct[~turned_away[distinct]]
    n_shown = 0 if data.faces is None else min(MAX_FAILURES, len(wrong))
    shown = wrong[np.linspace(0, len(wrong) - 1, n_shown).astype(int)]
    examples = [
        (
            photo(probes.image[i]),
            enrolled(answer[i], probes.repeat[i]) if matched[i] else None,
            enrolled(probes.person[i], probes.repeat[i]),
        )
        for i in shown
    ]
    title = f"{title_of([case])}, {photos(case.gallery_size)}: {sweep.name}"
    confused = Table("confused", "The most confused people, by each probe's best match.", rows)
    return Mistakes(title, confused, len(distinct), len(distinct) - len(wrong), examples)


def _png(face: NDArray[np.uint8]) -> bytes:
    image, encoded = Image.fromarray(face), io.BytesIO()
    image.thumbnail((96, 96))
    image.save(encoded, "PNG")
    return encoded.getvalue()
