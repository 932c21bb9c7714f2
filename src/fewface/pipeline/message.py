"""What passes between the workflow's processes."""

from pydantic import BaseModel, ConfigDict


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
