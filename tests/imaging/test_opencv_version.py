from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from fewface.detectors.builtin.haar import HAAR
from fewface.errors import InputError
from fewface.imaging.hog import hog_features


@pytest.mark.parametrize(
    "use",
    [
        lambda: HAAR.scan_upright(np.zeros((99, 99, 3), np.uint8)),
        lambda: hog_features(np.zeros((1, 20, 20), np.uint8), 10, 8),
    ],
)
def test_opencv_5_is_named_as_the_cause(use, monkeypatch):
    monkeypatch.setattr(cv2, "__version__", "5.0.0")
    # A new thread has not loaded any cascade yet.
    with ThreadPoolExecutor(1) as pool, pytest.raises(InputError, match=r"needs OpenCV 4.*OpenCV 5\.0\.0"):
        pool.submit(use).result()
