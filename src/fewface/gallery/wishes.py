"""What a caller asks of an enrolment."""

from pathlib import Path
from typing import NamedTuple


class Wishes(NamedTuple):
    """The options of `enroll`."""

    method: str | None = None
    params: Path | None = None
    rate: float | None = None
    pattern: str | None = None
    crop: str | None = None
    detector: str | None = None
