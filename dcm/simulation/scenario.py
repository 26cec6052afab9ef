"""One condition of a simulation: the keywords of `dcm.simulate`, checked."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from dcm.arguments import fault_of
from dcm.data import MAX_ATTRIBUTES, QMatrix
from dcm.data.steps import MAX_SCORE
from dcm.io.persons.occasion_columns import MAX_OCCASIONS
from dcm.io.q_reader import read_q
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.model.options import ModelName
from dcm.simulation import wrong_options
from dcm.simulation.qmatrix import item_sizes, random_q, with_errors
from dcm.simulation.values import Range, Values, limits

MAX_ANSWERS = 2_000_000_000
_MODEL_NAME: TypeAdapter[str] = TypeAdapter(ModelName)
_Source = Annotated[Any, WithJsonSchema({"type": "string"})]
_DISTRIBUTION_KEYS = {"correlation", "between", "blocks", "difficulty", "higher_order", "hierarchy", "impact"}
_ITEM_KEYS = {"q", "model", "quality", "guess", "slip", "effects"}
_TABLES = {"item_table": "eta", "class_table": "pi", "correlation_table": "correlations", "dif_table": "shifts"}
_EXCLUDED = {
    "item_table": {"from_fit", "quality", "guess", "slip", "effects"},
    "class_table": _DISTRIBUTION_KEYS - {"hierarchy"},
    "correlation_table": {"correlation", "between", "blocks", "higher_order", "class_table"},
    "dif_table": {"dif", "dif_items"},
}


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a saved fit and tables contribute. The scenario's other keywords describe what is None here."""

    eta: np.ndarray | None = None
    pi: np.ndarray | None = None  # (groups, 2^K)
    models: tuple[str, ...] = ()
    correlations: np.ndarray | None = None  # (K, K) of the traits
    distractors: np.ndarray | None = None  # These are the chances of the wrong options' columns.
    shifts: np.ndarray | None = None  # each item's DIF


class Scenario(BaseModel):
    """A relative file name is looked for in the validation context's `folder`, if there is one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    q: _Source = Field(None, description="A built-in name, a file, or 'random' with k and n_items")
    n: int = Field(1000, ge=1, description="Persons")
    k: int = Field(0, ge=0, le=MAX_ATTRIBUTES, description="Attributes of a random Q")
    n_items: int = Field(0, ge=0, le=10_000, description="Items of a random Q")
    max_attributes: int = Field(3, ge=1, le=10, description="Most attributes that an item of a random Q requires")
    composition: tuple[Annotated[FiniteFloat, Field(ge=0)], ...] = Field(
        (), max_length=10, description="Relative numbers of the items of a random Q with 1, 2, … attributes"
    )
    levels: bool = Field(False, description="Q holds the level of each attribute that an item needs")
    q_errors: float = Field(0, ge=0, le=0.5, description="Share of Q's entries that are wrong in the fitted Q")
    q_error_kind: Literal["both", "added", "dropped"] = "both"

    model: str | tuple[str, ...] = Field("gdina", description="An item model, a mix as 'dina+acdm', or one per item")
    quality: Values = Field(0.6, description="1 − guess − slip, split equally between the two")
    guess: Values | None = Field(None, description="Success probability with no required attribute")
    slip: Values | None = Field(None, description="Failure probability with every required attribute")
    effects: Literal["equal", "random"] = Field("equal", description="How success rises between those two")
    exponent: float = Field(1, ge=0.1, le=10, description="Power of an item's rise; above 1, some mastery helps less")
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
    class_table: _Source = Field(None, description="A table of class probabilities, or a list with one for each group")
    correlation_table: _Source = Field(None, description="A table of the correlations between all traits")

    missing: float = Field(0, ge=0, lt=1, description="Share of answers that are missing")
    booklets: int = Field(0, ge=0, description="Number of booklets; without any, answers are missing at random")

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
    effect: float = Field(0.5, ge=-3, le=3, description="Of each covariate on each attribute's log odds")
    occasions: int = Field(1, ge=1, le=MAX_OCCASIONS, description="Times at which everyone takes the items")
    gain: Values = Field(0.3, description="Chance that a non-master is a master at the next occasion")
    loss: Values = Field(0.1, description="Chance that a master is none at the next occasion")
    growth: Values = Field(0.3, description="Mean gain of a continuous skill at the next occasion, in SDs")
    stability: float = Field(0.8, ge=0, le=1, description="Correlation of a continuous skill with its next value")

    truth_seed: int | None = Field(None, ge=0, description="Holds a drawn Q, items and Q errors fixed over data sets")

    _q: QMatrix | None = PrivateAttr(None)
    _q_with_options: QMatrix | None = PrivateAttr(None)
    _calibration: Calibration = PrivateAttr(Calibration())

    @property
    def fixed_q(self) -> QMatrix | None:
        """None where Q is drawn at random."""
        return self._q

    def with_options(self, q: QMatrix) -> QMatrix:
        """Give `q`, which has a row for each item, the scenario's options. Without any, it stays as it is."""
        if self._q_with_options is not None:
            return self._q_with_options
        return QMatrix.from_coding(wrong_options.with_options(q.coding, self.options)) if self.options else q

    @property
    def calibration(self) -> Calibration:
        return self._calibration

    @property
    def item_models(self) -> str | tuple[str, ...]:
        """The generating model, as `dcm.fit` takes it."""
        names = self.model.split("+") if isinstance(self.model, str) else self.model
        names = self._calibration.models or names
        return names[0] if len(set(names)) == 1 else tuple(names[j % len(names)] for j in range(self.n_items))

    @property
    def has_dif(self) -> bool:
        return bool(self.dif) or self.dif_table is not None

    @property
    def has_dif_in_logits(self) -> bool:
        return self.dif_scale == "logit" if self.dif_scale else self.is_continuous

    @property
    def dif_limit(self) -> int:
        return 10 if self.has_dif_in_logits else 1

    @property
    def is_continuous(self) -> bool:
        return self.latent == "continuous"

    @property
    def has_logistic_items(self) -> bool:
        """Such items have no latent groups, and neither guess nor slip unless these are given."""
        return self.is_continuous and self.form != "partial"

    def draw_q(self, rng: np.random.Generator) -> QMatrix:
        return random_q(self.k, item_sizes(self.k, self.n_items, self.max_attributes, self.composition), rng)

    @property
    def group_sizes(self) -> np.ndarray:
        if self.group_shares:
            ends = np.round(self.n * np.cumsum(self.group_shares) / sum(self.group_shares)).astype(int)
        else:
            ends = -(-self.n * np.arange(1, self.groups + 1) // self.groups)
        return np.diff(ends, prepend=0)

    @property
    def block_sizes(self) -> tuple[int, ...]:
        if isinstance(self.blocks, tuple):
            return self.blocks
        return tuple(len(block) for block in np.array_split(range(self.k), self.blocks))

    @property
    def _tables(self) -> list[str]:
        return [name for name in _TABLES if getattr(self, name) is not None]

    def fingerprint(self) -> dict[str, Any]:
        """All that decides the numbers. Defaults are left out, so that a new keyword changes no stored result."""
        content = self.model_dump(mode="json", exclude_defaults=True, exclude={"q", "from_fit", *_TABLES})
        if self._q is not None:
            content["q"] = _digest(self._q.entries.astype(np.uint8), np.array([*self._q.items, *self._q.attributes]))
        if (whole := self._q_with_options) is not None:
            labels = [label for own in whole.coding.options for label in own]
            content["coded_options"] = _digest(whole.coding.entries, np.array([*whole.coding.row_options, *labels]))
        fit = self._calibration
        if fit.distractors is not None:
            content["distractors"] = _digest(fit.distractors)
        if self.from_fit is not None and fit.eta is not None:
            content["from_fit"] = _digest(fit.eta, np.array(fit.models), np.zeros(0) if fit.pi is None else fit.pi)
        for name in self._tables:
            content[name] = _digest(getattr(fit, _TABLES[name]))
        if self.hierarchy:
            content["hierarchy"] = sorted(content["hierarchy"])
        return content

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

    @model_validator(mode="after")
    def _resolve(self, info: ValidationInfo) -> Self:
        folder = Path((info.context or {}).get("folder", "."))
        if self.from_fit is not None:
            self._read_fit(_located(self.from_fit, folder))
        elif isinstance(self.q, str) and self.q.lower() == "random":
            self._check_random_q()
        elif self.q is None:
            raise ValueError("q is needed: a built-in name, a file, or 'random' with k and n_items")
        else:
            self._q = read_q(_located(self.q, folder), levels=self.levels)
        self._settle_options_and_levels()
        if self._q is not None:
            for name, size in zip(("n_items", "k"), self._q.entries.shape, strict=True):
                _require(getattr(self, name) in (0, size), f"{name} is {getattr(self, name)}, but Q has {size}")
                self.__dict__[name] = size
            if self.q_errors:
                with_errors(self._q, self.q_errors, self.q_error_kind, np.random.default_rng(0))
        self._check_latent()
        self._check_items()
        self._check_attributes()
        self._check_sample()
        if self._tables:
            self._read_tables(folder)
        self._check_assessment()
        return self

    def _settle_options_and_levels(self) -> None:
        """Keep a Q's own options apart from it, since right and wrong answers are drawn first."""
        q = self._q
        _require(self.options != 1, "options must be 2 or more")
        _require(q is not None or not self.levels, "levels needs a q that is not random")
        has_own = q is not None and bool(q.coding.options)
        _require("distractors" not in self.model_fields_set or self.options or has_own, "distractors needs options")
        _require(self.steps == 1 or not (self.options or has_own), "an item has steps or options, and not both")
        if q is None or not (has_own or q.coding.levels):
            return
        _require(not self.q_errors, "q_errors takes a Q of 0 and 1 with a row for each item")
        _require(
            not (q.coding.row_options and q.coding.levels), "simulation takes coded options or levels, and not both"
        )
        if has_own:
            _require(
                q.coding.key and not (self.from_fit and self.options),
                "from_fit gives the options, so leave out options",
            )
            n_options = self.options or (4 if q.coding.row_options and self.from_fit is None else 0)
            self._q_with_options, self._q = (
                QMatrix.from_coding(wrong_options.with_options(q.coding, n_options)),
                q.by_item,
            )

    @property
    def has_prerequisites(self) -> bool:
        """Whether a hierarchy or the levels of an attribute rule out some profiles."""
        return bool(self.hierarchy) or (self._q is not None and self._q.n_attributes > len(self._q.coding.attributes))

    def _read_fit(self, source: Any) -> None:
        from dcm.api.fitting import load

        given = self.model_fields_set
        clash = sorted(given & _ITEM_KEYS)
        _require(not clash, f"from_fit gives Q and the items, so {' and '.join(clash)} cannot be set too")
        fit: Any = load(source) if isinstance(source, str | Path) else source
        _require(hasattr(fit, "eta"), "from_fit must be a fit, or the file of a saved one")
        coding = fit.q.coding
        _require(not (coding.steps or coding.occasions), "from_fit takes a fit without partial credit or occasions")
        pi = None
        if not given & {*_DISTRIBUTION_KEYS, "class_table", "correlation_table"}:
            _require(
                fit.pi is not None and len(fit.pi) in (1, self.groups),
                "from_fit: that fit has no class probabilities, or has them for another number of groups; "
                "set groups, or describe the attributes, for example by correlation",
            )
            pi = np.broadcast_to(fit.pi, (self.groups, fit.pi.shape[1]))
        self._q = fit.q
        items, is_wrong = fit.model.items, wrong_options.in_distractor(fit.q)
        models = tuple(items.models[j].name if items.is_ordinary[j] else "gdina" for j in coding.chains.starts)
        chances = fit.eta[is_wrong] if coding.options else None
        self._calibration = Calibration(fit.eta[~is_wrong], pi, models, distractors=chances)

    def _read_tables(self, folder: Path) -> None:
        from dcm.simulation import tables

        for name in self._tables:
            clash = " and ".join(sorted(self.model_fields_set & _EXCLUDED[name]))
            _require(not clash, f"{name} takes the place of {clash}, so give only one")
        _require(self._q is not None or self.item_table is None, "item_table needs a q that is not random")
        q = self._q or self.draw_q(np.random.default_rng(0))  # for its names
        prerequisites, found = q.coding.prerequisites(self.hierarchy), dict[str, Any]()
        if self.item_table is not None:
            models = np.resize(self.item_models, self.n_items).tolist()
            found["eta"] = tables.read_items(_located(self.item_table, folder), q, models, prerequisites)
        if self.class_table is not None:
            _require(self.k <= MAX_ENUMERATED_ATTRIBUTES, f"class_table takes up to K = {MAX_ENUMERATED_ATTRIBUTES}")
            sources = self.class_table if isinstance(self.class_table, list | tuple) else [self.class_table]
            _require(len(sources) in (1, self.groups), "class_table needs one table, or one for each of the groups")
            pi = [tables.read_classes(_located(source, folder), q, prerequisites) for source in sources]
            found["pi"] = np.broadcast_to(pi, (self.groups, 2**self.k))
        if self.correlation_table is not None:
            found["correlations"] = tables.read_correlations(_located(self.correlation_table, folder), q)
        if self.dif_table is not None:
            found["shifts"] = tables.read_shifts(_located(self.dif_table, folder), q, self.dif_limit)
        self._calibration = replace(self._calibration, **found)

    def _check_random_q(self) -> None:
        _require(self.k > 0 and self.n_items > 0, "q: random needs k and n_items")
        if self.composition:
            _require(sum(self.composition) > 0, "composition needs a share above 0")
            _require(len(self.composition) <= self.k, f"composition has items with more than the {self.k} attributes")
            _require(not self._given({"max_attributes"}), "composition takes the place of max_attributes")
            item_sizes(self.k, self.n_items, self.max_attributes, self.composition)
            return
        least = next(j for j in range(3 * self.k + 1) if item_sizes(self.k, j, self.max_attributes, ()).sum() >= self.k)
        _require(self.n_items >= least, f"a random Q needs n_items ≥ {least} to identify {self.k} attributes")

    def _given(self, names: set[str]) -> str:
        fields = type(self).model_fields
        return " and ".join(
            sorted(
                name
                for name in names
                if getattr(self, name) is not None
                and name in self.model_fields_set
                and (fields[name].default is None or getattr(self, name) != fields[name].default)
            )
        )

    def _check_latent(self) -> None:
        _require(self._q is None or not self.composition, "composition needs q: random")
        _require(
            self.testlet_effect or "testlet_effect" in self.model_fields_set or not self._given({"testlets"}),
            "testlets needs testlet_effect",
        )
        _require(abs(self.dif) < self.dif_limit, f"dif must lie between -{self.dif_limit} and {self.dif_limit}")
        models = set(np.atleast_1d(self.item_models))
        _require(
            self.exponent == 1
            or (models <= {"gdina", "lcdm", "dina", "dino"} and self.item_table is None and self.from_fit is None),
            "exponent needs items of gdina, lcdm, dina or dino that come from no table or fit",
        )
        if not self.is_continuous:
            wrong = self._given({"form", "slope", "location", "growth", "stability"})
            _require(not wrong, f"latent: continuous is needed for {wrong}")
            _require(self.correlation <= 0.99, "correlation must be at most 0.99, unless latent is continuous")
            return
        wrong = self._given(
            {"from_fit", "higher_order", "hierarchy", "class_table", "levels", "options", "gain", "loss"}
        )
        _require(not wrong, f"latent: binary is needed for {wrong}")
        _require(
            self._q_with_options is None and not self.has_prerequisites,
            "latent: binary is needed for a Q with options or levels",
        )
        wrong = self._given({"model", "quality", "effects", "item_table"})
        _require(not (wrong and self.has_logistic_items), f"latent: binary or form: partial is needed for {wrong}")
        _require((limits(self.slope)[0] > 0).all(), "slope must be above 0")
        self._check_length("growth", self.k, "attribute")

    def _check_items(self) -> None:
        for name in ("model", "quality", "guess", "slip", "slope", "location", "testlets"):
            self._check_length(name, self.n_items, "item")
        if self.has_logistic_items:
            guess, slip = (limits(values or 0.0) for values in (self.guess, self.slip))
            _require((guess[0] >= 0).all() and (slip[0] >= 0).all(), "guess and slip must be 0 or more")
            _require((guess[1] + slip[1] < 1).all(), "guess + slip must be below 1, or mastery would not help")
            return
        low, high = limits(self.quality)
        _require(((low > 0) & (high < 1)).all(), "quality must lie between 0 and 1")
        implied = ((1 - high) / 2, (1 - low) / 2)
        guess, slip = (implied if values is None else limits(values) for values in (self.guess, self.slip))
        _require((guess[0] > 0).all() and (slip[0] > 0).all(), "guess and slip must be above 0")
        _require((guess[1] + slip[1] < 1).all(), "guess + slip must be below 1, or mastery would not help")

    def _check_attributes(self) -> None:
        for name in ("difficulty", "higher_order"):
            self._check_length(name, self.k, "attribute")
        if isinstance(self.blocks, int):
            _require(1 <= self.blocks <= self.k, f"blocks must be between 1 and the {self.k} attributes")
        sizes = self.block_sizes
        _require(sum(sizes) == self.k and min(sizes) > 0, f"the sizes in blocks must be positive and add to {self.k}")
        _require(self.between <= self.correlation, "between cannot exceed correlation")
        _require(self.between == 0 or len(sizes) > 1, "between needs two or more blocks")
        if self.higher_order is not None:
            _require(self.correlation == 0 and len(sizes) == 1, "higher_order excludes correlation and blocks")
            _require(np.abs(limits(self.higher_order)).max() <= 10, "higher_order slopes must lie within ±10")
        if self.has_prerequisites:
            needs = (self._q or read_q(np.eye(self.k, dtype=np.uint8))).coding.prerequisites(self.hierarchy)
            linked = np.count_nonzero((needs | needs.T).any(axis=0))
            _require(
                linked <= MAX_ENUMERATED_ATTRIBUTES,
                f"hierarchy links {linked} attributes or levels; simulation allows {MAX_ENUMERATED_ATTRIBUTES}",
            )

    def _check_sample(self) -> None:
        _require(
            self.n * self.n_items * self.steps * self.occasions <= MAX_ANSWERS,
            f"n × items is above the limit of {MAX_ANSWERS:,} answers",
        )
        _require(self.groups > 1 or not (self.has_dif or self.impact), "dif and impact need groups: 2 or more")
        _require(len(self.group_shares) in (0, self.groups), "group_shares needs a share for each of the groups")
        _require(self.group_sizes.min() >= max(self.booklets, 1), "n is too small for so many groups and booklets")
        if self.booklets:
            _require(
                self.booklets * round(self.n_items * (1 - self.missing)) >= self.n_items,
                f"{self.booklets} booklets with missing: {self.missing} leave some items in no booklet",
            )

    def _check_assessment(self) -> None:
        needs = {"icc": "clusters", "effect": "covariates", "gain": "occasions", "loss": "occasions"}
        needs |= {"growth": "occasions", "stability": "occasions", "random_chance": "random_responders"}
        for name, other in needs.items():
            _require(name not in self.model_fields_set or other in self.model_fields_set, f"{name} needs {other}")
        for name in ("gain", "loss"):
            self._check_length(name, self.k, "attribute")
            low, high = limits(getattr(self, name))
            _require((low >= 0).all() and (high <= 1).all(), f"{name} must lie between 0 and 1")
        _require(self.clusters != 1 and self.clusters <= self.n, "clusters must be from 2 to n")
        _require(self.k * self.occasions <= MAX_ATTRIBUTES, f"k × occasions is above the limit of {MAX_ATTRIBUTES}")
        has_classes = self._calibration.pi is not None
        _require(
            not (self.clusters or self.covariates)
            or not (self.higher_order is not None or self.has_prerequisites or has_classes),
            "clusters and covariates move normal traits, so describe the attributes by correlation, "
            "and not by higher_order, hierarchy, levels or class probabilities",
        )
        _require(
            self.occasions == 1 or not self.has_prerequisites,
            "gains and losses are independent, and would break a hierarchy or levels",
        )

    def _check_length(self, name: str, size: int, unit: str) -> None:
        value: float | Range | tuple[Any, ...] | None = getattr(self, name)
        if isinstance(value, tuple):
            _require(len(value) == size, f"{name} lists {len(value)} values, but needs one per {unit}: {size}")


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _located(source: Any, folder: Path) -> Any:
    """A file beside the study file; built-in names and objects pass through."""
    is_file = isinstance(source, str | Path) and (Path(source).suffix or (folder / source).is_file())
    return folder / source if is_file else source


def _digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(repr([array.tolist() for array in arrays]).encode()).hexdigest()
