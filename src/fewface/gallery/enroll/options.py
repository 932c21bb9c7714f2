"""The options of an enrollment."""

from pathlib import Path
from typing import NamedTuple


class EnrollOptions(NamedTuple):
    """The options of ``fewface enroll``. None leaves the choice to the gallery or to fewface."""

    method: str | None = None
    params: Path | None = None
    rate: float | None = None
    pattern: str | None = None
    crop: str | None = None
    detector: str | None = None
