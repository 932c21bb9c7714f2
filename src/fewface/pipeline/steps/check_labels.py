"""Rule `check_labels`: look for photos under the wrong name, and for people under two names."""

import json
from pathlib import Path

import numpy as np

from fewface.evaluation.similarity.label_errors import MAX_PHOTOS, find_label_errors
from fewface.evaluation.similarity.reference_matcher import PatchReferenceMatcher, ReferenceMatcher
from fewface.evaluation.splits.roles import number_people
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CheckLabelsSpec
from fewface.pipeline.steps.fetch import load_listing
from fewface.pipeline.steps.shared import arrays


def run(job: Job[CheckLabelsSpec], out: Path) -> None:
    """Save `notes`, a JSON list of the suspected label errors."""
    spec = job.spec
    records = load_listing(job.path(spec.photos)).records
    has_face, first_copy, samples = arrays.load_each(job.path(spec.faces), "has_face", "first_copy", "images")
    matcher: ReferenceMatcher = PatchReferenceMatcher()
    if (model := spec.input) and spec.features:
        samples = arrays.load(job.path(spec.features), "rows")
        weights = model.weights_digest(spec.folder)
        matcher = ReferenceMatcher.for_model(
            weights, model.view, lambda faces: model.extractor(spec.folder)(faces)
        )
    # Skip strangers, who need not be different people, and copies, which get a separate note.
    is_original = first_copy == np.arange(len(records))
    photos = np.flatnonzero(has_face & is_original & [not record.stranger for record in records])
    people, person = number_people(records)
    # Too many photos are not checked, so their samples are not loaded.
    checked_samples = samples[photos] if len(photos) <= MAX_PHOTOS else samples[:0]
    suspects = find_label_errors(matcher, checked_samples, person[photos])
    notes = suspects.notes([records[i].name for i in photos], people)
    arrays.save(out, notes=json.dumps(list(map(vars, notes))))
