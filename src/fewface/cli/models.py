"""``fewface models``."""

from pathlib import Path

import click

from fewface.cli.options import say_entry
from fewface.errors import InputError
from fewface.models.catalog import MODELS, model_named


@click.group(invoke_without_command=True)
@click.pass_context
def models(context: click.Context) -> None:
    """List the face models: which are set up, their terms and their sizes."""
    from fewface.models.locations import cache_of, files_of, last_check

    for model in () if context.invoked_subcommand else MODELS.values():
        check = last_check(model)
        try:
            place = files_of(model)[0].parent
        except InputError as error:
            state, details = "not set up", [str(error)]
        else:
            state, details = "set up", [f"In {place}"]
            check = check if place == cache_of(model) else None
        say_entry(
            f"{click.style(model.name, bold=True)}: {state}",
            f"{model.title}.",
            *details,
            *[check.outcome] if check else (),
            f"Size: {sum(file.size for file in model.files) / 1e6:.0f} MB.",
            f"Terms: {model.terms}.",
            f"Accuracy: {model.accuracy}.",
            *[f"Library: {model.install}."] if model.install and state != "set up" else (),
        )


@models.command()
@click.argument("name")
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that holds the model's files, to take them from without a network.",
)
def get(name: str, source: Path | None) -> None:
    """Fetch a model from its maker, and check it on this machine. `evaluate` and `enroll` then use it."""
    from fewface.gallery.self_test import run_self_test
    from fewface.models.fetching import fetch
    from fewface.models.locations import cache_of, record_check, require_package

    model = model_named(name)
    require_package(model)
    click.echo(f"Terms: {model.terms}.")
    for step in fetch(model, source):
        click.echo(step)
    click.echo("Checking it on orl-sample.")
    record_check(model, result := run_self_test(model))
    if not result.passed:
        raise InputError(f"{model.name} failed its check, and will not be used. {result.outcome}")
    click.echo(f"{result.outcome}\n{model.name} is set up in {cache_of(model)}")
    click.echo("`fewface evaluate`, `fewface verify` and new galleries use it from now on.")
