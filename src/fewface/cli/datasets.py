"""``fewface datasets``, which lists the built-in datasets."""

import tempfile
from pathlib import Path

import click

from fewface.cli.options import print_entry


@click.command()
def datasets() -> None:
    """List the built-in benchmark datasets.

    For each, this shows whether it is present, its terms of use, and how to get it if it is missing.
    """
    from fewface.datasets.catalog import BUILTIN_DATASETS, MissingDataset, how_to_get, list_dataset
    from fewface.errors import InputError
    from fewface.pipeline.project import Project

    project = Project.here()
    downloads = project.store.root / "sources"
    memos = project.listing_memos() if downloads.is_dir() else None
    for name, benchmark in BUILTIN_DATASETS.items():
        try:
            with tempfile.TemporaryDirectory() as scratch:  # Listing must leave no cache behind.
                cache = downloads if downloads.is_dir() else Path(scratch)
                listing = list_dataset(name, Path(), cache, download=False, memos=memos)
        except MissingDataset:
            advice = how_to_get(benchmark)
            if benchmark.url:
                advice = f"It is downloaded on first use from {benchmark.url}. By hand: {advice}"
            state, details = "missing", [advice]
        except InputError as error:
            state, details = "unusable", [str(error)]
        else:
            state = "present"
            details = [f"{len(listing.records):,} images in {listing.location}", *map(str, listing.notes)]
        print_entry(
            f"{click.style(name, bold=True)}: {state}",
            f"{benchmark.title}.",
            *details,
            f"Terms: {benchmark.terms}",
            f"Credit: {benchmark.credit}.",
        )
