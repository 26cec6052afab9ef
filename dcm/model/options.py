"""This module defines the keywords that describe a model, whatever estimates it."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from dcm.model.given_values import Values
from dcm.model.items.families import ITEM_MODELS
from dcm.model.items.priors import KINDS
from dcm.model.model import STRUCTURES


def plain(name: Any) -> Any:
    """Forgive case, hyphens and spaces in a name, so that "G-DINA" becomes "gdina". Other values pass unchanged."""
    return name.strip().lower().replace("-", "").replace(" ", "") if isinstance(name, str) else name


def joined(name: Any) -> Any:
    """Join the words of a name, so that "Higher-order" becomes "higher_order". Other values pass unchanged."""
    return name.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(name, str) else name


if TYPE_CHECKING:  # A type checker cannot follow names that come from a registry.
    ModelName = str
    StructureName = str
    Kind = str
else:
    ModelName = Annotated[Literal[tuple(ITEM_MODELS)], BeforeValidator(plain)]
    StructureName = Annotated[Literal[("auto", *STRUCTURES)], BeforeValidator(joined)]
    Kind = Literal[KINDS]
Shape = Annotated[float, Field(ge=1, le=1e6)]
Beta = tuple[Shape, Shape]
Bound = Annotated[float, Field(ge=1e-10, le=0.04, description="Probabilities stay this far from 0 and 1.")]


class ModelOptions(BaseModel):
    """These are the checked keywords of `dcm.fit` that choose the model. Every estimator adds its own to them."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    model: ModelName | tuple[ModelName, ...] = Field(
        "gdina", description=f"The item model ({', '.join(ITEM_MODELS)}), or one for each item."
    )
    attributes: StructureName = Field("auto", description=f"The profiles' distribution: {', '.join(STRUCTURES)}.")
    monotone: bool = Field(True, description="Mastering one more attribute never lowers the chance of success.")
    hierarchy: tuple[tuple[str, str], ...] = Field(
        (), description="Pairs (prerequisite, dependent) of attributes.", examples=["a list of pairs: [('A1', 'A2')]"]
    )
    prior: Beta | dict[str, Beta | dict[Kind, Beta]] | None = Field(
        None,
        description="Beta(a, b) on every success probability; or such priors by kind (guess, slip, middle) or by item.",
        examples=["a pair such as (2, 2), or pairs by kind or item such as {'guess': (5, 25), 'slip': (5, 25)}"],
    )
    bound: Bound = 1e-4
    fixed: Values | None = Field(None, description="A fit, a saved model or a table, whose items keep their values.")
    start: Values | None = Field(None, description="The same, as starting values.")
    tied: tuple[tuple[str, ...], ...] = Field(
        (), description="Sets of items that share their probabilities.", examples=["a list of sets: [('I1', 'I2')]"]
    )

    @field_validator("model", "hierarchy", "tied", mode="before")
    @classmethod
    def _from_array(cls, value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else value
