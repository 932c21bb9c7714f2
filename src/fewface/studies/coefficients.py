"""CNR's coefficients for clean and covered patches, as the paper's Figures 5 and 6 show them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewface.evaluation.case import Case
from fewface.imaging.occlusion import occlude
from fewface.imaging.patches import grid_cells, patch_rows
from fewface.imaging.resize import resize_images
from fewface.reporting.canvas import finish, panels
from fewface.reporting.document import Figure, settings
from fewface.reporting.study import Data
from fewface.studies.claims import Evidence

COVERED = 0.4
TITLES = {"clean": "A clean probe", "occluded": f"A synthetic scarf over {COVERED:.0%}"}


class Coefficients:
    """The codes of a one-split case's probes at CNR's best grid point, clean and under a scarf."""

    def __init__(self, data: Data, case: Case) -> None:
        from fewface.classifiers.cnr import CNRClassifier  # slow, and no other report needs scikit-learn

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
        own, codes = self._labels == self._case.probes.person[probe], self._codes[:, probe]
        for (name, title), image, code in zip(TITLES.items(), self._images[:, probe], codes, strict=True):
            heading = f"{title}: coefficients at {settings(self._penalties)}"
            axes = panels(len(code), heading, self._grid[1], (4.2, 2.2), sharey=True)
            for ax, patch, values in zip(axes, grid_cells(self._size, self._grid), code, strict=True):
                ax.vlines(np.flatnonzero(~own), 0, values[~own], "0.6", linewidth=1, label="other people")
                ax.vlines(np.flatnonzero(own), 0, values[own], "C3", linewidth=1.5, label="the right person")
                ax.set(xlabel="sample, real or virtual", ylabel="coefficient")
                ax.set_ylim(1.1 * codes.min(), 1.1 * codes.max())
                inset = ax.inset_axes((1.01, 0.3, 0.22, 0.4))
                inset.imshow(image[patch], cmap="gray", vmin=0, vmax=255)
                inset.set_axis_off()
            caption = f"The first ORL probe that CNR gets right when it is clean. {self._data.listing.credit}"
            yield finish(axes, f"coefficients-{name}", caption)
