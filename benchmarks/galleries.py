"""The time and memory of the gallery commands on two cores, with one photo of each of LFW's 4,281 people."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import measure_fewface, measure_python
from benchmarks.face_samples import load_listing
from benchmarks.page import markdown_table, measured_row
from benchmarks.timing import limit_threads, time_call
from fewface import Gallery
from fewface.datasets.content import read_record_images
from fewface.detectors.builtin.haar import HAAR
from fewface.detectors.face_search import detect_faces
from fewface.imaging.decode import read_image

_N_PROBES = 100


def write_lfw_photos(folder: Path) -> list[Path]:
    """Write LFW's photos into `folder`, and return the paths of the probes.

    Each person's first photo goes under people/, except for one person's, which goes under newcomer/. Some of
    the other photos go under probes/.
    """
    listing = load_listing("lfw")
    first_photo = {record.person: record for record in reversed(listing.records)}
    others = [record for record in listing.records if record is not first_photo[record.person]]
    probes = others[:: len(others) // _N_PROBES][:_N_PROBES]
    subfolders = dict.fromkeys(first_photo.values(), "people") | dict.fromkeys(probes, "probes")
    subfolders[first_photo[probes[-1].person]] = "newcomer"
    for record, content in read_record_images(listing, subfolders):
        person_folder = folder / subfolders[record] / record.person
        person_folder.mkdir(parents=True, exist_ok=True)
        (person_folder / Path(record.name).name).write_bytes(content)
    return sorted(folder.glob("probes/*/*"))


def _detect_only(photo: Path) -> None:
    """Decode a photo, detect its faces and find the main one's eyes, as `Gallery.identify` does."""
    rgb = read_image(photo)
    for face in detect_faces(rgb, HAAR)[:1]:
        list(face.eyes)


def _median_ms(gallery: Gallery, probes: list[Path]) -> tuple[float, float]:
    """Return the median milliseconds that an open gallery takes per probe, and those of detection alone."""
    gallery.identify(probes[0])
    times = []
    with limit_threads(2):
        for probe in probes:
            identify_seconds, _ = time_call(partial(gallery.identify, probe))
            detect_seconds, _ = time_call(partial(_detect_only, probe))
            times.append((identify_seconds, detect_seconds))
    identify_ms, detect_ms = np.median(times, axis=0) * 1e3
    return identify_ms, detect_ms


def run() -> str:
    """Return the Markdown tables of the costs, and of what accounts for the time and the file's size."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = folder / "people.gallery"
        probes = write_lfw_photos(folder)
        enroll = measure_fewface(folder, "enroll", "people", "--gallery", file, "--method", "robust-cnr")
        add = measure_fewface(folder, "enroll", "newcomer", "--gallery", file)
        identify = min(measure_fewface(folder, "identify", probe, "--gallery", file) for probe in probes[:5])
        imports = min(measure_python(folder, "-c", "import cv2, numba, scipy.linalg") for _ in range(3))
        gallery = Gallery.open(file)
        size = file.stat().st_size
        identify_ms, detect_ms = _median_ms(gallery, probes)
    people = len(gallery.people)
    costs = [
        measured_row("`enroll` with robust CNR", enroll),
        measured_row("`enroll` of one more person", add),
        measured_row("one `identify` call", identify),
        measured_row("an open `Gallery`, a 250-pixel photo, median", f"{identify_ms:.0f} ms"),
    ]
    profile = {
        "importing OpenCV, Numba and SciPy": f"{imports.seconds:.1f} s",
        "finding a photo's faces, median": f"{detect_ms:.0f} ms",
        f"the file, with the {people:,} people whose face is found and unmistakable": f"{size / 1e6:.0f} MB",
    }
    details = [{"of which": item, "measured": value} for item, value in profile.items()]
    return f"{markdown_table(costs)}\n\n{markdown_table(details)}"
