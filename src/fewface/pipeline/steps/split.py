"""Choose the gallery and the probes of every repeat, before anything is learned."""

from pathlib import Path

from fewface.evaluation.roles import number_people
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Split
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.fetch import fetched


def run(job: Job[Split], out: Path) -> None:
    spec, records = job.spec, fetched(job.path(job.spec.photos)).records
    roles = spec.protocol.split(records, arrays.load(job.path(spec.faces), "picture"), spec.size, spec.seed)
    arrays.save(out, roles=roles, person=number_people(records)[1])
