"""A picture of CNR's dictionary: some gallery faces with their virtual samples and the grid of patches."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from fewface.evaluation.identification.case import Case
from fewface.evaluation.splits.roles import Role
from fewface.imaging.patches import grid_cells
from fewface.reporting.document import Figure, slug
from fewface.reporting.plots.style import Plot
from fewface.reporting.study import Study, StudyDataset

MAX_PEOPLE = 3  # The rows of the picture.
MAX_SAMPLES = 8  # Its columns: a gallery photo and the first of its virtual samples.


def virtual_samples(study: Study, public: bool) -> Iterator[Figure]:
    """Yield a picture for each dataset that is used as patches: the publishable ones, or else the others."""
    for name, data in study.datasets.items():
        case = next((case for case in study.cases if case.dataset == name), None)
        if case and data.patches and data.may_be_shown == public:
            yield _picture(study, data, case)


def _picture(study: Study, data: StudyDataset, case: Case) -> Figure:
    assert data.patches is not None
    person = data.person[case.roles[0] == Role.GALLERY]
    height, width = data.patches.size
    cells = grid_cells((height, width), data.patches.grid)
    # The shape is (kinds of sample, gallery photos, height, width).
    samples = data.virtual_gallery(case)[0].reshape(-1, len(person), height, width)[:MAX_SAMPLES]
    titles = ["gallery"]
    if data.patches.symmetric:
        titles += ["left\nmirror", "right\nmirror"]
    titles += [f"blend\n{n + 1}" for n in range(len(samples) - len(titles))]
    shown = np.unique(person, return_index=True)[1][:MAX_PEOPLE]

    def draw(axes: list[Axes]) -> None:
        (ax,) = axes
        x_step, y_step = 1.08 * width, 1.08 * height
        for row, column in np.ndindex(len(shown), len(samples)):
            left, top = column * x_step, row * y_step
            extent = (left, left + width, top + height, top)
            image = samples[column, shown[row]]
            ax.imshow(image, cmap="gray", vmin=0, vmax=255, extent=extent, interpolation="none")
            for ys, xs in cells:
                corner = (left + xs.start, top + ys.start)
                sides = (xs.stop - xs.start, ys.stop - ys.start)
                ax.add_patch(
                    Rectangle(corner, *sides, fill=False, color="orange", linewidth=0.6, clip_on=False)
                )
        ax.set_xticks(x_step * np.arange(len(samples)) + width / 2, titles)
        ax.set(xlim=(0, left + width), ylim=(top + height, 0), yticks=[], frame_on=False)
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.grid(False)

    heading = f"Virtual samples and patches, {study.name(case.dataset)}"
    inches_high = min(3.4 * len(shown) * height / (len(samples) * width), 3.5)
    caption = (
        "CNR compares a probe with each gallery photo and with the virtual samples made from it: each half "
        "of the face with its mirror image, and blends with other people. Each outlined patch is coded "
        "separately."
    )
    if data.listing.credit:
        caption += f" Photos: {data.listing.credit}"
    plot = Plot(heading, [""], draw, size=(2.5, inches_high))
    return plot.figure(slug(case.dataset, "virtual-samples"), "", caption, [])
