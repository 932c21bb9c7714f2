"""``fewface datasets``."""

import tempfile
from pathlib import Path

import click

from fewface.cli.options import say_entry


@click.command()
def datasets() -> None:
    """List the benchmark sets: which are present, their terms, and how to get the rest."""
    from fewface.datasets.catalog import BUILTIN, MissingDataset, how_to_get, list_dataset
    from fewface.errors import InputError
    from fewface.pipeline.project import Project

    downloads = Project.here().store.root / "sources"
    for name, benchmark in BUILTIN.items():
        try:
            with tempfile.TemporaryDirectory() as scratch:  # so that a look leaves no cache behind
                cache = downloads if downloads.is_dir() else Path(scratch)
                listing = list_dataset(name, Path(), cache, download=False)
        except MissingDataset:
            automatic = (
                f"It is downloaded on first use from {benchmark.url}. By hand: " if benchmark.url else ""
            )
            state, details = "missing", [automatic + how_to_get(benchmark)]
        except InputError as error:
            state, details = "unusable", [str(error)]
        else:
            state, details = (
                "present",
                [f"{len(listing.records):,} images in {listing.location}", *map(str, listing.notes)],
            )
        say_entry(
            f"{click.style(name, bold=True)}: {state}",
            f"{benchmark.title}.",
            *details,
            f"Terms: {benchmark.terms}",
            f"Credit: {benchmark.credit}.",
        )
