"""The cohort: background faces that play impostors, in ordinary and in degraded conditions.

They are the 40 people of the installed `orl-sample`. Every array of cohort faces starts with `N_ORDINARY`
ordinary ones, followed by 20 for each of `DEGRADATIONS`, and face `i` shows person `i % N_PEOPLE`.
"""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from fewface.datasets.catalog import list_dataset
from fewface.detectors.base import main_face
from fewface.detectors.builtin.haar import HAAR
from fewface.features.base import View
from fewface.files.array_cache import load_cached_arrays, save_arrays
from fewface.imaging import degradations
from fewface.imaging.frames import COLOUR_CROP, GREY_CROP, CropGeometry
from fewface.imaging.geometry import resize_image, to_grey
from fewface.models.locations import models_folder
from fewface.recognition.preprocessing.dataset import load_faces

N_PEOPLE = 40
N_ORDINARY = 120  # Three photos of each person.
N_PER_DEGRADATION = 20
DEGRADATIONS = (
    degradations.blur,
    degradations.motion_blur,
    degradations.low_resolution,
    degradations.pixelation,
    degradations.overexposure,
    degradations.cast_shadows,
    degradations.glasses,
    degradations.sunglasses,
    degradations.mask,
    degradations.smile,
    degradations.lettering,
    degradations.lens_distortion,
    degradations.darkness,
    degradations.noise,
    degradations.directional_light,
    degradations.mesh,
)

CropStyle = Literal["aligned", "head", "tight"]
"""Aligned by fewface, or cut as prepared crops are: a whole head as in ORL, or tight as in Yale B."""

_N_PHOTOS = 9  # Every person of orl-sample has at least this many.
_MEAN_EYES = np.array([29 + 54j, 62 + 54j])  # The eyes of ORL's mean face.
_TIGHT = CropGeometry(GREY_CROP.shape, 21 + 27j, 74 + 27j)  # A face that is cut from cheek to cheek.
_SKIN_TINT = (1.15, 0.9, 0.75)  # ORL is grey, so half of the people are tinted to resemble colour photos.


@cache
def portraits() -> NDArray[np.uint8]:
    """Return the RGB images of `orl-sample`, indexed by photo and then by person."""
    with tempfile.TemporaryDirectory() as empty:
        listing = list_dataset("orl-sample", Path(empty), Path(empty), download=False)
    grey = load_faces(listing, "none", None).images
    person = np.array([record.person for record in listing.records])
    by_person = [grey[person == name][:_N_PHOTOS] for name in dict.fromkeys(person)]
    return np.stack([np.stack(by_person, axis=1)] * 3, axis=-1)


@cache
def portrait_eyes() -> np.ndarray:
    """Return the eyes in each person's first three `portraits`, indexed by photo, person and eye."""
    photos = np.concatenate(portraits()[: N_ORDINARY // N_PEOPLE])
    return _cached_for_each(photos, _find_eyes, "eyes").reshape(-1, N_PEOPLE, 2)


def with_skin_tint(rgb: np.ndarray) -> NDArray[np.uint8]:
    """Return grey RGB images in the colour of skin."""
    return (rgb * np.array(_SKIN_TINT)).clip(0, 255).astype(np.uint8)


def cohort_faces(view: View, style: CropStyle = "aligned", n_faces: int | None = None) -> NDArray[np.uint8]:
    """Return all cohort faces, or the first `n_faces`. The view "head" is aligned in every style."""

    def crop(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
        if view == "grey":
            grey, frame = to_grey(rgb), _TIGHT if style == "tight" else GREY_CROP
            return resize_image(grey, GREY_CROP.shape) if style == "head" else frame.align(grey, *eyes)
        return (
            COLOUR_CROP.align(rgb, *eyes)
            if view == "head" or style == "aligned"
            else resize_image(rgb, COLOUR_CROP.shape)
        )

    return np.stack([crop(rgb, eyes) for rgb, eyes in _photos()[:n_faces]])


def cohort_embeddings(extract: Callable[[np.ndarray], np.ndarray], model: str) -> NDArray[np.float32]:
    """Return a face model's embeddings of the cohort. `model` identifies its weights and settings."""
    return _cached_for_each(cohort_faces("head"), lambda head: extract(head[None])[0], model)


def _cached_for_each(images: np.ndarray, compute: Callable[[np.ndarray], np.ndarray], key: str) -> np.ndarray:
    """Return a result for each image. This can take a minute, so it is cached beside the face models.

    A cached copy is used only if `compute` still gives its first result.
    """
    file = models_folder() / "cohort" / f"{hashlib.sha256(key.encode() + images.tobytes()).hexdigest()}.npz"
    cached = load_cached_arrays(file, ["results"])
    if cached and np.allclose(cached["results"][0], compute(images[0]), atol=1e-4):
        return cached["results"]
    progress = tqdm(
        images, "preparing the cohort, once on this machine", unit="face", delay=2, leave=False, disable=None
    )
    results = np.array([compute(image) for image in progress])
    with suppress(OSError):  # A read-only home folder only costs the time again.
        save_arrays(file, {"results": results})
    return results


def _find_eyes(rgb: np.ndarray) -> np.ndarray:
    face = main_face(HAAR.scan_upright(rgb), rgb.shape)
    return face.eyes if face else _MEAN_EYES


@cache
def _photos() -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each cohort photo with its eye positions."""
    photos = np.concatenate(portraits()[: N_ORDINARY // N_PEOPLE])
    photos[1::2] = with_skin_tint(photos[1::2])
    ordinary = list(zip(photos, np.concatenate(portrait_eyes()), strict=True))
    rng, degraded = np.random.default_rng(0), []
    for number in range(N_PER_DEGRADATION * len(DEGRADATIONS)):
        rgb, eyes = ordinary[number % N_ORDINARY]
        degraded.append(
            (degradations.degrade(rgb, eyes, DEGRADATIONS[number // N_PER_DEGRADATION], rng), eyes)
        )
    return ordinary + degraded
