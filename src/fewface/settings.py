"""What the sections of a params file are built from."""

from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator
from pydantic_core import PydanticCustomError

from fewface.errors import suggest
from fewface.loading import modules_of
from fewface.param_validation import Count, CountOrZero

MAX_SIDE = 1_024


def listed(value: Any) -> Any:
    if value is None or value == []:
        raise ValueError("this is empty. Give at least one value")
    return value if isinstance(value, list) else [value]


def repeated(times: int) -> BeforeValidator:
    """Let one value stand for a tuple of it."""
    return BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value] * times)


T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(listed)]
Side = Annotated[Count, Field(le=MAX_SIDE)]
Size = Annotated[tuple[Side, Side], repeated(2)]
Settings = Annotated[dict[str, JsonValue], BeforeValidator(lambda value: {} if value is None else value)]


def _wrong(key: str, problem: str) -> PydanticCustomError:
    return PydanticCustomError("at_key", "{problem}", {"key": key, "problem": problem})


class ParamsSection(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise _wrong(key, f"unknown key. {suggest(key, cls.model_fields)}")
        return data


class Resources(ParamsSection):
    """What a slow method or input asks of the machine, by Snakemake's names. `runtime` is in minutes."""

    threads: Annotated[Count, Field(le=1_024)] = 1
    mem_mb: Count | None = None
    gpu: CountOrZero = 0
    runtime: Count | None = None


S = TypeVar("S", bound=ParamsSection)


class Kinds(Generic[S]):
    """The subclasses of `base` in its package, by the literal values of their field `tag`."""

    def __init__(self, base: type[S], tag: str) -> None:
        self._base, self._tag = base, tag

    @cached_property
    def classes(self) -> dict[str, type[S]]:
        members = (
            m
            for module in modules_of(self._base.__module__.rpartition(".")[0])
            for m in vars(module).values()
        )
        kinds = (m for m in members if isinstance(m, type) and issubclass(m, self._base))
        return {name: cls for cls in kinds for name in get_args(cls.model_fields[self._tag].annotation)}

    def build(self, data: Any) -> S:
        """Validate a section as the kind that it names."""
        if not isinstance(data, dict):
            return self._base.model_validate(data)
        field = self._base.model_fields[self._tag]
        if self._tag not in data and field.is_required():
            choices = ", ".join(self.classes)
            raise _wrong(self._tag, f"the key {self._tag!r} is missing. The choices are: {choices}.")
        name = data.get(self._tag, field.default)
        if not isinstance(name, str) or name not in self.classes:
            raise _wrong(self._tag, f"{name!r} is not valid. {suggest(name, self.classes)}")
        return self.classes[name].model_validate(data | {self._tag: name})
