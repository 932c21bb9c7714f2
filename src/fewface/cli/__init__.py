"""The commands. Each imports what it needs when it runs, so that ``--help`` is quick."""

from typing import Any

import click

from fewface.cli import clean, datasets, evaluate, gallery, identify, init, models, run, scores
from fewface.errors import InputError
from fewface.pipeline.execution.environment import prepare_environment


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        prepare_environment()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fewface")
def main() -> None:
    """Find out which method identifies faces best and fastest from one photo, or a few, of each person."""


for command in (
    run.run,
    init.init,
    evaluate.evaluate,
    gallery.enroll,
    identify.identify,
    identify.verify,
    gallery.remove,
    gallery.show,
    models.models,
    scores.export,
    scores.compare,
    datasets.datasets,
    clean.clean,
):
    main.add_command(command)
