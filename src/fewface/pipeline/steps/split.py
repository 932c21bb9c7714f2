"""Rule `split`: choose the gallery and the probes of every repeat, before anything is learnt."""

from pathlib import Path

from fewface.evaluation.splits.distractors import make_splits
from fewface.evaluation.splits.generic_people import choose_generic_photos
from fewface.evaluation.splits.roles import number_people
from fewface.pipeline.job import Job
from fewface.pipeline.specs import SplitSpec
from fewface.pipeline.steps.fetch import load_listing
from fewface.pipeline.steps.shared import arrays


def run(job: Job[SplitSpec], out: Path) -> None:
    """Save `roles`, of shape (repeats, photos), the number of each photo's `person`, and `has_face`.

    In the first two, the photos of the distractors' dataset follow the dataset's own. If the generic people
    are from another dataset, `generic` has their photos' indices there, and `generic_person` their numbers.
    If photos are occluded, `has_occluded_face` is the probes' `has_face` under each occlusion.
    """
    spec = job.spec
    records = load_listing(job.path(spec.photos)).records
    distractors = load_listing(job.path(spec.distractors)).records if spec.distractors else ()
    first_copy, has_face = arrays.load_each(job.path(spec.faces), "first_copy", "has_face")
    roles, person = make_splits(
        spec.protocol, records, first_copy, spec.gallery_size, spec.gallery_people, distractors, spec.seed
    )
    arrays.save(out, roles=roles, person=person, has_face=has_face)
    if spec.occluded:
        arrays.save(
            out, has_occluded_face=[arrays.load(job.path(faces), "has_face") for faces in spec.occluded]
        )
    if spec.generic:
        fetch_job, crop_job = spec.generic
        candidates = load_listing(job.path(fetch_job)).records
        is_usable = arrays.load(job.path(crop_job), "has_face")
        photos = choose_generic_photos(
            candidates, is_usable, records + distractors, spec.protocol.generic_people, spec.seed
        )
        generic_person = person.max() + 1 + number_people(candidates)[1]
        arrays.save(out, generic=photos, generic_person=generic_person[photos])
