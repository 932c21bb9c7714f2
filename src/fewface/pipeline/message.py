"""The base class of the records that the workflow's processes pass to each other as JSON."""

from pydantic import BaseModel, ConfigDict


class Message(BaseModel):
    """An immutable record. Its validator is built on first use, which keeps the start of a job quick."""

    model_config = ConfigDict(frozen=True, defer_build=True)
