"""The speed of a gallery with the face model `sface`, against a plain OpenCV script with the same networks.

It needs `sface` to be set up, and `lfw-pairs` in FEWFACE_DATA.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks.commands import measure_fewface
from benchmarks.galleries import write_lfw_photos
from benchmarks.page import markdown_table
from benchmarks.timing import time_call
from fewface import Gallery
from fewface.files.atomic import sha256_of
from fewface.imaging.decode import read_image
from fewface.models.catalog import SFACE
from fewface.models.locations import locate_model_files, models_folder

_SCRIPT_SIDE = 640  # The script reduces a photo's long side to this many pixels before it detects faces.
_SIZES = {"250x250": (250, 250), "1280x720": (1280, 720), "12 megapixels": (4000, 3000)}
_N_PROBES = 40
_GRAIN = 2  # The deviation of the noise that gives an enlarged photo about the file size of a camera's.


class PlainScript:
    """Identification as OpenCV's tutorial does it."""

    def __init__(self, photos: list[Path]) -> None:
        detector_file, network_file = map(str, locate_model_files(SFACE))
        self._detector = cv2.FaceDetectorYN.create(detector_file, "", (320, 320), 0.8)
        self._network = cv2.FaceRecognizerSF.create(network_file, "")
        self._names = [photo.parent.name for photo in photos]
        self._embeddings = np.array([self._embed(photo) for photo in photos])

    def identify(self, photo: Path) -> str:
        return self._names[(self._embeddings @ self._embed(photo)).argmax()]

    def _embed(self, photo: Path) -> np.ndarray:
        image = cv2.imread(str(photo))
        if (scale := _SCRIPT_SIDE / max(image.shape)) < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale)
        self._detector.setInputSize(image.shape[1::-1])
        faces = self._detector.detect(image)[1]
        largest = faces[(faces[:, 2] * faces[:, 3]).argmax()]
        embedding = self._network.feature(self._network.alignCrop(image, largest)).ravel()
        return embedding / np.linalg.norm(embedding)


def _write_scenes(probes: list[Path], size: tuple[int, int], folder: Path) -> list[Path]:
    """Write each probe, enlarged in front of scenery, as a JPEG of this size. Return the paths."""
    if size == _SIZES["250x250"]:
        return probes
    rng, (width, height), scenes = np.random.default_rng(0), size, []
    grain = rng.normal(0, _GRAIN, (height, width, 1)).astype(np.float32)
    for number, probe in enumerate(probes):
        scene = cv2.resize(load_sample_images().images[number % 2], size, interpolation=cv2.INTER_CUBIC)
        side = round(height * rng.uniform(0.4, 0.9))
        left, top = rng.integers(width - side), rng.integers(height - side)
        scene[top : top + side, left : left + side] = cv2.resize(read_image(probe), (side, side))
        scenes.append(folder / f"{width}" / probe.parent.name / probe.name)
        scenes[-1].parent.mkdir(parents=True, exist_ok=True)
        bgr = (scene[..., ::-1] + grain).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(scenes[-1]), bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])
    return scenes


def _compare(gallery: Gallery, script: PlainScript, photos: list[Path]) -> dict[str, str]:
    """Return the mean times on one thread, where the two take turns on each photo, and their accuracies."""
    calls = [lambda photo: gallery.identify(photo, closed_set=True)["label"], script.identify]
    results = [[time_call(partial(call, photo)) for call in calls] for photo in [photos[0], *photos]][1:]
    ours, theirs = 1000 * np.mean([[seconds for seconds, _ in pair] for pair in results], axis=0)
    correct = np.sum(
        [
            [label == photo.parent.name for _, label in pair]
            for photo, pair in zip(photos, results, strict=True)
        ],
        axis=0,
    )
    return {
        "`Gallery.identify`": f"{ours:.1f} ms",
        "plain script": f"{theirs:.1f} ms",
        "ratio": f"{theirs / ours:.1f}x",
        f"correct of {len(photos)}, fewface and script": f"{correct[0]} and {correct[1]}",
    }


def _two_core_gain(gallery: Gallery, photos: list[Path]) -> str:
    """Return how many times as fast `identify_many` is on two threads as on one, at the best of three."""
    seconds = {"1": np.inf, "2": np.inf}
    for n_threads in 3 * list(seconds):
        with patch.dict(os.environ, OMP_NUM_THREADS=n_threads):
            seconds[n_threads] = min(seconds[n_threads], time_call(partial(gallery.identify_many, photos))[0])
    return f"{seconds['1'] / seconds['2']:.1f}x"


def _frames_per_second(gallery: Gallery, photos: list[Path], video: Path) -> list[dict[str, str]]:
    """Write the photos as a video, and return the rates of the recipes in docs/video.md."""
    frames = [cv2.imread(str(photo)) for photo in photos]
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 25, frames[0].shape[1::-1])
    for frame in frames:
        for _ in range(5):
            writer.write(frame)
    writer.release()

    def read_frames() -> Iterator[np.ndarray]:
        capture = cv2.VideoCapture(str(video))
        while (frame := capture.read()[1]) is not None:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    recipes = {
        "frame by frame, main face": lambda: list(map(gallery.identify, read_frames())),
        "frame by frame, all faces": lambda: list(map(gallery.identify_all, read_frames())),
        "`identify_many`, two cores": lambda: gallery.identify_many(read_frames()),
    }
    return [
        {"a 1280x720 video": name, "frames per second": f"{5 * len(frames) / time_call(recipe)[0]:.0f}"}
        for name, recipe in recipes.items()
    ]


def _commands(folder: Path, probes: list[Path]) -> list[dict[str, str]]:
    """Return the time and memory of the commands with one photo each of LFW's 4,281 people."""
    variables = {
        "FEWFACE_MODELS": str(models_folder()),
        "FEWFACE_SFACE": str(locate_model_files(SFACE)[0].parent),
    }
    command = partial(measure_fewface, folder, **variables)
    gallery = ("--gallery", "people.gallery")
    measurements = {
        "`enroll`": command("enroll", "people", *gallery),
        "`enroll` of one more person": command("enroll", "newcomer", *gallery),
        "`identify` of one photo": min(command("identify", probe, *gallery) for probe in probes[:5]),
        "`identify` of all 4,280 enrolled photos": command("identify", "people", *gallery),
    }
    return [{"4,281 people, two cores": name, "measured": str(cost)} for name, cost in measurements.items()]


def run() -> str:
    """Return the Markdown tables of one photo, of video and of a large gallery."""
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        probes = write_lfw_photos(folder)
        people = list(
            dict.fromkeys(
                [
                    *(probe.parent.name for probe in probes[:-1]),
                    *sorted(path.name for path in folder.glob("people/*")),
                ]
            )
        )[:100]
        enrolled = [next((folder / "people" / person).iterdir()) for person in people]
        gallery, script = Gallery(), PlainScript(enrolled)
        gallery.enroll(dict(zip(people, enrolled, strict=True)), method="sface")
        scenes = {title: _write_scenes(probes[:_N_PROBES], size, folder) for title, size in _SIZES.items()}
        rows = [
            {
                "photo": title,
                **_compare(gallery, script, photos),
                "`identify_many`, two cores against one": _two_core_gain(gallery, 5 * photos),
            }
            for title, photos in scenes.items()
        ]
        video = _frames_per_second(gallery, scenes["1280x720"], folder / "clip.mp4")
        commands = _commands(folder, probes)
    is_sface = sha256_of(locate_model_files(SFACE)[1]) == SFACE.files[1].sha256
    network = "The network is SFace." if is_sface else "The network is a MobileFaceNet in the place of SFace."
    return "\n\n".join([network, *map(markdown_table, (rows, video, commands))])
