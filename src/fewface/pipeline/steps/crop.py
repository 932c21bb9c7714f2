"""Rule `crop`: decode a dataset's photos and align their faces. A dataset of vectors passes those on."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewface.datasets.content import read_dataset_vectors
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CropSpec
from fewface.pipeline.steps.fetch import load_listing
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.face_detection import dataset_files, open_detector
from fewface.recognition.preprocessing.dataset import DatasetFaces, PreprocessedDataset
from fewface.recognition.preprocessing.occluded_photos import occluding_reader


def run(job: Job[CropSpec], out: Path) -> None:
    """Save each photo's face in `images`, with these arrays:

    - `hashes`: each photo's SHA-256.
    - `has_face`: False where a face was looked for and not found.
    - `first_copy`: the index of the first photo that is the same picture.
    - `crop` and `alignment_note`: "detect" or "none" for the whole dataset, and a sentence that says why.
    - `decoding_seconds` and `finding_seconds`: what it took to decode each photo, and to detect and align.
    """
    spec = job.spec
    listing = load_listing(job.path(spec.photos))
    if not listing.builtin:  # A user's photos are never copied, so they are read from where they are.
        listing = replace(listing, location=spec.location)
    hashes = np.array([record.sha256 for record in listing.records], "S")
    if spec.view == "rows":
        _, first_with_hash, hash_number = np.unique(hashes, return_index=True, return_inverse=True)
        note = "The vectors are used as they are."
        has_face, no_time = np.ones(len(hashes), bool), np.zeros(len(hashes))
        faces = DatasetFaces(
            read_dataset_vectors(listing),
            has_face,
            first_with_hash[hash_number],
            "none",
            note,
            no_time,
            no_time,
        )
        arrays.save(out, images=faces.images)
    else:
        with open_detector(job, untraced=dataset_files(listing)) as detector:
            cache, read = job.path(spec.cache), occluding_reader(spec.occlusion, detector)
            crops = PreprocessedDataset(
                listing, spec.crop, cache, [spec.view], detector, read=read, fixed_size=spec.fixed_size
            )
            if spec.occlusion and spec.after:  # An occluder must not change what "auto" chooses.
                crops.crop = arrays.load(job.path(spec.after), "crop").item()
            faces = crops.face_metadata(spec.view)
            arrays.save_streamed(out, "images", len(hashes), crops.images(spec.view))
        note = faces.why
        if faces.crop == "detect":
            note += f" The detector is {'your own' if spec.trace else spec.detector}."
    arrays.save(
        out,
        hashes=hashes,
        has_face=faces.found,
        first_copy=faces.picture,
        crop=faces.crop,
        alignment_note=note,
        decoding_seconds=faces.decoding_seconds,
        finding_seconds=faces.finding_seconds,
    )
