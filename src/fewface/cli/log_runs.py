"""``fewface log-runs``, which logs the results that DVC has brought to MLflow."""

from pathlib import Path

import click


@click.command("log-runs")
def log_runs() -> None:
    """Log the results of `dvc pull` to MLflow.

    This reads data/results.zip and the report of params.yaml. It computes nothing, and needs no photos.
    `dvc repro` runs it as its last stage.
    """
    from fewface.pipeline.publishing.archive import archived_execution
    from fewface.pipeline.publishing.report_folder import MAIN_PARAMS, REPORTS
    from fewface.pipeline.publishing.summary import log_to_mlflow

    click.echo(f"MLflow:  {log_to_mlflow(archived_execution(), Path(MAIN_PARAMS), REPORTS)}")
