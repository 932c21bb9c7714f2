"""What a params file may say."""

import itertools
import json
import math
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from fewface.features.embedding_settings import DlibSettings, OnnxSettings
from fewface.hints import Count, CountOrZero, Flag, Fraction

MAX_RESULTS = 20_000
MAX_REPEATS = 1_000
MAX_SIDE = 1_024


def _listed(value: Any) -> Any:
    if value is None or value == []:
        raise ValueError("this is empty. Give at least one value")
    return value if isinstance(value, list) else [value]


def _by_name(value: Any) -> Any:
    """Let a name alone, or a list of names, stand for entries with default settings."""
    if isinstance(value, dict):
        return {str(name): {} if entry is None else entry for name, entry in value.items()}
    names = _listed(value)
    return {name: {} for name in names} if all(isinstance(name, str) for name in names) else value


def _square(value: Any) -> Any:
    return [value, value] if isinstance(value, int) else value


T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(_listed)]
Named = Annotated[dict[str, T], BeforeValidator(_by_name), Field(min_length=1)]
Side = Annotated[Count, Field(le=MAX_SIDE)]
Size = Annotated[tuple[Side, Side], BeforeValidator(_square)]
Settings = Annotated[dict[str, JsonValue], BeforeValidator(lambda value: {} if value is None else value)]
Grid = Annotated[
    list[dict[str, Many[JsonValue]]], BeforeValidator(lambda value: _listed({} if value is None else value))
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Dataset(Section):
    source: Annotated[str, AfterValidator(lambda path: path.replace("\\", "/"))] | None = None
    crop: Literal["none", "detect"] | None = None
    eye_level: Fraction = 0.36
    optional: Flag = False
    protocols: Many[str] | None = None


class Occlusion(Section):
    kind: Many[Literal["sunglasses", "scarf", "block"]]
    fraction: Many[Annotated[Fraction, Field(le=0.5)]]


class Protocol(Section):
    gallery: Literal["first", "random", "first+random", "roles"] = "first"
    gallery_size: Many[Count] = [1]
    repeats: Annotated[Count, Field(le=MAX_REPEATS)] = 1
    strangers: Annotated[Fraction, Field(lt=1)] = 0
    false_positive_rates: Many[Annotated[Fraction, Field(gt=0, lt=1)]] = []
    generic_people: CountOrZero = 0
    only: Many[str] | None = None
    occlusion: Occlusion | None = None
    methods: Many[str] | None = None
    timed: Flag = False

    @model_validator(mode="after")
    def _repeats_differ(self) -> "Protocol":
        fixed = self.gallery in ("first", "roles") and not (self.strangers or self.generic_people)
        if fixed and self.repeats > 1:
            raise ValueError(f"with 'gallery: {self.gallery}' all repeats are equal. Use 'gallery: random'")
        return self


class Pixels(Section):
    kind: Literal["pixels"]
    size: Size = (32, 32)


class Patches(Section):
    kind: Literal["patches"]
    size: Size = (32, 32)
    grid: Size = (2, 2)
    normalize: Literal["unit", "zscore"] = "unit"
    symmetric: Flag = True
    blends: Annotated[CountOrZero, Field(le=100)] = 3
    blend_weight: Fraction = 0.9

    @model_validator(mode="after")
    def _grid_fits(self) -> "Patches":
        if any(parts > side for parts, side in zip(self.grid, self.size, strict=True)):
            raise ValueError(f"the grid {list(self.grid)} is finer than the size {list(self.size)}")
        return self


class Hog(Section):
    kind: Literal["hog"]
    size: Size = (80, 80)
    cell: Count = 10
    bins: Annotated[Count, Field(le=180)] = 8
    block: Count = 1

    @model_validator(mode="after")
    def _cells_fit(self) -> "Hog":
        if any(side % self.cell or side < self.cell * self.block for side in self.size):
            nearest = [max(round(side / self.cell), self.block) * self.cell for side in self.size]
            raise ValueError(f"the size must be whole cells of {self.cell} pixels; the nearest is {nearest}")
        return self


class Onnx(OnnxSettings):
    kind: Literal["onnx"]
    optional: Flag = False


class Dlib(DlibSettings):
    kind: Literal["dlib"]
    optional: Flag = False


Input = Pixels | Patches | Hog | Onnx | Dlib
INPUT_KINDS: dict[str, type[Input]] = {
    "pixels": Pixels,
    "patches": Patches,
    "hog": Hog,
    "onnx": Onnx,
    "dlib": Dlib,
}


class Transformer(Section):
    estimator: str
    params: Settings = {}


class Method(Section):
    estimator: str | None = None
    input: str = "pixels"
    transformers: dict[str, Transformer] = {}
    params: Settings = {}
    grid: Grid = [{}]
    variant_of: str | None = None

    def varied_from(self, base: "Method") -> "Method":
        """This variant, with all that it leaves unsaid taken from `base`."""
        own = {name: getattr(self, name) for name in self.model_fields_set}
        own.setdefault("grid", [{k: v for k, v in g.items() if k not in self.params} for g in base.grid])
        swept = {name for grid in own["grid"] for name in grid}
        own["params"] = {k: v for k, v in base.params.items() if k not in swept} | self.params
        return base.model_copy(update=own)

    def n_points(self) -> int:
        return sum(math.prod(map(len, grid.values())) for grid in self.grid)

    def points(self) -> list[dict[str, Any]]:
        """Every grid point once, without the fixed parameters."""
        points = (
            dict(zip(grid, values, strict=True))
            for grid in self.grid
            for values in itertools.product(*grid.values())
        )
        return list({json.dumps(point, sort_keys=True): point for point in points}.values())


class Report(Section):
    title: str = "Face identification"
    paper: Literal["cnr", "dmlann"] | None = None
    halves: Flag = False


class Params(Section):
    seed: Annotated[CountOrZero, Field(lt=2**32)] = 0
    datasets: Named[Dataset]
    protocols: Named[Protocol] = {"one-photo": Protocol()}
    inputs: dict[str, Annotated[Input, Field(discriminator="kind")]] = Field({}, validate_default=True)
    methods: Named[Method]
    report: Report = Report()

    @model_validator(mode="before")
    @classmethod
    def _standard_inputs(cls, data: Any) -> Any:
        """`pixels`, `patches` and `hog` always exist, and an input named after a kind is of that kind."""
        if not isinstance(data, dict) or not isinstance(data.get("inputs") or {}, dict):
            return data
        inputs = {"pixels": {}, "patches": {}, "hog": {}} | _by_name(data.get("inputs") or {})
        for name in INPUT_KINDS.keys() & inputs.keys():
            if isinstance(inputs[name], dict):
                inputs[name] = {"kind": name} | inputs[name]
        return data | {"inputs": inputs}
