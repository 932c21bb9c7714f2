"""Colours for any number of series, no two of them the same."""

from functools import cache

import cv2
import numpy as np
from matplotlib.colors import TABLEAU_COLORS, to_hex, to_rgb

LIGHTNESS_RANGE = (20, 78)  # In CIELAB. Darker colours all look black, and lighter ones fade on white.


@cache
def palette(n_colours: int) -> tuple[str, ...]:
    """Return Matplotlib's ten colours, and after them always the one that looks least like all before it."""
    colours = [to_hex(colour) for colour in TABLEAU_COLORS]
    grid = np.indices((12, 12, 12)).reshape(3, -1).T / 11
    rgb = np.vstack([[to_rgb(colour) for colour in colours], grid])
    lab = cv2.cvtColor(rgb[None].astype(np.float32), cv2.COLOR_RGB2Lab)[0]
    distance = np.linalg.norm(lab[:, None] - lab[: len(colours)], axis=2).min(axis=1)
    distance[(lab[:, 0] < LIGHTNESS_RANGE[0]) | (lab[:, 0] > LIGHTNESS_RANGE[1])] = -1
    while len(colours) < n_colours:
        farthest = distance.argmax()
        colours.append(to_hex(tuple(rgb[farthest])))
        distance = np.minimum(distance, np.linalg.norm(lab - lab[farthest], axis=1))
    return tuple(colours[:n_colours])
