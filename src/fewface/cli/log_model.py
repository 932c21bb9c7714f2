"""``fewface log-model``, which registers a gallery as an MLflow model."""

import os
import re
import tempfile
from pathlib import Path

import click

from fewface.cli.gallery import gallery_option, trust_option
from fewface.cli.options import print_lines
from fewface.errors import InputError


def _check_name(context: click.Context, parameter: click.Parameter, name: str) -> str:
    """Refuse a name that MLflow forbids, or that would need quoting in a ``models:/`` URI or a shell."""
    if not re.fullmatch(r"\w[\w.-]{0,199}", name):
        raise click.BadParameter(
            "Use up to 200 letters, digits, '_', '-' and '.', and do not start with '-' or '.'."
        )
    return name


@click.command("log-model")
@gallery_option
@click.option(
    "--name",
    required=True,
    callback=_check_name,
    help="The model's name in MLflow's registry. A name that exists gets a new version.",
)
@trust_option
def log_model(path: Path, name: str, trust_code: bool) -> None:
    """Register a gallery as an MLflow model, to serve it over HTTP.

    The model holds a copy of the gallery, with its face templates and names. It goes into ./mlartifacts, or
    to the server that MLFLOW_TRACKING_URI names.
    """
    from fewface import Gallery

    gallery = Gallery.open(path, trust_code)
    caveats = gallery.caveats()  # This refuses untrusted code, and a missing or changed face model.
    if len(gallery.people) < 2:
        raise InputError("A model needs a threshold, which needs two people in the gallery. Enroll another.")
    print_lines(*caveats, err=True)

    from fewface.gallery.pyfunc import save_model
    from fewface.pipeline.project import Project
    from fewface.pipeline.tracking.mlflow_store import register_model

    def announce(place: str) -> None:
        print_lines(f"The face templates and names of {len(gallery.people):,} people go to {place}.")

    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    with tempfile.TemporaryDirectory() as scratch:
        save_model(gallery, Path(scratch, "model"))
        uri = register_model(Path(scratch, "model"), name, Project.here(), announce)
    description = gallery.describe()
    if description["weights_sha256"] or description["detector"] in ("yunet", "dlib"):
        print_lines(
            "The face model's files are not included. They must stay where they are now, or be set up "
            "with `fewface models` where you serve."
        )
    if code := description["outside_code"]:
        print_lines(
            f"Whoever loads the model runs {', '.join(code)}. That code is not included, and must stay "
            "where it is now, or be installed."
        )
    print_lines(
        f"Registered {uri}. Later changes to the gallery, such as removing a person, do not reach it.",
        f"Serve it with `mlflow models serve -m {uri} --env-manager local --port 5001`.",
    )
