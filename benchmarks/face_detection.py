"""How often each detector finds the right face, or a face where there is none. Writes reports/finding.md.

It needs dlib and YuNet to be set up, and `lfw-pairs` in FEWFACE_DATA. The people are those on whom no
detector was tuned.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import cv2
import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks.face_samples import is_development_person, lfw_158_people, load_listing
from benchmarks.page import ROOT, markdown_table
from fewface.datasets.content import read_record_images
from fewface.detectors.base import Detector
from fewface.detectors.catalog import load_detector
from fewface.detectors.face_search import detect_faces
from fewface.files.atomic import write_if_changed
from fewface.imaging.decode import read_image
from fewface.imaging.geometry import resize_image

# The centre (x + iy) and the width, in pixels, of the labelled person's face in every LFW photo.
_FACE_CENTRE = 124.5 + 124.5j
_FACE_WIDTH = 115

_MASK_OUTLINE = np.array(
    [(80, 135), (125, 129), (170, 135), (168, 160), (148, 188), (125, 194), (102, 188), (82, 160)]
)
_MASK_COLOURS = (150, 190, 230), (240, 240, 240), (25, 25, 25)


class Scene(NamedTuple):
    """A test photo, with the position of the face that a detector should find in it."""

    rgb: np.ndarray
    centre: complex | None = _FACE_CENTRE  # This is None if there is no face.
    width: float = _FACE_WIDTH
    quarter_turns: int = 0  # How far the photo is rotated anticlockwise.


def lfw_photos(n: int | None, seed: int) -> Iterator[np.ndarray]:
    """Return `n` random photos, or all, of the people of LFW on whom no detector was tuned."""
    listing = load_listing("lfw")
    unseen = [
        record
        for record in listing.records
        if not is_development_person(record.person) and record.person not in lfw_158_people()
    ]
    chosen = [unseen[i] for i in np.random.default_rng(seed).permutation(len(unseen))[:n]]
    return (read_image(content) for _, content in read_record_images(listing, chosen))


def rotated_scenes(n: int) -> Iterator[Scene]:
    """Yield LFW photos that are rotated by 90°, 180° and 270° in turn."""
    for i, rgb in enumerate(lfw_photos(n, 1)):
        yield Scene(np.rot90(rgb, 1 + i % 3).copy(), quarter_turns=1 + i % 3)


def masked_scenes(n: int) -> Iterator[Scene]:
    """Yield LFW photos with a mask drawn from the nose to the chin."""
    for i, rgb in enumerate(lfw_photos(n, 2)):
        yield Scene(cv2.fillPoly(rgb, [_MASK_OUTLINE], _MASK_COLOURS[i % 3], cv2.LINE_AA))


def small_face_scenes(n: int) -> Iterator[Scene]:
    """Yield 12-megapixel landscapes, each with an LFW photo pasted in so that its face is 60 pixels wide."""
    rng = np.random.default_rng(3)
    side = round(250 * 60 / _FACE_WIDTH)
    for i, rgb in enumerate(lfw_photos(n, 3)):
        scene = resize_image(load_sample_images().images[i % 2], (3000, 4000))
        x, y = rng.integers(0, 2800, 2)
        scene[y : y + side, x : x + side] = resize_image(rgb, (side, side))
        yield Scene(scene, complex(x + side / 2, y + side / 2), 60)


def non_face_scenes(n: int) -> Iterator[Scene]:
    """Yield crops of scikit-learn's two sample photos, and of the clothes at the bottom of LFW's."""
    rng = np.random.default_rng(4)
    clothes = lfw_photos(n, 4)
    for i in range(n):
        photo = load_sample_images().images[i % 2]
        height, width = rng.integers(60, 420, 2)
        top, left = rng.integers(427 - height), rng.integers(640 - width)
        crop = photo[top : top + height, left : left + width] if i % 3 else next(clothes)[200:, 60:190]
        yield Scene(crop.copy(), None)


SCENES: dict[str, Callable[[], Iterable[Scene]]] = {
    "LFW's photos": lambda: map(Scene, lfw_photos(None, 0)),
    "turned by 90°, 180° or 270°": lambda: rotated_scenes(150),
    "with a drawn mask, from nose to chin": lambda: masked_scenes(90),
    "60 pixels wide in 12 megapixels": lambda: small_face_scenes(20),
    "scenery and clothes, where any find is false": lambda: non_face_scenes(150),
}


def is_detected(scene: Scene, detector: Detector) -> bool:
    """Return whether the main detection is the scene's face, upright and of about the right size.

    In a scene without a face, any detection counts.
    """
    faces = detect_faces(scene.rgb, detector)
    if not faces or scene.centre is None:
        return bool(faces)
    left, right = faces[0].eyes
    upright = abs(np.angle((right - left) * 1j**scene.quarter_turns)) < 1
    near = abs(faces[0].centre - scene.centre) < 0.35 * scene.width
    return bool(upright and near and 0.5 < faces[0].size / scene.width < 1.7)


def measure_detector(scenes: Iterable[Scene], detector: Detector) -> str:
    """Return a table cell with the number of scenes in which a face is detected, and the CPU time of each."""
    detected = []
    seconds = 0.0
    for scene in scenes:
        start = time.process_time()
        detected.append(is_detected(scene, detector))
        seconds += time.process_time() - start
    milliseconds = 1000 * seconds / len(detected)
    return f"{sum(detected):,} of {len(detected):,} ({np.mean(detected):.1%}), {milliseconds:,.0f} ms"


def main() -> None:
    cv2.setNumThreads(1)
    detectors = {name: load_detector(name, Path()) for name in ("yunet", "dlib", "haar")}
    rows = []
    for title, make_scenes in SCENES.items():
        cells = {name: measure_detector(make_scenes(), detector) for name, detector in detectors.items()}
        rows.append({"photos": title} | cells)
        click.echo(" | ".join(rows[-1].values()), err=True)
    write_if_changed(ROOT / "reports" / "finding.md", markdown_table(rows) + "\n")


if __name__ == "__main__":
    main()
