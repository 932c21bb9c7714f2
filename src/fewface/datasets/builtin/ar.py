"""The cropped AR Face Database."""

import re

from fewface.datasets.benchmark import Benchmark

_SHOTS_PER_DAY = 13
# The shots of the first day that are in each probe subset. Shot 1 is the neutral one.
_SUBSETS = {
    "expression": (2, 3, 4),
    "illumination": (5, 6, 7),
    "occlusion": (8, 11),
    "illumination-occlusion": (9, 10, 12, 13),
}


def _probe_subsets(match: re.Match[str]) -> tuple[str, ...]:
    """Return a photo's tags: its condition, if it has one in `_SUBSETS`, and its day."""
    shot = int(match["shot"])
    day = "day-1" if shot <= _SHOTS_PER_DAY else "day-2"
    return (*(subset for subset, shots in _SUBSETS.items() if shot in shots), day)


AR = Benchmark(
    name="ar",
    rank=4,
    title="AR, cropped: 100 people, 2,600 images",
    credit="Martinez and Benavente 1998; cropped by Martinez and Kak 2001",
    terms="By signed agreement with its owner only.",
    obtain="Bring your licensed copy of the cropped set (M-001-01.bmp to W-050-26.bmp).",
    pattern=r"(?P<person>[MW]-\d{3})-(?P<shot>\d\d)\.bmp",
    loose="M-001-01.bmp",
    tags=_probe_subsets,
)
