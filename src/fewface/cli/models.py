"""``fewface models``, which lists the pretrained face models and sets them up."""

from pathlib import Path

import click

from fewface.cli.options import print_entry
from fewface.errors import InputError
from fewface.models.catalog import MODELS, FaceModel, model_by_name


@click.group(invoke_without_command=True)
@click.pass_context
def models(context: click.Context) -> None:
    """List the pretrained face models, or get one.

    Without a command, this shows whether each model is set up, with its size, terms of use and accuracy.
    """
    if context.invoked_subcommand is None:
        for model in MODELS.values():
            _print_model(model)


def _print_model(model: FaceModel) -> None:
    from fewface.models.locations import locate_model_files, model_cache_folder, read_self_test_result

    self_test = read_self_test_result(model)
    try:
        folder = locate_model_files(model)[0].parent
    except InputError as error:
        state, details = "not set up", [str(error)]
    else:
        state, details = "set up", [f"In {folder}"]
        if folder != model_cache_folder(model):
            self_test = None  # The recorded self-test was of other files.
    if self_test:
        details.append(self_test.outcome)
    details += [
        f"Size: {sum(file.size for file in model.files) / 1e6:.2g} MB.",
        f"Terms: {model.terms}.",
        f"Accuracy: {model.accuracy}.",
    ]
    if model.install and state != "set up":
        details.append(f"Library: {model.install}.")
    print_entry(f"{click.style(model.name, bold=True)}: {state}", f"{model.title}.", *details)


@models.command()
@click.argument("name")
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take the model's files from this folder, instead of downloading them.",
)
def get(name: str, source: Path | None) -> None:
    """Download a face model and test it on this machine.

    NAME is one that `fewface models` lists. Once the model passes its self-test, `evaluate`, `verify` and new
    galleries use it.
    """
    from fewface.models.fetching import fetch_model_files
    from fewface.models.locations import model_cache_folder, require_package, save_self_test_result
    from fewface.recognition.self_test import run_self_test

    model = model_by_name(name)
    require_package(model)
    click.echo(f"Terms: {model.terms}.")
    for step in fetch_model_files(model, source):
        click.echo(step)
    click.echo("Running its self-test on orl-sample.")
    result = run_self_test(model)
    save_self_test_result(model, result)
    if not result.passed:
        raise InputError(f"{model.name} failed its self-test, and will not be used. {result.outcome}")
    click.echo(f"{result.outcome}\n{model.name} is set up in {model_cache_folder(model)}")
    if model.identifies:
        click.echo("`fewface evaluate`, `fewface verify` and new galleries use it from now on.")
    else:
        click.echo(f"ONNX models use it from now on. For other methods, add `--detector {model.detector}`.")
