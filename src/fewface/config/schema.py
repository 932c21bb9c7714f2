"""What a params file may say. Inputs and protocols declare their own keys."""

import itertools
import json
import math
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    SerializeAsAny,
    model_validator,
)

from fewface.evaluation.protocols.base import PROTOCOLS, Conditions, Protocol
from fewface.evaluation.protocols.pairs import Pairs
from fewface.features.base import INPUTS, AnyInput
from fewface.param_validation import CountOrZero, Flag, Fraction
from fewface.recognition.estimators.recipe import Transformer
from fewface.settings import Many, ParamsSection, Resources, Settings, listed

MAX_RESULTS = 20_000
MAX_SCORES = 100_000_000  # of pairs, at 4 bytes each
FUSION = "fewface.FusionClassifier"
STANDARD_INPUTS = ("pixels", "patches", "hog", "vectors")


def _by_name(value: Any) -> Any:
    """Let a name alone, or a list of names, stand for entries with default settings."""
    if isinstance(value, dict):
        return {str(name): {} if entry is None else entry for name, entry in value.items()}
    names = listed(value)
    return {name: {} for name in names} if all(isinstance(name, str) for name in names) else value


def _protocol(data: Any) -> Any:
    """One with `pairs` verifies, and any other identifies."""
    return Pairs.model_validate(data) if isinstance(data, dict) and "pairs" in data else PROTOCOLS.build(data)


T = TypeVar("T")
Named = Annotated[dict[str, T], BeforeValidator(_by_name), Field(min_length=1)]
Grid = Annotated[
    list[dict[str, Many[JsonValue]]], BeforeValidator(lambda value: listed({} if value is None else value))
]
AnyProtocol = Annotated[SerializeAsAny[Protocol], BeforeValidator(PROTOCOLS.build)]
AnyTest = Annotated[SerializeAsAny[Conditions], BeforeValidator(_protocol)]


class Dataset(ParamsSection):
    source: Annotated[str, AfterValidator(lambda path: path.replace("\\", "/"))] | None = None
    pattern: str | None = None
    crop: Literal["auto", "none", "detect"] | None = None
    detector: str | None = None
    eye_level: Fraction = 0.36
    optional: Flag = False
    check_labels: Flag = True
    protocols: Many[str] | None = None


class Method(ParamsSection):
    estimator: str | None = None
    input: str = "pixels"
    transformers: dict[str, Transformer] = Field(default_factory=dict)
    params: Settings = Field(default_factory=dict)
    grid: Grid = Field(default_factory=lambda: [{}])  # type: ignore[arg-type]
    resources: Resources | None = None
    variant_of: str | None = None
    joins: Many[str] | None = None
    generic: Flag = True
    deploy: Flag = True

    def varied_from(self, base: "Method") -> "Method":
        """This variant, with all that it leaves unsaid taken from `base`."""
        own = {name: getattr(self, name) for name in self.model_fields_set}
        fixed = self.params.keys() | (own.keys() & {"input"})
        own.setdefault("grid", [{k: v for k, v in g.items() if k not in fixed} for g in base.grid])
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


class ReportSettings(ParamsSection):
    title: str = "Face identification"
    paper: str | None = None
    halves: Flag = False
    rank_by: Literal["accuracy", "deployed_tpir"] = "accuracy"
    names: dict[str, Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]] = Field(
        default_factory=dict
    )


class Params(ParamsSection):
    seed: Annotated[CountOrZero, Field(lt=2**32)] = 0
    datasets: Named[Dataset]
    protocols: Named[AnyTest] = Field(["one-photo"], validate_default=True)
    inputs: dict[str, AnyInput]
    methods: Named[Method]
    report: ReportSettings = Field(default_factory=ReportSettings)
    folder: str = "."  # Where the relative paths start, as seen from the file.
    selected_from: str | None = None  # In selected.yaml, a digest of the settings that were run.

    @model_validator(mode="before")
    @classmethod
    def _standard_inputs(cls, data: Any) -> Any:
        """The standard inputs always exist, and an input named after a kind is of that kind."""
        if not isinstance(data, dict) or not isinstance(data.get("inputs") or {}, dict):
            return data
        inputs: dict[str, Any] = {name: {} for name in STANDARD_INPUTS} | _by_name(data.get("inputs") or {})
        for name in INPUTS.classes.keys() & inputs.keys():
            if isinstance(inputs[name], dict):
                inputs[name] = {"kind": name} | inputs[name]
        return data | {"inputs": inputs}

    @property
    def lenders(self) -> dict[tuple[str, str], str]:
        """The datasets that protocols take other people from, by protocol and key."""
        own = {name: protocol for name, protocol in self.protocols.items() if isinstance(protocol, Protocol)}
        named = {
            (name, key): getattr(own[name], key) for name in own for key in ("distractors", "generic_from")
        }
        return {place: dataset for place, dataset in named.items() if dataset}
