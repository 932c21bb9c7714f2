"""CNR's coefficients for clean and covered patches, as the paper's Figures 5 and 6 show them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fewface.evaluation.identification.case import Case
from fewface.imaging.occlusion import occlude
from fewface.imaging.patches import grid_cells, patch_rows
from fewface.imaging.resize import resize_images
from fewface.reporting.document import Figure, settings
from fewface.reporting.plots.style import Plot
from fewface.reporting.study import Data
from fewface.studies.claims import Evidence

COVERED = 0.4
TITLES = {"clean": "A clean probe", "occluded": f"A synthetic scarf over {COVERED:.0%}"}


class Coefficients:
    """The codes of a one-split case's probes at CNR's best grid point, clean and under a scarf."""

    def __init__(self, data: Data, case: Case) -> None:
        from fewface.classifiers.cnr.classifier import (
            CNRClassifier,  # slow, and no other report needs scikit-learn
        )

        assert data.patches is not None and data.faces is not None
        self._data, self._case, sweep = data, case, case.sweeps["cnr"]
        self._size, self._grid = data.patches.size, data.patches.grid
        best = sweep.fixed | sweep.swept[sweep.best]
        self._penalties: dict[str, Any] = {name: best[name] for name in ("ridge", "locality") if name in best}
        samples, labels = data.virtual_gallery(case)
        order = np.argsort(labels, kind="stable")
        self._labels = labels[order]
        cnr = CNRClassifier(n_patches=math.prod(self._grid), **self._penalties)
        cnr.fit(patch_rows(samples[order], self._grid, data.patches.normalize), self._labels)

        faces, rng = data.faces[case.probes.image], np.random.default_rng(case.seed)
        scarves = np.stack([occlude(face, "scarf", COVERED, rng) for face in faces])
        images = resize_images(np.concatenate([faces, scarves]), self._size)
        codes = cnr.encode(patch_rows(images, self._grid, data.patches.normalize))
        self._images = images.reshape(2, len(faces), *self._size)
        self._codes = codes.reshape(2, len(faces), -1, len(labels))  # clean or covered, probe, patch, sample

    def evidence(self) -> Evidence:
        """Whether a scarf shrinks the coefficients of the lowest patches by over a tenth."""
        clean, covered = self._codes[:, :, -self._grid[1] :]
        own = (self._labels == self._case.probes.person[:, None])[:, None]
        ratios = {
            "the right person's mean": covered.mean(where=own) / clean.mean(where=own),
            "the mean size of all": np.abs(covered).mean() / np.abs(clean).mean(),
        }
        return [
            (f"{what} {ratio:.2f}×", int(ratio < 0.9) - int(ratio > 1.1)) for what, ratio in ratios.items()
        ]

    def figures(self) -> Iterator[Figure]:
        sweep = self._case.sweeps["cnr"]
        probe = int(np.argmax(sweep.correct[sweep.best]))
        return (self._figure(probe, n, name) for n, name in enumerate(TITLES))

    def _figure(self, probe: int, n: int, name: str) -> Figure:
        own, codes = self._labels == self._case.probes.person[probe], self._codes[:, probe]
        series = {"other people": (~own, "0.6", 0.6), "the right person": (own, "C3", 1.2)}

        def draw(axes: list[Axes]) -> None:
            for ax, patch, values in zip(axes, grid_cells(self._size, self._grid), codes[n], strict=True):
                for label, (among, colour, width) in series.items():
                    ax.vlines(np.flatnonzero(among), 0, values[among], colour, linewidth=width, label=label)
                ax.set_ylim(1.1 * codes.min(), 1.1 * codes.max())
                inset = ax.inset_axes((0.75, 0.66, 0.25, 0.34))
                inset.imshow(
                    self._images[n, probe][patch], cmap="gray", vmin=0, vmax=255, interpolation="none"
                )
                inset.set_axis_off()
                inset.set_zorder(1)  # under the coefficients

        panels = [f"patch {patch + 1}" for patch in range(len(codes[n]))]
        points = [
            {
                "panel": panel,
                "series": list(series)[int(own[sample])],
                "sample": sample,
                "coefficient": f"{value:.4g}",
            }
            for panel, values in zip(panels, codes[n], strict=True)
            for sample, value in enumerate(values)
        ]
        heading = f"{TITLES[name]}: coefficients at {settings(self._penalties)}"
        plot = Plot(
            heading, panels, draw, "sample, real or virtual", "coefficient", (2.8, 1.7), self._grid[1]
        )
        caption = f"{heading}. It is the first ORL probe that CNR gets right when clean. "
        caption += self._data.listing.credit
        return plot.figure(f"coefficients-{name}", f"Coefficients of the {name} probe", caption, points)
