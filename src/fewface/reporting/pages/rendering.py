"""Rendering the Jinja templates of the HTML pages."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewface.reporting.document import Table


def data_url(image: bytes, file_format: str = "png") -> str:
    """Return a URL that holds an image, so that a page needs no other file."""
    return f"data:image/{file_format};base64,{base64.b64encode(image).decode()}"


def render(template: str, **values: Any) -> str:
    """Return the HTML of a template. It escapes all values that the template does not mark as safe."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fewface.reporting.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = data_url
    environment.tests["table"] = lambda block: isinstance(block, Table)
    return environment
