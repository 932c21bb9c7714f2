"""A picture of CNR's dictionary."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from fewface.evaluation.identification.case import Case
from fewface.evaluation.splits.roles import Role
from fewface.imaging.patches import grid_cells
from fewface.reporting.document import Figure, slug
from fewface.reporting.plots.style import Plot
from fewface.reporting.study import Data, Study


def virtual_samples(study: Study, public: bool) -> Iterator[Figure]:
    """For the datasets that may be published, or for the others."""
    for name, data in study.datasets.items():
        case = next((case for case in study.cases if case.dataset == name), None)
        if case and data.patches and data.may_be_shown == public:
            yield _virtual_samples(study, data, case)


def _virtual_samples(study: Study, data: Data, case: Case) -> Figure:
    """Three gallery faces, each with its virtual samples and the patch grid."""
    assert data.patches is not None
    person, size = data.person[case.roles[0] == Role.GALLERY], data.patches.size
    cells = grid_cells(size, data.patches.grid)
    samples = data.virtual_gallery(case)[0].reshape(-1, len(person), *size)[:8]
    titles = ["gallery", *["left\nmirror", "right\nmirror"] * data.patches.symmetric]
    titles += [f"blend\n{n + 1}" for n in range(len(samples) - len(titles))]
    shown = np.unique(person, return_index=True)[1][:3]

    def draw(axes: list[Axes]) -> None:
        (ax,), (height, width) = axes, size
        steps = 1.08 * width, 1.08 * height
        for row, kind in np.ndindex(len(shown), len(samples)):
            left, top = kind * steps[0], row * steps[1]
            extent = (left, left + width, top + height, top)
            ax.imshow(
                samples[kind, shown[row]], cmap="gray", vmin=0, vmax=255, extent=extent, interpolation="none"
            )
            for down, across in cells:
                corner, sides = (
                    (left + across.start, top + down.start),
                    (across.stop - across.start, down.stop - down.start),
                )
                ax.add_patch(
                    Rectangle(corner, *sides, fill=False, color="orange", linewidth=0.6, clip_on=False)
                )
        ax.set_xticks(steps[0] * np.arange(len(samples)) + width / 2, titles)
        ax.set(xlim=(0, left + width), ylim=(top + height, 0), yticks=[], frame_on=False)
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.grid(False)

    heading = f"Virtual samples and patches, {study.name(case.dataset)}"
    tall = min(3.4 * len(shown) * size[0] / (len(samples) * size[1]), 3.5)
    caption = (
        "What CNR compares a probe with: each gallery photo, and the virtual samples made from it. "
        f"Each outlined patch is coded alone. {data.listing.credit}"
    )
    plot = Plot(heading, [""], draw, size=(2.5, tall))
    return plot.figure(slug(case.dataset, "virtual-samples"), "", caption.strip(), [])
