"""Compute histograms of oriented gradients."""

from pathlib import Path

from fewface.imaging.hog import hog_features
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays


def run(job: Job, out: Path) -> None:
    arrays.save(out, samples=hog_features(arrays.load(job.input("faces")), **job.settings))
