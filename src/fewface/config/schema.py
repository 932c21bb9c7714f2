"""The schema of a params file, whose keys docs/parameters.md explains.

Inputs and protocols declare their own keys, in `fewface.features` and `fewface.evaluation.protocols`.
"""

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

from fewface.config.ranges import ParameterRange, sample_ranges
from fewface.evaluation.protocols.base import PROTOCOLS, BaseProtocol, Protocol
from fewface.evaluation.protocols.pairs import PairProtocol
from fewface.features.base import INPUTS, AnyInput
from fewface.param_validation import Count, CountOrZero, Flag, Fraction
from fewface.recognition.estimators.recipe import Transformer
from fewface.settings import Depends, OneOrMore, ParamsSection, Resources, Settings, as_nonempty_list

# Safety limits on the work that one params file may ask for.
MAX_RESULTS = 20_000  # Grid points, summed over all cases.
MAX_SCORES = 100_000_000  # Verification scores in the cache, at 4 bytes each.

FUSION_ESTIMATOR = "fewface.FusionClassifier"
STANDARD_INPUTS = ("pixels", "patches", "hog", "vectors")


def _entries_by_name(value: Any) -> Any:
    """Let a name alone, or a list of names, stand for entries with default settings."""
    if isinstance(value, dict):
        return {str(name): {} if entry is None else entry for name, entry in value.items()}
    names = as_nonempty_list(value)
    return {name: {} for name in names} if all(isinstance(name, str) for name in names) else value


def _build_protocol(data: Any) -> Any:
    """Return a verification protocol if the settings have the key `pairs`, and else an identification one."""
    return (
        PairProtocol.model_validate(data)
        if isinstance(data, dict) and "pairs" in data
        else PROTOCOLS.build(data)
    )


T = TypeVar("T")
# A section that maps names to entries, and is not empty.
Named = Annotated[dict[str, T], BeforeValidator(_entries_by_name), Field(min_length=1)]
# A list of mappings from a parameter to its values. One mapping stands for a list of one.
Grid = Annotated[
    list[dict[str, OneOrMore[JsonValue]]],
    BeforeValidator(lambda value: as_nonempty_list({} if value is None else value)),
]
# An identification protocol of any kind.
AnyProtocol = Annotated[SerializeAsAny[Protocol], BeforeValidator(PROTOCOLS.build)]
# An identification or a verification protocol.
AnyProtocolOrPairs = Annotated[SerializeAsAny[BaseProtocol], BeforeValidator(_build_protocol)]


class DatasetSection(ParamsSection):
    """One entry of `datasets`: where the photos are, and how they are aligned."""

    source: Annotated[str, AfterValidator(lambda path: path.replace("\\", "/"))] | None = None
    pattern: str | None = None
    crop: Literal["auto", "none", "detect"] | None = None
    detector: str | None = None
    eye_level: Fraction = 0.36
    optional: Flag = False
    check_labels: Flag = True
    protocols: OneOrMore[str] | None = None


class MethodSection(ParamsSection):
    """One entry of `methods`: an estimator, its input, and its fixed and swept hyperparameters."""

    estimator: str | None = None
    input: str = "pixels"
    transformers: dict[str, Transformer] = Field(default_factory=dict)
    params: Settings = Field(default_factory=dict)
    grid: Grid = Field(default_factory=lambda: [{}])  # type: ignore[arg-type]
    ranges: dict[str, ParameterRange] = Field(default_factory=dict)
    samples: Count | None = None
    resources: Resources | None = None
    variant_of: str | None = None
    joins: OneOrMore[str] | None = None
    generic: Flag = True
    deploy: Flag = True
    depends: Depends = None

    def merged_with_base(self, base: "MethodSection") -> "MethodSection":
        """Return this variant, with every key that it does not set taken from `base`.

        A parameter that the variant fixes, sweeps or samples leaves the inherited `params`, `grid` and
        `ranges`.
        """
        overrides = {name: getattr(self, name) for name in self.model_fields_set}
        taken = set(self.params).union(self.ranges, *self.grid)
        if "input" in overrides:
            taken.add("input")
        if "grid" not in overrides:
            overrides["grid"] = [
                {name: values for name, values in grid.items() if name not in taken} for grid in base.grid
            ]
        if "ranges" not in overrides:
            overrides["ranges"] = {name: bounds for name, bounds in base.ranges.items() if name not in taken}
        if not overrides["ranges"]:
            overrides.setdefault("samples", None)
        swept = set(overrides["ranges"]).union(*overrides["grid"])
        inherited = {name: value for name, value in base.params.items() if name not in swept}
        overrides["params"] = inherited | self.params
        return base.model_copy(update=overrides)

    def n_grid_points(self) -> int:
        """Return the number of grid points, repeats included, without expanding the grid."""
        return (self.samples or 1) * sum(math.prod(map(len, grid.values())) for grid in self.grid)

    def grid_points(self, seed: int) -> list[dict[str, Any]]:
        """Return the swept values of each distinct grid point.

        Each sample of the ranges is combined with each point of the grid. The fixed parameters are not
        included.
        """
        samples: list[dict[str, Any]] = (
            sample_ranges(self.ranges, self.samples, seed) if self.samples else [{}]
        )
        points = (
            dict(zip(grid, values, strict=True)) | sample
            for sample in samples
            for grid in self.grid
            for values in itertools.product(*grid.values())
        )
        return list({json.dumps(point, sort_keys=True): point for point in points}.values())


class ReportSettings(ParamsSection):
    """The `report` section."""

    title: str = "Face identification"
    paper: str | None = None
    halves: Flag = False
    rank_by: Literal["accuracy", "deployed_tpir"] = "accuracy"
    names: dict[str, Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]] = Field(
        default_factory=dict
    )


class Params(ParamsSection):
    """The top level of a params file."""

    seed: Annotated[CountOrZero, Field(lt=2**32)] = 0
    datasets: Named[DatasetSection]
    protocols: Named[AnyProtocolOrPairs] = Field(["one-photo"], validate_default=True)
    inputs: dict[str, AnyInput]
    methods: Named[MethodSection]
    report: ReportSettings = Field(default_factory=ReportSettings)
    folder: str = "."  # Where the relative paths start, as seen from the file.
    selected_from: str | None = None  # In selected.yaml, a digest of the settings that were run.

    @model_validator(mode="before")
    @classmethod
    def _add_standard_inputs(cls, data: Any) -> Any:
        """Add the standard inputs. An input that is named after a kind gets that `kind` by default."""
        if not isinstance(data, dict) or not isinstance(data.get("inputs") or {}, dict):
            return data
        inputs: dict[str, Any] = {name: {} for name in STANDARD_INPUTS} | _entries_by_name(
            data.get("inputs") or {}
        )
        for name in INPUTS.classes.keys() & inputs.keys():
            if isinstance(inputs[name], dict):
                inputs[name] = {"kind": name} | inputs[name]
        return data | {"inputs": inputs}

    @property
    def auxiliary_datasets(self) -> dict[tuple[str, str], str]:
        """Return the datasets that supply distractors or generic people, by protocol name and key."""
        datasets = {}
        for name, protocol in self.protocols.items():
            if isinstance(protocol, Protocol):
                for key in ("distractors", "generic_from"):
                    if dataset := getattr(protocol, key):
                        datasets[name, key] = dataset
        return datasets
