"""Synthetic capture conditions, such as blur or a mask, under which thresholds are measured.

They are drawn differently from those of fewface's cohort. Each `Condition` changes an RGB photo, given its
eyes as two complex pixel positions x + iy. Every photo gets exactly the same condition, which is the worst
case for telling people apart.

Shapes and lengths are in face coordinates: complex numbers with the left eye at 0 and the right one at 1.
"""

import io
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

Condition = Callable[[np.ndarray, np.ndarray], np.ndarray]
_BLACK = (20, 20, 20)


def _eye_distance(eyes: np.ndarray) -> float:
    return float(abs(eyes[1] - eyes[0]))


def _to_pixels(eyes: np.ndarray, *points: complex) -> np.ndarray:
    """Return the integer pixel positions (x, y) of points that are given in face coordinates."""
    pixels = eyes[0] + (eyes[1] - eyes[0]) * np.array(points)
    return np.rint(np.column_stack([pixels.real, pixels.imag])).astype(np.int32)


def _face_coordinates(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """Return the face coordinates of every pixel."""
    y, x = np.indices(rgb.shape[:2])
    return (x + 1j * y - eyes[0]) / (eyes[1] - eyes[0])


def _noise(rgb: np.ndarray, deviation: float) -> np.ndarray:
    """Return Gaussian noise, seeded by the photo so that each photo gets different noise."""
    return np.random.default_rng(int(rgb.sum())).normal(0, deviation, rgb.shape)


def _blur(width: float, rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), width * _eye_distance(eyes))


def _resample(pixels: int, interpolation: int, rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """Return the photo shrunk until its eyes are `pixels` apart, and enlarged again."""
    scale = pixels / _eye_distance(eyes)
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, rgb.shape[1::-1], interpolation=interpolation)


def _relight(gain: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """Return the photo with each pixel multiplied by the `gain` at its face coordinates."""
    return rgb * gain(_face_coordinates(rgb, eyes))[..., None]


def _fill_polygon(
    corners: list[complex], colour: tuple[int, ...], rgb: np.ndarray, eyes: np.ndarray
) -> np.ndarray:
    return cv2.fillPoly(rgb.copy(), [_to_pixels(eyes, *corners)], colour, cv2.LINE_AA)


def _draw_lines(
    lines: list[list[complex]], colour: tuple[int, ...], width: float, rgb: np.ndarray, eyes: np.ndarray
) -> np.ndarray:
    thickness = max(1, round(width * _eye_distance(eyes)))
    return cv2.polylines(
        rgb.copy(), [_to_pixels(eyes, *line) for line in lines], False, colour, thickness, cv2.LINE_AA
    )


def _ellipse(centre: complex, width: float, height: float, turn: float = 1) -> list[complex]:
    """Return points on the share `turn` of an ellipse, whose semi-axes are `width` and `height`."""
    angles = np.linspace(0, 2 * np.pi * turn, 33)
    return list(centre + width * np.cos(angles) + 1j * height * np.sin(angles))


def _warp(shift: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """Return the photo with its content moved by `shift`, which is a function of face coordinates."""
    position = _face_coordinates(rgb, eyes)
    source = (eyes[0] + (eyes[1] - eyes[0]) * (position - shift(position))).astype(np.complex64)
    return cv2.remap(
        rgb, source.real.copy(), source.imag.copy(), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )


def _smile(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    def lift_corners(position: np.ndarray) -> np.ndarray:
        left, right = (
            np.exp(-(abs(position - corner) ** 2) / 0.09) for corner in (0.12 + 1.12j, 0.88 + 1.12j)
        )
        return 0.2 * (left * (-0.6 - 1j) + right * (0.6 - 1j))

    mouth = _ellipse(0.5 + 1.05j, 0.5, 0.26, turn=0.5)
    teeth = _ellipse(0.5 + 1.05j, 0.42, 0.14, turn=0.5)
    rgb = _fill_polygon(mouth, (60, 20, 20), _warp(lift_corners, rgb, eyes), eyes)
    return _fill_polygon(teeth, (215, 210, 200), rgb, eyes)


def _sunglasses(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    for centre in (0.03j, 1 + 0.03j):
        rgb = _fill_polygon(_ellipse(centre, 0.44, 0.3), _BLACK, rgb, eyes)
    return _draw_lines([[-0.6 - 0.1j, 1.6 - 0.1j]], _BLACK, 0.07, rgb, eyes)


def _mask(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    corners = [-0.5 + 0.5j, 0.5 + 0.3j, 1.5 + 0.5j, 1.35 + 1.4j, 0.5 + 1.85j, -0.35 + 1.4j]
    pleats = [[-0.3 + height * 1j, 1.3 + height * 1j] for height in (0.8, 1.05, 1.3)]
    return _draw_lines(
        pleats, (130, 170, 205), 0.02, _fill_polygon(corners, (160, 200, 230), rgb, eyes), eyes
    )


def _scarf(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    cloth = np.random.default_rng(1).uniform(30, 220, (24, 24, 3))
    cloth = cv2.resize(cloth, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return np.where((_face_coordinates(rgb, eyes).imag > 0.8)[..., None], cloth, rgb)


def _jpeg(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=5)
    return np.array(Image.open(file))


def _watermark(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    origin = _to_pixels(eyes, -0.6 + 0.8j)[0].tolist()
    size = _eye_distance(eyes) / 50
    return cv2.putText(
        rgb.copy(), "SAMPLE", origin, cv2.FONT_HERSHEY_SIMPLEX, size, (250, 250, 250), 2, cv2.LINE_AA
    )


def _scattered_lines(
    seed: int, count: int, length: float, angle: float, spread: float
) -> list[list[complex]]:
    """Return straight lines all over the face, whose directions vary by `spread` around `angle`."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-0.6, 1.6, count) + 1j * rng.uniform(-0.9, 1.8, count)
    halves = length / 2 * np.exp(1j * rng.normal(angle, spread, count))
    return [[centre - half, centre + half] for centre, half in zip(centres, halves, strict=True)]


def _face_paint(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    position = _face_coordinates(rgb, eyes) - (0.5 + 0.5j)
    painted = (np.sin(5 * np.angle(position) + 4 * abs(position)) > 0.3) & (abs(position) < 1.3)
    return np.where(painted[..., None], 0.4 * rgb + np.array([10, 20, 70]), rgb)


def _reflection(rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    scene = cv2.resize(load_sample_image("china.jpg"), rgb.shape[1::-1], interpolation=cv2.INTER_AREA)
    return 0.65 * rgb + 0.35 * scene


_GLASSES = [_ellipse(0, 0.38, 0.38), _ellipse(1, 0.38, 0.38), [0.38, 0.62], [-0.38, -0.65], [1.38, 1.65]]

DEVELOPMENT: dict[str, Condition] = {
    "blur": partial(_blur, 0.085),
    "slight blur": partial(_blur, 0.05),
    "low resolution": partial(_resample, 6, cv2.INTER_CUBIC),
    "darkness": lambda rgb, eyes: 0.15 * rgb + _noise(rgb, 1.5),
    "side light": partial(_relight, lambda position: 0.65 + 0.55 * np.tanh(3 * (position.real - 0.5))),
    "smile": _smile,
    "glasses": partial(_draw_lines, _GLASSES, _BLACK, 0.07),
    "sunglasses": _sunglasses,
    "mask": _mask,
    "scarf": _scarf,
    "hat": partial(
        _fill_polygon, [-0.9 - 0.28j, 0.5 - 0.2j, 1.9 - 0.28j, 1.5 - 1.6j, -0.5 - 1.6j], (30, 30, 90)
    ),
    "motion blur": lambda rgb, eyes: cv2.blur(rgb, (round(0.35 * _eye_distance(eyes)), 1)),
    "noise": lambda rgb, eyes: rgb + _noise(rgb, 25),
    "JPEG artefacts": _jpeg,
    "haze": lambda rgb, eyes: 0.25 * rgb + 150,
    "colour cast": lambda rgb, eyes: rgb * np.array([0.3, 1.1, 1.5]),
    "posterization": lambda rgb, eyes: rgb // 64 * 85,
    "light from above": partial(_relight, lambda position: 0.65 - 0.55 * np.tanh(3 * (position.imag - 0.2))),
    "wide-angle lens": partial(
        _warp, lambda position: 0.4 * (position - 0.5 - 0.6j) * np.exp(-(abs(position - 0.5 - 0.6j) ** 2))
    ),
    "hand": partial(_fill_polygon, _ellipse(1.1 + 0.9j, 0.5, 0.9), (205, 155, 130)),
    "watermark": _watermark,
    "wire fence": partial(
        _relight,
        lambda position: 0.3 + 0.7 * (abs(np.cos(9 * position.real) - np.cos(9 * position.imag)) > 0.15),
    ),
    "cracked glass": partial(_draw_lines, _scattered_lines(0, 16, 1.6, 0, 2), (235, 235, 235), 0.025),
    "dotted veil": partial(
        _relight, lambda position: 1 - 0.6 * (np.cos(16 * position.real) + np.cos(16 * position.imag) > 1.3)
    ),
}
"""These, or conditions like them, served to tune the score normalization."""

HELD_OUT: dict[str, Condition] = {
    "beard": partial(
        _fill_polygon, [-0.4 + 0.7j, 0.5 + 1.35j, 1.4 + 0.7j, 1.1 + 1.8j, -0.1 + 1.8j], (45, 35, 30)
    ),
    "eye patch": partial(_fill_polygon, _ellipse(0, 0.38, 0.33), _BLACK),
    "spotlight": partial(_relight, lambda position: 1.3 * np.exp(-(abs(position - 0.5 - 0.5j) ** 2) / 0.6)),
    "rain": partial(_draw_lines, _scattered_lines(1, 70, 0.3, 1.35, 0.03), (200, 205, 215), 0.02),
    "face paint": _face_paint,
    "window reflection": _reflection,
    "oversharpening": lambda rgb, eyes: 5.0 * rgb - 4.0 * _blur(0.05, rgb, eyes),
    "double image": lambda rgb, eyes: (
        0.5 * rgb + 0.5 * np.roll(rgb, round(0.2 * _eye_distance(eyes)), axis=0)
    ),
}
"""These played no part in the tuning, and the cohort has nothing like them."""


def apply_condition(condition: Condition, rgb: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """Return a uint8 copy of a photo under a condition."""
    return np.clip(condition(rgb, eyes), 0, 255).astype(np.uint8)
