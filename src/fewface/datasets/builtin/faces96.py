"""Essex faces96: video frames of people stepping forward, against backgrounds that differ by person."""

from fewface.datasets.benchmark import Benchmark
from fewface.datasets.builtin.faces94 import FACES94

FACES96 = Benchmark(
    name="faces96",
    rank=6,
    title="Essex faces96: 151 people, 3,016 images",
    credit=FACES94.credit,
    terms=FACES94.terms,
    obtain="Get faces96.zip from Libor Spacek's face recognition data page.",
    pattern=FACES94.pattern,
    url="https://cmp.felk.cvut.cz/~spacelib/faces/faces96.zip",
    digest="c91ea0d43da08a2166685aa8b1aefafcaebcaf5a9f41f18c47d6699ce2bf19e3",
)
