"""CNR's coefficients for clean and occluded patches, as the CNR paper's Figures 5 and 6 show them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fewface.evaluation.identification.case import Case
from fewface.imaging.occlusion import occlude
from fewface.imaging.patches import grid_cells, patch_rows
from fewface.imaging.resize import resize_images
from fewface.reporting.document import Figure, format_setting
from fewface.reporting.plots.style import Plot
from fewface.reporting.study import StudyDataset
from fewface.studies.claims import ClaimEvidence, sign_of_reduction

SCARF_FRACTION = 0.4  # The part of each face that the synthetic scarf hides.
CONDITION_TITLES = {"clean": "A clean probe", "occluded": f"A synthetic scarf over {SCARF_FRACTION:.0%}"}


class CNRCoefficients:
    """The coefficients of every probe of a case with one split, both clean and under a scarf.

    CNR is fitted again for this, with the penalties that were best on the test set.
    """

    def __init__(self, data: StudyDataset, case: Case) -> None:
        # This import is slow, and no other report needs scikit-learn.
        from fewface.classifiers.cnr.classifier import CNRClassifier

        assert data.patches is not None and data.faces is not None
        self._data = data
        self._case = case
        self._size, self._grid = data.patches.size, data.patches.grid
        sweep = case.sweeps["cnr"]
        best = sweep.fixed | sweep.swept[sweep.best_test_point]
        self._penalties: dict[str, Any] = {name: best[name] for name in ("ridge", "locality") if name in best}
        samples, labels = data.virtual_gallery(case)
        order = np.argsort(labels, kind="stable")
        self._labels = labels[order]
        cnr = CNRClassifier(n_patches=math.prod(self._grid), **self._penalties)
        cnr.fit(patch_rows(samples[order], self._grid, data.patches.normalize), self._labels)

        faces = data.faces[case.probes.image]
        rng = np.random.default_rng(case.seed)
        occluded = np.stack([occlude(face, "scarf", SCARF_FRACTION, rng) for face in faces])
        images = resize_images(np.concatenate([faces, occluded]), self._size)
        coefficients = cnr.encode(patch_rows(images, self._grid, data.patches.normalize))
        # These are (2, probes, height, width) and (2, probes, patches, samples): clean, then occluded.
        self._images = images.reshape(2, len(faces), *self._size)
        self._coefficients = coefficients.reshape(2, len(faces), -1, len(labels))

    def evidence(self) -> ClaimEvidence:
        """Return whether the scarf shrinks the coefficients of the bottom row of patches by over a tenth."""
        clean, occluded = self._coefficients[:, :, -self._grid[1] :]
        genuine = (self._labels == self._case.probes.person[:, None])[:, None]
        ratios = {
            "the right person's mean": occluded.mean(where=genuine) / clean.mean(where=genuine),
            "the mean size of all": np.abs(occluded).mean() / np.abs(clean).mean(),
        }
        return [(f"{label} {ratio:.2f}×", sign_of_reduction(ratio)) for label, ratio in ratios.items()]

    def figures(self) -> Iterator[Figure]:
        """Yield a plot for each condition, of the first probe that is identified correctly when clean."""
        sweep = self._case.sweeps["cnr"]
        probe = int(np.argmax(sweep.correct[sweep.best_test_point]))
        for condition, name in enumerate(CONDITION_TITLES):
            yield self._figure(probe, condition, name)

    def _figure(self, probe: int, condition: int, name: str) -> Figure:
        """Return a plot with a panel for each patch, which shows its coefficients and its pixels."""
        genuine = self._labels == self._case.probes.person[probe]
        both_conditions = self._coefficients[:, probe]  # They share the range of the vertical axis.
        coefficients = both_conditions[condition]
        image = self._images[condition, probe]
        series = {"other people": (~genuine, "0.6", 0.6), "the right person": (genuine, "C3", 1.2)}

        def draw(axes: list[Axes]) -> None:
            for ax, patch, values in zip(axes, grid_cells(self._size, self._grid), coefficients, strict=True):
                for label, (among, colour, width) in series.items():
                    ax.vlines(np.flatnonzero(among), 0, values[among], colour, linewidth=width, label=label)
                ax.set_ylim(1.1 * both_conditions.min(), 1.1 * both_conditions.max())
                inset = ax.inset_axes((0.75, 0.66, 0.25, 0.34))
                inset.imshow(image[patch], cmap="gray", vmin=0, vmax=255, interpolation="none")
                inset.set_axis_off()
                inset.set_zorder(1)  # The coefficients are drawn over it.

        panels = [f"patch {patch + 1}" for patch in range(len(coefficients))]
        points = [
            {
                "panel": panel,
                "series": "the right person" if genuine[sample] else "other people",
                "sample": sample,
                "coefficient": f"{value:.4g}",
            }
            for panel, values in zip(panels, coefficients, strict=True)
            for sample, value in enumerate(values)
        ]
        heading = f"{CONDITION_TITLES[name]}: coefficients at {format_setting(self._penalties)}"
        plot = Plot(
            heading, panels, draw, "sample, real or virtual", "coefficient", (2.8, 1.7), self._grid[1]
        )
        caption = f"{heading}. It is the first ORL probe that CNR identifies correctly when clean. "
        caption += self._data.listing.credit
        return plot.figure(f"coefficients-{name}", f"Coefficients of the {name} probe", caption, points)
