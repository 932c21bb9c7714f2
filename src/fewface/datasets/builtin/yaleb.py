"""The cropped Extended Yale Face Database B."""

import re
from bisect import bisect
from math import acos, cos, degrees, radians

from fewface.datasets.benchmark import Benchmark

# The angles between light and camera, in degrees, that separate the five lighting subsets. They divide the 64
# lights into the usual groups of 7, 12, 12, 14 and 19.
_SUBSET_LIMITS = (12, 30, 55, 77)


def _lighting_subset(match: re.Match[str]) -> tuple[str, ...]:
    angle = degrees(acos(cos(radians(int(match["azimuth"]))) * cos(radians(int(match["elevation"])))))
    return (f"subset-{bisect(_SUBSET_LIMITS, angle) + 1}",)


YALEB = Benchmark(
    name="yaleb",
    rank=3,
    title="Extended Yale B, cropped: 38 people, 2,414 images",
    credit="Georghiades, Belhumeur and Kriegman 2001; Lee, Ho and Kriegman 2005",
    terms="Research use, with credit.",
    obtain="Bring your own CroppedYale.zip: its page at vision.ucsd.edu is reported gone since 2022.",
    # The frontal light, A+000E+00, sorts first. Ambient and .bad files do not match.
    pattern=r"(?P<person>yaleB\d+)/yaleB\d+_P00A(?P<azimuth>[+-]\d+)E(?P<elevation>[+-]\d+)\.pgm",
    stems=("CroppedYale",),
    digest="a41abc80d1f3bdd91db70985dd6e2b0c243a1c6c313fd04867b55b635923283d",
    tags=_lighting_subset,
)
