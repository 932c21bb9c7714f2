"""The gallery commands with one photo of each of LFW's 4,281 people, on two cores."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import fewface, python
from benchmarks.page import table, verdict
from benchmarks.stranger_data import listing_of
from benchmarks.timing import threads, timed
from fewface import Gallery
from fewface.datasets.content import read_records
from fewface.detectors.builtin.haar import HAAR
from fewface.detectors.face_search import faces_in
from fewface.imaging.decode import read_image

_PROBES = 100


def _write_photos(folder: Path) -> list[Path]:
    """Each person's first photo under people/, but one under newcomer/. Gives some other photos."""
    listing = listing_of("lfw")
    first = {record.person: record for record in reversed(listing.records)}
    others = [record for record in listing.records if record is not first[record.person]]
    probes = others[:: len(others) // _PROBES][:_PROBES]
    places = dict.fromkeys(first.values(), "people") | dict.fromkeys(probes, "probes")
    places[first[probes[-1].person]] = "newcomer"
    for record, content in read_records(listing, places):
        (own := folder / places[record] / record.person).mkdir(parents=True, exist_ok=True)
        (own / Path(record.name).name).write_bytes(content)
    return sorted(folder.glob("probes/*/*"))


def _finding_alone(photo: Path) -> None:
    rgb = read_image(photo)
    for face in faces_in(rgb, HAAR, down_to=0)[:1]:
        list(face.eyes)


def run() -> str:
    with tempfile.TemporaryDirectory() as name:
        probes, file = _write_photos(folder := Path(name)), folder / "people.gallery"
        enrol = fewface(folder, "enroll", "people", "--gallery", file, "--method", "robust-cnr")
        add = fewface(folder, "enroll", "newcomer", "--gallery", file)
        call = min(fewface(folder, "identify", probe, "--gallery", file) for probe in probes[:5])
        imports = min(python(folder, "-c", "import cv2, numba, scipy.linalg") for _ in range(3))
        gallery, size = Gallery.open(file), file.stat().st_size
        gallery.identify(probes[0])
        with threads(2):
            times = [
                [
                    timed(lambda own=own, probe=probe: own(probe))[0]
                    for own in (gallery.identify, _finding_alone)
                ]
                for probe in probes
            ]
    answer, finding = np.median(times, axis=0) * 1e3
    people = len(gallery.people)
    targets = [
        verdict("`enroll` with robust CNR", "600 s", str(enrol), enrol.seconds <= 600),
        verdict("`enroll` of one more person", "10 s", str(add), add.seconds <= 10),
        verdict("one `identify` call", "2 s", str(call), call.seconds <= 2),
        verdict("an open `Gallery`, a 250-pixel photo, median", "60 ms", f"{answer:.0f} ms", answer <= 60),
    ]
    profile = {
        "importing OpenCV, Numba and SciPy": f"{imports.seconds:.1f} s",
        "finding a photo's faces, median": f"{finding:.0f} ms",
        f"the file, with the {people:,} people whose face is found and unmistakable": f"{size / 1e6:.0f} MB",
    }
    return (
        f"{table(targets)}\n\n{table([{'of which': key, 'measured': own} for key, own in profile.items()])}"
    )
