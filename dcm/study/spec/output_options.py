"""These classes define the options of the outputs. Each option is a keyword of the call that its output makes."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Rule = Literal["eap", "map", "mle"]
Adjustment = Literal["holm", "bh", "bonferroni", "none"]


class NoOptions(BaseModel):
    """An output takes no option unless a subclass names it."""

    model_config = ConfigDict(extra="forbid")


class WithInformation(NoOptions):
    """`information` chooses the matrix from which standard errors and Wald tests are computed."""

    information: Literal["auto", "observed", "outer_product", "sandwich", "expected"] = "auto"


class StandardErrorOptions(WithInformation):
    """These are the options of the output `se`, which calls `Fit.intervals`."""

    empty_classes: Literal["held", "free"] = "held"


class SelectionOptions(WithInformation):
    """These are the options of the output `select_models`, which calls `Fit.select_models`."""

    alpha: float = Field(0.05, gt=0, lt=1)
    rule: Literal["simpler", "largest_p"] = "simpler"


class AccuracyOptions(NoOptions):
    """These are the options of the output `accuracy`, which calls `Fit.accuracy`."""

    method: Rule = "eap"


class ClassifyOptions(AccuracyOptions):
    """These are the options of the output `classify`. Under eap, a master's probability must exceed `cutoff`."""

    cutoff: float = Field(0.5, gt=0, lt=1)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.method != "eap" and self.cutoff != 0.5:
            raise ValueError(f"{self.method} takes no cutoff, since it chooses a whole profile")
        return self


class ItemFitOptions(NoOptions):
    """These are the options of the output `item_fit`, which calls `Fit.item_fit`."""

    adjustment: Adjustment = "holm"


class DifOptions(NoOptions):
    """These are the options of the output `dif`, which calls `Fit.dif`."""

    adjustment: Adjustment = "none"


class ValidationOptions(NoOptions):
    """These are the options of the output `validate_q`, which calls `Fit.suggested_q`."""

    threshold: float | None = Field(None, gt=0, lt=1)


class NextTestOptions(NoOptions):
    """These are the options of the output `next_test`, which calls `Fit.assemble` or `Fit.adaptive`."""

    rule: Literal["fixed", "gdi", "jsd", "mpwkl", "pwkl", "shannon", "random"] = "gdi"
    length: int | None = Field(None, ge=1, description="The items of a test, or the most beside stop or accuracy")
    stop: float | None = Field(None, gt=0, lt=1, description="The certainty at which an adaptive test ends")
    accuracy: float | None = Field(None, gt=0, lt=1, description="What a fixed form must reach on every attribute")
    max_exposure: float | None = Field(None, gt=0, le=1)
    per_attribute: int = Field(0, ge=0, description="The fewest items that must need each attribute")
    persons: int = Field(500, ge=1, description="How many new persons take the test")
    answers: Literal["new", "stored"] = Field("new", description="Under stored, the calibration's persons take it")

    @model_validator(mode="after")
    def _suits_the_rule(self) -> Self:
        own, others = ("accuracy", ("stop", "max_exposure")) if self.rule == "fixed" else ("stop", ("accuracy",))
        if stray := [name for name in others if getattr(self, name) is not None]:
            raise ValueError(f"the rule {self.rule} takes no {stray[0]}")
        if self.length is None and getattr(self, own) is None:
            raise ValueError(f"the rule {self.rule} needs a length, or {own}")
        return self
