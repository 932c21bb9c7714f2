"""The description of a method's estimators at one hyperparameter setting."""

from pydantic import Field

from fewface.settings import ParamsSection, Settings


class Transformer(ParamsSection):
    """The import path and parameters of a transformer that runs before the classifier."""

    estimator: str
    params: Settings = Field(default_factory=dict)


class Recipe(ParamsSection):
    """The import path and parameters of an estimator. A fusion lists its members' recipes in `joins`."""

    estimator: str
    transformers: dict[str, Transformer] = Field(default_factory=dict)
    params: Settings = Field(default_factory=dict)
    joins: list["Recipe"] = Field(default_factory=list)

    @property
    def code(self) -> list[str]:
        """Return the import paths of the estimator, its transformers and its members."""
        paths = [self.estimator, *(stage.estimator for stage in self.transformers.values())]
        return paths + [path for member in self.joins for path in member.code]
