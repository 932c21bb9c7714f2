"""Rendering the Jinja templates of the HTML pages."""

import base64
import hashlib
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewface.reporting.document import Table, to_bytes

_MEDIA_TYPES = {"csv": "text/csv", "tex": "application/x-tex", "pdf": "application/pdf"}
_CODE = re.compile(r"(?<![\w`])`([^`\s][^`]*)`(?![\w`])")  # A backtick within a word, as in O`Neill, is text.


def data_url(image: bytes, file_format: str = "png") -> str:
    """Return a URL that holds an image, so that a page needs no other file."""
    return _base64_url(f"image/{file_format}", image)


def _download_url(content: str | bytes, name: str) -> str:
    """Return a URL that embeds a file, so that a link can download it."""
    return _base64_url(_MEDIA_TYPES[name.rpartition(".")[2]], to_bytes(content))


def _base64_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _split_at_code(paragraph: object) -> list[str]:
    """Return a paragraph's plain text and the commands that it has in backticks, in turn."""
    return _CODE.split(str(paragraph))


def _script_hash(script: str) -> str:
    """Return the source by which a Content-Security-Policy allows this one script."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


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
    environment.filters.update(
        data_url=data_url, download_url=_download_url, split_at_code=_split_at_code, script_hash=_script_hash
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    return environment
