"""Embed the faces with an ONNX face model."""

from pathlib import Path

from fewface.features.embedding_settings import OnnxSettings
from fewface.features.onnx_embedding import embed
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    settings, folder = OnnxSettings(**job.settings["model"]), Path(job.context["folder"])
    arrays.save(out, samples=embed(arrays.load(job.input("faces")), settings, folder))
