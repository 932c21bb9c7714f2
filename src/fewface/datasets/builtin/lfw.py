"""Labeled Faces in the Wild: the first 6 photos of the people who have 10 or more, and the official pairs."""

from dataclasses import replace
from itertools import groupby

from fewface.datasets.benchmark import Benchmark

_MIN_PHOTOS = 10  # The set `lfw` keeps the people who have at least this many photos.
_PHOTOS_KEPT = 6  # It keeps this many photos of each.


def _select_photos(names: list[str]) -> list[str]:
    """Return the first photos of each person who has enough. `names` must be sorted by person."""
    people = [list(photos) for _, photos in groupby(names, key=lambda name: name.split("/")[0])]
    # If nobody has enough photos, this copy has already been reduced to the selection.
    chosen = [photos for photos in people if len(photos) >= _MIN_PHOTOS] or people
    return [name for photos in chosen for name in photos[:_PHOTOS_KEPT]]


LFW = Benchmark(
    name="lfw",
    rank=7,
    title="Labeled Faces in the Wild, 6 photos each of 158 people: 948 images",
    credit="Huang, Ramesh, Berg and Learned-Miller 2007",
    terms="Research use, with credit; the photos stay their owners' copyright.",
    obtain="Get lfw.tgz, the original (not funneled) images.",
    pattern=r"(?P<person>[^/]+)/(?P=person)_\d{4}\.jpg",
    stems=("lfw", "lfw-158x6"),
    url="https://ndownloader.figshare.com/files/5976018",
    url_sha256="055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
    digest="628a1f28246206e6e90593d32860ba1f50abeaf5c2602c0889319159ed574ce4",
    choose=_select_photos,
    cropped=False,
)

LFW_PAIRS = replace(
    LFW,
    name="lfw-pairs",
    rank=8,
    title="Labeled Faces in the Wild, the photos of its 6,000 official pairs: 4,281 people, 7,701 images",
    obtain="Get lfw.tgz, the original (not funneled) images, and keep LFW's pairs.txt beside it.",
    stems=("lfw-pairs", "lfw"),
    digest="905926bc374e87acf58c343e3e3b6c4188a23783f98ed934f901360576917c93",
    choose=list,
    pairs=(
        "https://ndownloader.figshare.com/files/5976006",
        "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592",
    ),
)
