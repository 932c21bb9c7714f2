"""OpenCV's Haar cascades, which come with its wheel."""

import threading
from pathlib import Path

import cv2
import numpy as np

_loaded = threading.local()  # a cascade keeps its working images inside, so threads cannot share one


def hits(
    name: str, grey: np.ndarray, smallest: float, largest: float, step: float = 1.1, neighbours: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The centres and widths of all the windows that a cascade accepts.

    Centres are complex numbers x + iy, counted from the image's middle. The widths tried run from `smallest`
    to `largest`, each `step` times the last. With `neighbours`, larger groups than that give one each.
    """
    cascades = vars(_loaded)
    if name not in cascades:
        # OpenCV cannot open a path with accents on Windows, so it is handed the text.
        text = (Path(cv2.__file__).parent / "data" / f"haarcascade_{name}.xml").read_text("latin-1")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        cascades[name] = cv2.CascadeClassifier()
        cascades[name].read(storage.getFirstTopLevelNode())
    boxes = cascades[name].detectMultiScale(
        grey, step, minNeighbors=neighbours, minSize=(round(smallest),) * 2, maxSize=(round(largest),) * 2
    )
    rows = np.asarray(boxes, dtype=float).reshape(-1, 4)
    x, y, width, height = rows[np.lexsort(rows.T[::-1])].T  # OpenCV's threads report in any order
    return x + (width - grey.shape[1]) / 2 + 1j * (y + (height - grey.shape[0]) / 2), width
