"""Essex faces94: video frames of people speaking in front of a plain background."""

from fewface.datasets.benchmark import Benchmark

FACES94 = Benchmark(
    name="faces94",
    rank=5,
    title="Essex faces94: 152 people, 3,040 images",
    credit="Libor Spacek, University of Essex",
    terms="Research use; do not redistribute.",
    obtain="Get faces94.zip from Libor Spacek's face recognition data page.",
    # The folder "gotone" is not a person: it holds copies of other people's images.
    pattern=r"(?!gotone/)(?P<person>[^/.][^/]*)/[^/.][^/]*\.jpg",
    url="https://cmp.felk.cvut.cz/~spacelib/faces/faces94.zip",
    digest="39b8c1771dadb2c9081f604a1031ff03e5fc17fbd49bb22d688400776015b023",
)
