"""Running the Haar cascades that come with OpenCV's wheel."""

import threading
from pathlib import Path

import cv2
import numpy as np

from fewface.imaging.opencv_version import require_opencv_4

_per_thread = threading.local()  # A cascade holds its working images, so threads cannot share one.


def accepted_windows(
    name: str, grey: np.ndarray, min_size: float, max_size: float, step: float = 1.1, neighbours: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and the widths of all windows that the cascade `name` accepts.

    Centres are complex numbers x + iy, measured from the image's centre. The widths tried run from `min_size`
    to `max_size` pixels, each `step` times the last. If `neighbours` is not 0, overlapping windows are
    merged, and only groups of more than that many are returned.
    """
    cascades = vars(_per_thread)
    if name not in cascades:
        require_opencv_4()
        # OpenCV cannot open a path with accents on Windows, so it is handed the text.
        text = (Path(cv2.__file__).parent / "data" / f"haarcascade_{name}.xml").read_text("latin-1")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        cascades[name] = cv2.CascadeClassifier()
        cascades[name].read(storage.getFirstTopLevelNode())
    boxes = cascades[name].detectMultiScale(
        grey, step, minNeighbors=neighbours, minSize=(round(min_size),) * 2, maxSize=(round(max_size),) * 2
    )
    rows = np.asarray(boxes, dtype=float).reshape(-1, 4)
    x, y, width, height = rows[np.lexsort(rows.T[::-1])].T  # OpenCV's threads report in any order.
    return x + (width - grey.shape[1]) / 2 + 1j * (y + (height - grey.shape[0]) / 2), width
