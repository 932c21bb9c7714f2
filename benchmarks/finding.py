"""How often each detector finds the person meant, and scenery. Writes reports/finding.md.

Needs dlib set up, and `lfw-pairs` in FEWFACE_DATA. The people are those that no detector was tuned on.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import cv2
import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks.page import ROOT, table
from benchmarks.stranger_data import is_set_aside, lfw_people, listing_of
from fewface.datasets.content import read_records
from fewface.detectors.base import Detector
from fewface.detectors.catalog import load_detector
from fewface.detectors.face_search import faces_in
from fewface.files.atomic import write_if_changed
from fewface.imaging.decode import read_image
from fewface.imaging.geometry import scaled

_MIDDLE, _WIDTH = 124.5 + 124.5j, 115  # where LFW's own detector has put the person meant
_MASK = np.array(
    [(80, 135), (125, 129), (170, 135), (168, 160), (148, 188), (125, 194), (102, 188), (82, 160)]
)
_CLOTH = (150, 190, 230), (240, 240, 240), (25, 25, 25)


class Scene(NamedTuple):
    rgb: np.ndarray
    centre: complex | None = _MIDDLE  # None if there is no face
    width: float = _WIDTH
    turn: int = 0


def photos(n: int | None, seed: int) -> Iterator[np.ndarray]:
    listing = listing_of("lfw")
    fresh = [r for r in listing.records if not is_set_aside(r.person) and r.person not in lfw_people()]
    chosen = [fresh[i] for i in np.random.default_rng(seed).permutation(len(fresh))[:n]]
    return (read_image(content) for _, content in read_records(listing, chosen))


def turned(n: int) -> Iterator[Scene]:
    for i, rgb in enumerate(photos(n, 1)):
        yield Scene(np.rot90(rgb, 1 + i % 3).copy(), turn=1 + i % 3)


def masked(n: int) -> Iterator[Scene]:
    for i, rgb in enumerate(photos(n, 2)):
        yield Scene(cv2.fillPoly(rgb, [_MASK], _CLOTH[i % 3], cv2.LINE_AA))


def far(n: int) -> Iterator[Scene]:
    rng, side = np.random.default_rng(3), round(250 * 60 / _WIDTH)
    for i, rgb in enumerate(photos(n, 3)):
        scene, (x, y) = scaled(load_sample_images().images[i % 2], (3000, 4000)), rng.integers(0, 2800, 2)
        scene[y : y + side, x : x + side] = scaled(rgb, (side, side))
        yield Scene(scene, complex(x + side / 2, y + side / 2), 60)


def scenery(n: int) -> Iterator[Scene]:
    """Cuts of scikit-learn's two photos, and the clothes at the foot of LFW's."""
    rng, clothes = np.random.default_rng(4), photos(n, 4)
    for i in range(n):
        photo, (height, width) = load_sample_images().images[i % 2], rng.integers(60, 420, 2)
        top, left = rng.integers(427 - height), rng.integers(640 - width)
        cut = photo[top : top + height, left : left + width] if i % 3 else next(clothes)[200:, 60:190]
        yield Scene(cut.copy(), None)


TESTS: dict[str, Callable[[], Iterable[Scene]]] = {
    "LFW's photos": lambda: map(Scene, photos(None, 0)),
    "turned by 90°, 180° or 270°": lambda: turned(150),
    "with a drawn mask, from nose to chin": lambda: masked(90),
    "60 pixels wide in 12 megapixels": lambda: far(20),
    "scenery and clothes, where any find is false": lambda: scenery(150),
}


def is_found(scene: Scene, detector: Detector) -> bool:
    faces = faces_in(scene.rgb, detector)
    if not faces or scene.centre is None:
        return bool(faces)
    left, right = faces[0].eyes
    upright = abs(np.angle((right - left) * 1j**scene.turn)) < 1
    near = abs(faces[0].centre - scene.centre) < 0.35 * scene.width
    return bool(upright and near and 0.5 < faces[0].size / scene.width < 1.7)


def measured(scenes: Iterable[Scene], detector: Detector) -> str:
    found, seconds = [], 0.0
    for scene in scenes:
        start = time.process_time()
        found.append(is_found(scene, detector))
        seconds += time.process_time() - start
    return f"{sum(found):,} of {len(found):,} ({np.mean(found):.1%}), {1000 * seconds / len(found):,.0f} ms"


def main() -> None:
    cv2.setNumThreads(1)
    detectors, rows = {name: load_detector(name, Path()) for name in ("dlib", "haar")}, []
    for name, scenes in TESTS.items():
        rows.append({"photos": name} | {own: measured(scenes(), detectors[own]) for own in detectors})
        click.echo(" | ".join(rows[-1].values()), err=True)
    write_if_changed(ROOT / "reports" / "finding.md", table(rows) + "\n")


if __name__ == "__main__":
    main()
