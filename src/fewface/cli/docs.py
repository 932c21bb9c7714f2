"""``fewface docs``, which shows the manual that is installed with fewface."""

from pathlib import Path

import click

from fewface.errors import InputError, suggest
from fewface.experiment.project import WORKFLOW

# These pages are empty until Sphinx builds them.
_SITE_ONLY = ("api", "changelog", "commands", "index")


@click.command()
@click.argument("page", required=False)
def docs(page: str | None) -> None:
    """List the pages of the manual, or show one.

    PAGE is a name from that list, such as `tutorial`.
    """
    folder = WORKFLOW / "docs"
    pages = {
        path.stem: path.read_text("utf-8")
        for path in sorted(folder.glob("*.md"))
        if path.stem not in _SITE_ONLY
    }
    if page is None:
        width = max(map(len, pages))
        for name, text in pages.items():
            click.echo(f"{name:{width}}  {text.splitlines()[0].removeprefix('# ')}")
        click.echo(f"\n`fewface docs PAGE` shows a page. The files are in {folder}")
    elif (name := Path(page).stem) in pages:
        click.echo_via_pager(pages[name])
    else:
        raise InputError(f"The manual has no page {name!r}. {suggest(name, pages)}")
