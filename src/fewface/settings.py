"""The pydantic base class and the field types that the sections of a params file share."""

from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator
from pydantic_core import PydanticCustomError

from fewface.errors import suggest
from fewface.loading import import_submodules
from fewface.param_validation import Count, CountOrZero

MAX_SIDE = 1_024  # A safety limit on an input's height and width, in pixels.


def as_nonempty_list(value: Any) -> Any:
    """Return a list as it is, and any other value as a list of one. Raise `ValueError` if it is empty."""
    if value is None or value == []:
        raise ValueError("this is empty. Give at least one value")
    return value if isinstance(value, list) else [value]


def broadcast_to_tuple(times: int) -> BeforeValidator:
    """Return a validator that lets a single value stand for a tuple of `times` copies."""
    return BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value] * times)


T = TypeVar("T")
# A list, or one value that stands for a list of one.
OneOrMore = Annotated[list[T], BeforeValidator(as_nonempty_list)]
Side = Annotated[Count, Field(le=MAX_SIDE)]
Size = Annotated[tuple[Side, Side], broadcast_to_tuple(2)]  # Height and width, or one number for both.
# Arbitrary keys and values. A YAML key with nothing under it gives an empty dictionary.
Settings = Annotated[dict[str, JsonValue], BeforeValidator(lambda value: {} if value is None else value)]
# The files, folders and ``$VARIABLES`` that a user's code reads. An empty list says that there are none.
Depends = Annotated[
    list[str] | None, BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


def _error_at_key(key: str, problem: str) -> PydanticCustomError:
    """Return an error that names the offending key, so that the message can point at its line."""
    return PydanticCustomError("at_key", "{problem}", {"key": key, "problem": problem})


class ParamsSection(BaseModel):
    """A section of a params file. It refuses an unknown key, and suggests the nearest valid one."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise _error_at_key(key, f"unknown key. {suggest(key, cls.model_fields)}")
        return data


class Resources(ParamsSection):
    """What a slow method or input needs from the machine, under Snakemake's names.

    `mem_mb` is in megabytes, `gpu` is a number of GPUs, and `runtime` is in minutes.
    """

    threads: Annotated[Count, Field(le=1_024)] = 1
    mem_mb: Count | None = None
    gpu: CountOrZero = 0
    runtime: Count | None = None


S = TypeVar("S", bound=ParamsSection)


class SubclassRegistry(Generic[S]):
    """The subclasses of `base` that its package defines, such as all inputs or all protocols.

    Each subclass declares the field named `tag` as a `Literal`. A params file selects it by one of those
    values.
    """

    def __init__(self, base: type[S], tag: str) -> None:
        self._base, self._tag = base, tag

    @cached_property
    def classes(self) -> dict[str, type[S]]:
        """Return the subclass for each value of the tag. The first call imports the whole package."""
        package = self._base.__module__.rpartition(".")[0]
        classes = {}
        for module in import_submodules(package):
            for member in vars(module).values():
                if isinstance(member, type) and issubclass(member, self._base):
                    for name in get_args(member.model_fields[self._tag].annotation):
                        classes[name] = member
        return classes

    def build(self, data: Any) -> S:
        """Validate a section, and return it as an instance of the subclass that its tag selects."""
        if not isinstance(data, dict):
            return self._base.model_validate(data)
        field = self._base.model_fields[self._tag]
        if self._tag not in data and field.is_required():
            choices = ", ".join(self.classes)
            raise _error_at_key(self._tag, f"the key {self._tag!r} is missing. The choices are: {choices}.")
        name = data.get(self._tag, field.default)
        if not isinstance(name, str) or name not in self.classes:
            raise _error_at_key(self._tag, f"{name!r} is not valid. {suggest(name, self.classes)}")
        return self.classes[name].model_validate(data | {self._tag: name})
