"""The tensor that a face network takes: how a head is cropped, ordered and scaled for it."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from fewface.imaging.frames import COLOUR_CROP, CropGeometry
from fewface.imaging.geometry import to_grey

Channels = Literal["rgb", "bgr", "grey"]
Layout = Literal["nchw", "nhwc"]
PerChannel = tuple[float, float, float]

# The alignment template on which ArcFace, SFace and most other face models are trained, in pixels.
_TEMPLATE_SIDE = 112
_EYE_DISTANCE = 35.24
_EYE_HEIGHT = 51.6  # Measured from the top.

USUAL_SCALINGS: list[tuple[PerChannel, PerChannel]] = [
    ((0, 0, 0), (1, 1, 1)),  # From 0 to 255, as in SFace.
    ((127.5,) * 3, (1 / 127.5,) * 3),  # From -1 to 1, as in ArcFace.
    ((0, 0, 0), (1 / 255,) * 3),  # From 0 to 1.
    ((123.675, 116.28, 103.53), (1 / 58.395, 1 / 57.12, 1 / 57.375)),  # ImageNet's mean and deviation.
    ((131.0912, 103.8827, 91.4953), (1, 1, 1)),  # VGGFace2's mean.
]
"""The means and scales with which most face networks are trained, in the order red, green and blue."""


class InputFormat(NamedTuple):
    """A network's input. `size` is (height, width), and `mean` and `scale` follow `channels`.

    The defaults are SFace's.
    """

    size: tuple[int, int] = (_TEMPLATE_SIDE, _TEMPLATE_SIDE)
    channels: Channels = "rgb"
    layout: Layout = "nchw"
    mean: PerChannel = (0.0, 0.0, 0.0)
    scale: PerChannel = (1.0, 1.0, 1.0)

    def tensor(
        self, head: np.ndarray, left: complex = COLOUR_CROP.left, right: complex = COLOUR_CROP.right
    ) -> np.ndarray:
        """Return the input for an RGB head whose eyes are at `left` and `right`, without a batch axis."""
        height, width = self.size
        between_eyes = complex((width - 1) / 2, height * _EYE_HEIGHT / _TEMPLATE_SIDE)
        half_distance = height * _EYE_DISTANCE / _TEMPLATE_SIDE / 2
        template = CropGeometry(self.size, between_eyes - half_distance, between_eyes + half_distance)
        rgb = template.align(head, left, right)
        planes = np.array([to_grey(rgb)] if self.channels == "grey" else cv2.split(rgb), np.float32)
        if self.channels == "bgr":
            planes = planes[::-1]
        mean, scale = np.array([self.mean, self.scale], np.float32)[:, : len(planes), None, None]
        values = (planes - mean) * scale
        return values if self.layout == "nchw" else values.transpose(1, 2, 0)
