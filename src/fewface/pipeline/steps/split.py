"""Choose the gallery and the probes of every repeat, before anything is learned."""

from pathlib import Path

from fewface.evaluation.splits.distractors import splits_of
from fewface.evaluation.splits.generic_people import generic_photos
from fewface.evaluation.splits.roles import number_people
from fewface.pipeline.job import Job
from fewface.pipeline.specs import SplitSpec
from fewface.pipeline.steps.fetch import fetched
from fewface.pipeline.steps.shared import arrays


def run(job: Job[SplitSpec], out: Path) -> None:
    spec, records = job.spec, fetched(job.path(job.spec.photos)).records
    others = fetched(job.path(spec.distractors)).records if spec.distractors else ()
    picture, found = (arrays.load(job.path(spec.faces), name) for name in ("picture", "found"))
    splits = splits_of(spec.protocol, records, picture, spec.size, spec.crowd, others, spec.seed)
    arrays.save(out, **splits._asdict(), found=found)
    if spec.generic:
        lent, has_face = (
            fetched(job.path(spec.generic[0])).records,
            arrays.load(job.path(spec.generic[1]), "found"),
        )
        photos = generic_photos(lent, has_face, records + others, spec.protocol.generic_people, spec.seed)
        person = splits.person.max() + 1 + number_people(lent)[1]
        arrays.save(out, generic=photos, generic_person=person[photos])
