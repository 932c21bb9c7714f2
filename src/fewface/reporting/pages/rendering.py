"""Filling in the pages' templates."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewface.reporting.document import Table


def data_url(image: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def render(template: str, **values: Any) -> str:
    return _pages().get_template(template).render(values)


@cache
def _pages() -> Environment:
    pages = Environment(
        loader=PackageLoader("fewface.reporting.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["data_url"] = data_url
    pages.tests["table"] = lambda block: isinstance(block, Table)
    return pages
