"""This module lists the keywords of `dcm.simulate`, with their defaults and limits, and what follows from them alone.

To add a keyword, give it a field here whose default changes nothing, and draw its random numbers only when it is used.
Stored studies then keep their keys and their data. Rules that join several keywords belong in `checks`.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    field_validator,
)

from dcm.arguments import fault_of
from dcm.data import MAX_ATTRIBUTES
from dcm.data.steps import MAX_SCORE
from dcm.io.persons.occasion_columns import MAX_OCCASIONS
from dcm.model.options import ModelName
from dcm.simulation.values import Values

_MODEL_NAME: TypeAdapter[str] = TypeAdapter(ModelName)
_Source = Annotated[Any, WithJsonSchema({"type": "string"})]

# The keywords of each set describe one thing in one way, so another way of describing it excludes them.
ITEM_PROBABILITIES = {"quality", "guess", "slip", "guess_slip_correlation", "effects", "exponent"}
ITEM_LOGITS = {"intercept", "main_effect", "interaction"}
TRAITS = {"correlation", "between", "blocks", "difficulty", "higher_order", "impact"}
LOG_LINEAR = {"loglinear_main", "loglinear_interaction", "loglinear_order"}
CLASSES = {*LOG_LINEAR, "dirichlet"}


class Keywords(BaseModel):
    """These are the keywords that describe one condition of a simulation. docs/simulation.md explains each."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    q: _Source = Field(None, description="A built-in name, a file, or 'random' with k and n_items")
    n: int = Field(1000, ge=1, description="Persons")
    k: int = Field(0, ge=0, le=MAX_ATTRIBUTES, description="Attributes of a random Q")
    n_items: int = Field(0, ge=0, le=10_000, description="Items of a random Q")
    max_attributes: int = Field(3, ge=1, le=10, description="Most attributes that an item of a random Q requires")
    composition: tuple[Annotated[FiniteFloat, Field(ge=0)], ...] = Field(
        (), max_length=10, description="Relative numbers of the items of a random Q with 1, 2, … attributes"
    )
    identities: int = Field(2, ge=0, description="Identity matrices at the top of a random Q")
    balanced: bool = Field(True, description="The other rows of a random Q take the attributes that are used least")
    levels: bool = Field(False, description="Q holds the level of each attribute that an item needs")
    q_errors: float = Field(0, ge=0, le=0.5, description="Share of Q's entries that are wrong in the fitted Q")
    q_error_kind: Literal["both", "added", "dropped"] = "both"
    spared_identities: int = Field(0, ge=0, description="Identity matrices within Q that get no errors")

    model: str | tuple[str, ...] = Field("gdina", description="An item model, a mix as 'dina+acdm', or one per item")
    quality: Values = Field(0.6, description="1 − guess − slip, split equally between the two")
    guess: Values | None = Field(None, description="Success probability with no required attribute")
    slip: Values | None = Field(None, description="Failure probability with every required attribute")
    guess_slip_correlation: float = Field(0, ge=-1, le=1, description="Of the normal scores of a drawn guess and slip")
    effects: Literal["equal", "random", "equal_terms"] = Field("equal", description="How success rises between them")
    exponent: float = Field(1, ge=0.1, le=10, description="Power of an item's rise; above 1, some mastery helps less")
    intercept: Values | None = Field(None, description="Logit of success with no required attribute")
    main_effect: Values | None = Field(None, description="What each attribute adds to that logit")
    interaction: Values = Field(0.0, description="What each set of attributes adds further, within monotonicity")
    from_fit: _Source = Field(None, description="A saved fit that gives Q, the items and the class probabilities")
    item_table: _Source = Field(None, description="A table of success probabilities, or of guess and slip")

    latent: Literal["binary", "continuous"] = Field("binary", description="What the items depend on")
    form: Literal["compensatory", "product", "partial"] = Field("compensatory", description="Of a continuous item")
    slope: Values = Field(1.7, description="Of a continuous item, in logits for each SD of skill")
    location: Values = Field(0.0, description="Skill at which a continuous item is steepest")

    ability: float = Field(0, ge=0, le=10, description="SD in logits of a general ability beside the attributes")
    testlet_effect: float = Field(0, ge=0, le=10, description="SD in logits of a person's effect on a testlet")
    testlets: Literal["attributes"] | PositiveInt | tuple[NonNegativeInt, ...] = Field(
        "attributes", description="Number of testlets of adjacent items, or each item's testlet with 0 for none"
    )
    random_responders: float = Field(0, ge=0, lt=1, description="Share of the persons who answer at random")
    random_chance: float = Field(0.25, ge=0, le=1, description="Their chance of a right answer")

    correlation: float = Field(0, ge=0, le=1, description="Of the normal traits behind attributes of one block")
    blocks: int | tuple[int, ...] = Field(1, description="Number of blocks of attributes, or their sizes")
    between: float = Field(0, ge=0, description="Correlation of traits in different blocks")
    difficulty: Values = Field(0.0, description="Trait level at which an attribute is mastered")
    higher_order: Values | None = Field(None, description="Slopes of the attributes on one logistic trait")
    hierarchy: tuple[tuple[str, str], ...] = Field((), description="Pairs (prerequisite, dependent)")
    loglinear_main: Values | None = Field(None, description="What each attribute adds to a class's log probability")
    loglinear_interaction: Values | None = Field(None, description="What each set of attributes adds further")
    loglinear_order: int = Field(2, ge=2, description="Most attributes in such a set")
    dirichlet: float | None = Field(None, ge=0.01, le=1e6, description="Concentration of drawn class probabilities")
    class_table: _Source = Field(None, description="A table of class probabilities, or a list with one for each group")
    correlation_table: _Source = Field(None, description="A table of the correlations between all traits")

    missing: float = Field(0, ge=0, lt=1, description="Share of answers that are missing")
    booklets: int = Field(0, ge=0, description="Number of booklets; without any, each answer may be missing")
    missing_by: Literal["chance", "score", "covariate", "skills", "answer"] = Field(
        "chance", description="What missing answers depend on: score and covariate are MAR, skills and answer MNAR"
    )
    missing_effect: float = Field(1, ge=-10, le=10, description="Added log odds of a gap: per SD less, or if wrong")
    not_reached: float = Field(0, ge=0, lt=1, description="Share of the persons who do not reach the last item")
    not_reached_items: float = Field(0.5, gt=0, le=1, description="Greatest share of the items that they do not reach")

    groups: int = Field(1, ge=1, le=100, description="Number of groups")
    group_shares: tuple[Annotated[FiniteFloat, Field(gt=0)], ...] = Field((), description="Their relative sizes")
    impact: FiniteFloat = Field(0, description="How far the traits of each group lie below the previous group's")
    dif: FiniteFloat = Field(0, description="Change in success probabilities or logits outside the first group")
    dif_scale: Literal["probability", "logit"] | None = Field(None, description="Continuous skills imply logit")
    dif_items: float = Field(0.2, gt=0, le=1, description="Share of the items with DIF, evenly spread")
    dif_kind: Literal["uniform", "nonuniform"] = "uniform"
    dif_table: _Source = Field(None, description="A table of the items with DIF: the columns item and dif")

    steps: int = Field(1, ge=1, le=MAX_SCORE, description="Each item's highest score; every step is like the first")
    options: int = Field(0, ge=0, le=9, description="Options of each item; a Q with coded options implies 4")
    distractors: float = Field(0.7, ge=0, lt=1, description="Share of wrong answers that go to a telling option")
    routing: float = Field(0, ge=0, lt=1, description="Share of the items whose answers decide which others are given")
    clusters: int = Field(0, ge=0, description="Number of schools, of equal size")
    icc: float = Field(0.2, ge=0, lt=1, description="Share of the traits' and covariates' variance between schools")
    covariates: int = Field(0, ge=0, le=20, description="Number of independent standard normal covariates")
    effect: float = Field(0.5, ge=-3, le=3, description="Of each covariate on each attribute's log odds, or each skill")
    occasions: int = Field(1, ge=1, le=MAX_OCCASIONS, description="Times at which everyone takes the items")
    anchors: NonNegativeInt | None = Field(None, description="Items given on every occasion; each other is given once")
    gain: Values = Field(0.3, description="Chance that a non-master is a master at the next occasion")
    loss: Values = Field(0.1, description="Chance that a master is none at the next occasion")
    growth: Values = Field(0.3, description="Mean gain of a continuous skill at the next occasion, in SDs")
    stability: float = Field(0.8, ge=0, le=1, description="Correlation of a continuous skill with its next value")

    truth_seed: int | None = Field(None, ge=0, description="Holds a drawn Q, items and Q errors fixed over data sets")

    @field_validator("model")
    @classmethod
    def _known_models(cls, value: str | tuple[str, ...]) -> str | tuple[str, ...]:
        names = []
        for name in (value.split("+") if isinstance(value, str) else value) or [""]:
            try:
                names.append(_MODEL_NAME.validate_python(name))
            except ValidationError as error:
                raise ValueError(f"{name!r} is not an item model: {fault_of(error).cause}") from None
        return "+".join(names) if isinstance(value, str) else tuple(names)

    def written(self, names: Iterable[str]) -> str:
        """List, for a message, those of these keywords that the user wrote. The text is empty if there are none."""
        return " and ".join(sorted(self.model_fields_set.intersection(names)))

    def in_use(self, names: Iterable[str]) -> str:
        """List, for a message, those of these keywords that the user wrote and did not switch off, as with a 0."""
        fields = type(self).model_fields
        off = {name for name in self.model_fields_set if _is_off(getattr(self, name), fields[name].default)}
        return self.written(set(names) - off)

    @property
    def model_names(self) -> tuple[str, ...]:
        """These are the item models that are dealt to the items in turn."""
        return tuple(self.model.split("+")) if isinstance(self.model, str) else self.model

    @property
    def is_continuous(self) -> bool:
        """This is true where the items depend on continuous skills, and not on binary attributes."""
        return self.latent == "continuous"

    @property
    def has_logistic_items(self) -> bool:
        """This is true where the items are logistic in continuous skills, and not a form of partial mastery.

        Such items have no latent groups, and neither a guess nor a slip unless these are given.
        """
        return self.is_continuous and self.form != "partial"

    @property
    def has_dif(self) -> bool:
        """This is true where some items may work differently outside the first group."""
        return bool(self.dif) or self.dif_table is not None

    @property
    def has_dif_in_logits(self) -> bool:
        """This is true where DIF shifts an item's logits, and false where it shifts the probabilities themselves."""
        return self.dif_scale == "logit" if self.dif_scale else self.is_continuous

    @property
    def dif_limit(self) -> int:
        """An item's DIF must be smaller than this in size."""
        return 10 if self.has_dif_in_logits else 1

    @property
    def n_always_answered(self) -> int:
        """This many items are answered by everyone: the first fifth, where missing answers depend on their score."""
        return max(round(self.n_items / 5), 1) if self.missing_by == "score" else 0

    @property
    def group_sizes(self) -> np.ndarray:
        """These are the numbers of persons in the groups."""
        if self.group_shares:
            return apportioned(self.n, self.group_shares)
        ends = [-(-self.n * group // self.groups) for group in range(self.groups + 1)]
        return np.array([end - start for start, end in pairwise(ends)])

    @property
    def group_of_persons(self) -> np.ndarray:
        """This is the number of each person's group. The persons come group after group."""
        return np.arange(self.groups).repeat(self.group_sizes)

    @property
    def block_sizes(self) -> tuple[int, ...]:
        """These are the numbers of attributes in the blocks."""
        if isinstance(self.blocks, tuple):
            return self.blocks
        return tuple(len(block) for block in np.array_split(range(self.k), self.blocks))


def apportioned(total: int, shares: tuple[float, ...]) -> np.ndarray:
    """Split `total` into whole numbers that are nearly in proportion to `shares`."""
    return np.diff(np.round(total * np.cumsum(shares) / sum(shares)).astype(int), prepend=0)


def require(condition: Any, message: str) -> None:
    """Refuse the keywords unless the condition holds. Pydantic takes the ValueError, and callers make an InputError."""
    if not condition:
        raise ValueError(message)


def _is_off(value: Any, default: Any) -> bool:
    return value is None if default is None else not value and value == default
