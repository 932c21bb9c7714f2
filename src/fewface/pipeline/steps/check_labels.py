"""Look for photos under the wrong name, and for people under two."""

import json
from pathlib import Path

import numpy as np

from fewface.evaluation.similarity.label_errors import MAX_PHOTOS, mixups_in
from fewface.evaluation.similarity.reference_matcher import Likeness, PatchLikeness
from fewface.evaluation.splits.roles import number_people
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CheckLabelsSpec
from fewface.pipeline.steps.fetch import fetched
from fewface.pipeline.steps.shared import arrays


def run(job: Job[CheckLabelsSpec], out: Path) -> None:
    spec, records = job.spec, fetched(job.path(job.spec.photos)).records
    found, picture, samples = (arrays.load(job.path(spec.faces), n) for n in ("found", "picture", "images"))
    likeness: Likeness = PatchLikeness()
    if (model := spec.input) and spec.rows:
        samples, weights = arrays.load(job.path(spec.rows), "rows"), model.weights_digest(spec.folder)
        likeness = Likeness.of_model(weights, model.view, lambda faces: model.extractor(spec.folder)(faces))
    # Strangers need not be different people, and copies of a picture have a note of their own.
    rows = np.flatnonzero(found & (picture == np.arange(len(records))) & [not r.stranger for r in records])
    people, person = number_people(records)
    checked = samples[rows] if len(rows) <= MAX_PHOTOS else samples[:0]
    notes = mixups_in(likeness, checked, person[rows]).notes([records[i].name for i in rows], people)
    arrays.save(out, notes=json.dumps(list(map(vars, notes))))
