"""Run the speed and memory benchmarks, and write their tables into docs/performance.md."""

import os
import time
from importlib import import_module

import click

from fewface.errors import InputError

# Each part is a module of this package, whose function `run` returns its tables as Markdown.
PARTS = (
    "embeddings",
    "hog",
    "kernel",
    "search",
    "cnr",
    "threads",
    "scale",
    "robust",
    "galleries",
    "face_models",
    "pipeline",
)


@click.command(help=f"Measure PARTS ({', '.join(PARTS)}), or all of them, and update docs/performance.md.")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS), metavar="[PARTS]...")
def main(parts: tuple[str, ...]) -> None:
    # The libraries size their thread pools on import, and `limit_threads` can only lower those sizes.
    os.environ.update(dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "2"))
    from benchmarks.page import update_page
    from benchmarks.timing import limit_threads

    for name in parts or PARTS:
        start = time.perf_counter()
        click.echo(f"Measuring {name}", err=True)
        part = import_module(f"benchmarks.{name}")
        try:
            with limit_threads(1):
                text = part.run()
        except InputError as error:
            raise click.ClickException(str(error)) from None
        update_page(name, text)
        click.echo(f"\n{text}\n\n{name} took {time.perf_counter() - start:.0f} s\n")


if __name__ == "__main__":
    main()
