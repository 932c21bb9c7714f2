"""Where the eyes lie in the crops that face finding makes."""

from typing import Literal, NamedTuple

import numpy as np

from fewface.imaging.geometry import window

ImageView = Literal["grey", "colour", "head"]
"""The face in grey; in colour, which is the head where faces are aligned; or the aligned head in any case."""


class Frame(NamedTuple):
    """A crop's (height, width), and its left and right eye as complex numbers x + iy."""

    shape: tuple[int, int]
    left: complex
    right: complex

    def cut(self, image: np.ndarray, left: complex, right: complex) -> np.ndarray:
        """Turn, scale and crop an image so that the eyes given land on this frame's."""
        return window(image, left, (right - left) / (self.right - self.left), self.shape, anchor=self.left)


# Brow to chin and cheek to cheek, with next to no background.
GREY = Frame((112, 96), 25.5 + 39j, 69.5 + 39j)
# The whole head: wide enough to cut any face network's input from.
COLOUR = Frame((160, 160), 55.5 + 72j, 103.5 + 72j)
