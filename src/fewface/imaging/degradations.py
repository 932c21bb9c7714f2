"""Synthetic capture conditions, such as blur or a mask, that make different people's photos look alike.

Each function takes a float RGB image, the face coordinates of its pixels and a random generator, which draws
the severity. A face coordinate is a complex number x + iy with the eyes at -0.5 and 0.5, and y pointing down.
Sizes in pixels suit a face whose eyes are about 35 pixels apart.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

Degradation = Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]

_MASK_COLOURS = [(240, 240, 240), (160, 200, 230), (25, 25, 25)]  # White, surgical blue and black.


def degrade(rgb: np.ndarray, eyes: np.ndarray, degradation: Degradation, rng: Generator) -> np.ndarray:
    """Return a degraded copy of a uint8 RGB image. `eyes` are two complex pixel positions x + iy."""
    y, x = np.indices(rgb.shape[:2])
    position = (x + 1j * y - eyes.mean()) / (eyes[1] - eyes[0])
    return degradation(rgb.astype(np.float32), position, rng).clip(0, 255).astype(np.uint8)


def blur(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 4))


def motion_blur(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    return cv2.blur(image, rng.permutation([int(rng.integers(8, 20)), 2]).tolist())


def low_resolution(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    return _resampled(image, rng.uniform(0.11, 0.28), int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])))


def pixelation(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    return _resampled(image, rng.uniform(0.15, 0.35), cv2.INTER_NEAREST)


def overexposure(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    return image * rng.uniform(1.5, 2.5)


def darkness(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    """Underexpose the image, and add sensor noise."""
    dimmed = 255 * (image / 255) ** rng.uniform(1, 2.5) * rng.uniform(0.05, 0.3)
    return dimmed + rng.normal(0, rng.uniform(0, 3), image.shape)


def noise(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    return image + rng.normal(0, rng.uniform(15, 40), image.shape)


def directional_light(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    """Light the face from one side or from above, and leave the rest in shadow."""
    towards_light = ((position - 0.3j) * rng.choice([1, -1, 1j]) * np.exp(1j * rng.normal(0, 0.3))).real
    lit = np.tanh(rng.uniform(1, 6) * (towards_light - rng.uniform(0, 0.3)))
    return image * (0.6 + 0.55 * lit)[..., None]


def cast_shadows(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    """Lay nearly horizontal bands of shadow over the face."""
    phase = (position * np.exp(1j * rng.normal(0, 0.15))).imag * rng.uniform(6, 16) + rng.uniform(0, 7)
    return image * (0.7 + 0.3 * np.tanh(3 * np.sin(phase)))[..., None]


def lens_distortion(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    """Bulge or pinch the face around the nose."""
    from_nose = position - 1j * rng.uniform(0.4, 0.8)
    bulge = rng.choice([-0.5, 1]) * rng.uniform(0.2, 0.5)
    return _warped(image, position, bulge * from_nose * np.exp(-(abs(from_nose) ** 2)))


def lettering(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    """Write eight random capitals across the image, as a watermark does."""
    strokes = np.zeros(position.shape, np.uint8)
    text = "".join(map(chr, rng.integers(ord("A"), ord("Z") + 1, 8)))
    origin = (int(rng.integers(-10, 10)), int(rng.integers(30, 105)))
    cv2.putText(
        strokes, text, origin, cv2.FONT_HERSHEY_DUPLEX, rng.uniform(0.4, 0.9), (1,), int(rng.integers(1, 3))
    )
    return _painted(image, strokes, rng.choice([10, 250]))


def mesh(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    """Cover the whole face with crossing lines or with dots."""
    turned = position * np.exp(1j * rng.uniform(0, np.pi / 2)) * rng.uniform(8, 20)
    waves = np.cos([turned.real + rng.uniform(0, 7), turned.imag + rng.uniform(0, 7)])
    region = waves.max(axis=0) > rng.uniform(0.9, 0.98) if rng.random() < 0.7 else waves.min(axis=0) > 0.5
    return _painted(image, region * rng.uniform(0.6, 1), rng.choice([10, 10, 10, 240]))


def glasses(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    radius = _lens_radius(position, rng)
    rims = abs(radius - 1) < rng.uniform(0.1, 0.25)
    return _painted(image, rims | ((radius > 1) & _bridge_and_arms(position)), rng.uniform(0, 40))


def sunglasses(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    lenses = _lens_radius(position, rng) < 1.1
    return _painted(image, lenses | _bridge_and_arms(position), rng.uniform(0, 40))


def mask(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    x, y = abs(position.real), position.imag
    below_top = y > rng.uniform(0.3, 0.65) + rng.uniform(0, 0.3) * x
    on_face = (x / rng.uniform(0.9, 1.2)) ** 3 + (abs(y - 0.7) / rng.uniform(1, 1.4)) ** 3 < 1
    return _painted(image, below_top & on_face, rng.choice(_MASK_COLOURS))


def smile(image: np.ndarray, position: np.ndarray, rng: Generator) -> np.ndarray:
    """Raise the corners of the mouth, and paint it open with teeth."""
    x, y = position.real, position.imag - rng.uniform(1, 1.15)
    at_corners = np.exp(-((abs(x) - 0.38) ** 2 + y**2) / 0.1)
    image = _warped(image, position, rng.uniform(0.1, 0.3) * at_corners * (0.6 * np.sign(x) - 1j))
    radius = np.hypot(x / rng.uniform(0.4, 0.55), y / rng.uniform(0.15, 0.3))
    mouth = (y > -rng.uniform(0, 0.3) * x**2) & (radius < 1)
    teeth = mouth & (radius < 0.85) & (y < rng.uniform(0.1, 0.2))
    return _painted(_painted(image, mouth, 40), teeth, rng.uniform(190, 250))


def _warped(image: np.ndarray, position: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Move each pixel by its `shift`, which is in face coordinates."""
    y, x = np.indices(position.shape)
    source = (x + 1j * y - shift / (position[0, 1] - position[0, 0])).astype(np.complex64)
    return cv2.remap(
        image, source.real.copy(), source.imag.copy(), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )


def _resampled(image: np.ndarray, scale: float, interpolation: int) -> np.ndarray:
    """Shrink the image by `scale`, and enlarge it again."""
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=interpolation)


def _lens_radius(position: np.ndarray, rng: Generator) -> np.ndarray:
    """Return each pixel's distance from the nearer eye, scaled to 1 on the rim of a rounded lens."""
    x = abs(abs(position.real) - 0.5) / rng.uniform(0.34, 0.45)
    y = abs(position.imag - 0.03) / rng.uniform(0.22, 0.42)
    return np.linalg.norm([x, y], ord=rng.uniform(2, 4), axis=0)


def _bridge_and_arms(position: np.ndarray) -> np.ndarray:
    """Return the mask of the horizontal bar of a pair of glasses."""
    return (abs(position.imag + 0.06) < 0.04) & (abs(position.real) < 1.15)


def _painted(image: np.ndarray, region: np.ndarray, colour: Any) -> np.ndarray:
    """Paint `colour` over a region with soft edges. `region` is a mask, or an opacity from 0 to 1."""
    opacity = cv2.GaussianBlur(region.astype(np.float32), (0, 0), 0.6)[..., None]
    return image * (1 - opacity) + opacity * colour
