"""The ``fewface`` command line. Each command imports what it needs when it runs, so ``--help`` is quick."""

from typing import Any

import click

from fewface.cli import (
    clean,
    datasets,
    docs,
    evaluate,
    gallery,
    identify,
    init,
    log_model,
    log_runs,
    models,
    run,
    scores,
)
from fewface.errors import InputError, abbreviate
from fewface.pipeline.execution.environment import prepare_environment


class CommandGroup(click.Group):
    """A command group that keeps its commands in order, and prints users' errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        prepare_environment()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(abbreviate(str(error))) from None
        except click.UsageError as error:
            if abbreviate(error.message) == error.message:
                raise
            raise click.UsageError(abbreviate(error.format_message()), error.ctx) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fewface")
def main() -> None:
    """Compare face identification methods that need only a few photos per person, and use the best one.

    To start, run `fewface evaluate PHOTOS` to rank the methods on your own photos, or `fewface run` for a
    sample comparison. `fewface COMMAND --help` explains each command, and `fewface docs` shows the manual.
    """


for command in (
    run.run,
    init.init,
    evaluate.evaluate,
    gallery.enroll,
    identify.identify,
    identify.verify,
    gallery.remove,
    gallery.show,
    log_model.log_model,
    models.models,
    scores.export,
    scores.compare,
    datasets.datasets,
    log_runs.log_runs,
    clean.clean,
    docs.docs,
):
    main.add_command(command)
