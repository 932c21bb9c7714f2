"""Choose the pairs, and the gallery in which each is scored."""

from pathlib import Path

from fewface.evaluation.cohorts import cohorts_for
from fewface.evaluation.roles import number_people
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Pair
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.fetch import fetched


def run(job: Job[Pair], out: Path) -> None:
    spec, records = job.spec, fetched(job.path(job.spec.photos)).records
    picture, found = (arrays.load(job.path(spec.faces), name) for name in ("picture", "found"))
    chosen, person = spec.protocol.choose(records, picture, spec.listed, spec.seed), number_people(records)[1]
    cohorts = cohorts_for(chosen[:, :2], person, found, spec.protocol.cohort, spec.seed)
    arrays.save(out, pairs=chosen[:, :2], fold=chosen[:, 2], person=person, **cohorts._asdict())
