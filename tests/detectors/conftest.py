from functools import cache

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from fewface.datasets.builtin.orl_sample import ORL_SAMPLE
from fewface.imaging.decode import read_image


@pytest.fixture(scope="session")
def head():
    """Return a function that reads an ORL person's first image, in RGB."""

    @cache
    def read(person):
        ((_, content),) = ORL_SAMPLE.read(ORL_SAMPLE.installed(), [f"s{person}/1.pgm"])
        return read_image(content)

    return read


@pytest.fixture(scope="session")
def scene(head):
    """Return a function that draws heads, each given as (person, x, y, scale, tilt), on a blue photo."""

    def make(*heads, shape=(360, 480)):
        photo = np.full((*shape, 3), (60, 80, 120), dtype=np.uint8)
        for person, x, y, scale, tilt in heads:
            matrix = cv2.getRotationMatrix2D((46, 56), tilt, scale)
            matrix[:, 2] += (x - 46, y - 56)
            cv2.warpAffine(head(person), matrix, shape[::-1], photo, borderMode=cv2.BORDER_TRANSPARENT)
        return photo

    return make


@pytest.fixture(scope="session")
def scenery():
    """Return scraps of a temple and a flower, which have no face and the shape of prepared crops."""
    photos = load_sample_images().images
    return [photos[n % 2][25 * n : 25 * n + 110, 300:396].copy() for n in range(10)]
