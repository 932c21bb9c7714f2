"""The sizes of aligned face crops, and the places of the eyes in them."""

from typing import Literal, NamedTuple

import numpy as np

from fewface.imaging.geometry import warp_window

ImageView = Literal["grey", "colour", "head"]
"""A form of a face image.

"grey" is the grey face. "head" is the aligned head in colour, which face models take. "colour" is the same as
"head" where faces are aligned, and the whole colour image where images are used uncropped.
"""


class CropGeometry(NamedTuple):
    """A crop's (height, width), and the places of its left and right eye as complex numbers x + iy."""

    shape: tuple[int, int]
    left: complex
    right: complex

    def align(self, image: np.ndarray, left: complex, right: complex) -> np.ndarray:
        """Rotate, scale and crop an image so that its eyes, at `left` and `right`, land on the crop's."""
        return warp_window(
            image, left, (right - left) / (self.right - self.left), self.shape, anchor=self.left
        )


# The face from brow to chin and from cheek to cheek, with almost no background.
GREY_CROP = CropGeometry((112, 96), 25.5 + 39j, 69.5 + 39j)
# The whole head, with enough margin to cut any face model's input from it.
COLOUR_CROP = CropGeometry((160, 160), 55.5 + 72j, 103.5 + 72j)
