"""These classes define the options of the outputs. Each option is a keyword of the call that its output makes."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Rule = Literal["eap", "map", "mle"]
Adjustment = Literal["holm", "bh", "bonferroni", "none"]


class NoOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")


class WithInformation(NoOptions):
    information: Literal["auto", "observed", "outer_product", "sandwich", "expected"] = "auto"


class StandardErrorOptions(WithInformation):
    empty_classes: Literal["held", "free"] = "held"


class SelectionOptions(WithInformation):
    alpha: float = Field(0.05, gt=0, lt=1)
    rule: Literal["simpler", "largest_p"] = "simpler"


class AccuracyOptions(NoOptions):
    method: Rule = "eap"


class ClassifyOptions(AccuracyOptions):
    cutoff: float = Field(0.5, gt=0, lt=1)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.method != "eap" and self.cutoff != 0.5:
            raise ValueError(f"{self.method} takes no cutoff, since it chooses a whole profile")
        return self


class ItemFitOptions(NoOptions):
    adjustment: Adjustment = "holm"


class DifOptions(NoOptions):
    adjustment: Adjustment = "none"


class ValidationOptions(NoOptions):
    threshold: float | None = Field(None, gt=0, lt=1)
