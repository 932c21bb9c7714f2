"""Choose the pairs, and the gallery in which each is scored."""

from pathlib import Path

from fewface.evaluation.splits.roles import number_people
from fewface.evaluation.verification.background_galleries import cohorts_for
from fewface.pipeline.job import Job
from fewface.pipeline.specs import PairSpec
from fewface.pipeline.steps.fetch import fetched
from fewface.pipeline.steps.shared import arrays


def run(job: Job[PairSpec], out: Path) -> None:
    spec, records = job.spec, fetched(job.path(job.spec.photos)).records
    picture, found = (arrays.load(job.path(spec.faces), name) for name in ("picture", "found"))
    chosen, person = spec.protocol.choose(records, picture, spec.listed, spec.seed), number_people(records)[1]
    cohorts = cohorts_for(chosen[:, :2], person, found, spec.protocol.cohort, spec.seed)
    arrays.save(out, pairs=chosen[:, :2], fold=chosen[:, 2], person=person, **cohorts._asdict())
