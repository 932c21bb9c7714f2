"""Embed the faces with dlib's ResNet."""

from pathlib import Path

from fewface.features.dlib_embedding import embed
from fewface.features.embedding_settings import DlibSettings
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    settings, folder = DlibSettings(**job.settings["model"]), Path(job.context["folder"])
    arrays.save(out, samples=embed(arrays.load(job.input("faces")), settings, folder))
