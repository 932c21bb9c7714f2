"""Choose the gallery and the probes of every repeat, before anything is learned."""

from pathlib import Path

from fewface.evaluation.protocols import number_people, split
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.fetch import fetched


def run(job: Job, out: Path) -> None:
    records = fetched(job).records
    roles = split(records, arrays.load(job.input("crop"), "picture"), **job.settings)
    arrays.save(
        out, roles=roles, person=number_people(records)[1], found=arrays.load(job.input("crop"), "found")
    )
