"""These classes define the keys of a study file, and check each value by itself."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from dcm.study.spec.report_options import ReportOptions

RULE_KEYS = ("criterion", "tolerance")  # An estimator may list several values of these, which one run serves.

MAX_CONDITIONS = 20_000
MAX_REPLICATIONS = 100_000
MAX_CELLS = 100_000
MAX_FITS = 50_000_000


def _folder_name(name: str) -> str:
    if not (0 < len(name) <= 80 and name[0].isalnum() and all(letter.isalnum() or letter in "_-." for letter in name)):
        raise ValueError(
            f"{name!r} cannot name a folder. Use up to 80 letters, digits, '_', '-' and '.', as in pilot_2"
        )
    return name


Replications = Annotated[int, Field(ge=0, le=MAX_REPLICATIONS)]
Selection = Annotated[dict[str, Any], Field(min_length=1, description="For each factor, a level or a list of levels")]


class Override(BaseModel):
    """An override gives an estimator other replications or keywords in some conditions."""

    model_config = ConfigDict(extra="allow")

    where: Selection
    replications: Replications | None = None


class EstimatorEntry(BaseModel):
    """An estimator takes the keywords of `dcm.fit`, or of your own function, and these keys."""

    model_config = ConfigDict(extra="allow")

    function: str | None = Field(None, description="Your own estimator, as file.py:name")
    files: list[str] = Field([], description="Other files that the function uses. Editing one reruns its fits")
    replications: Replications | None = Field(None, description="In place of the study's")
    outputs: list[Any] = Field([], description="What to record beyond estimates: each a name, or {name: {options}}")
    true_q: bool = Field(False, description="Fit the generating Q, also where the design puts errors into it")
    learn: Literal["q", "k"] | None = Field(None, description="Fit a Q learnt from the answers: at the true K, or any")
    overrides: list[Override] = Field([], description="Changes in some conditions. Later ones win")


class Precision(BaseModel):
    """Each condition gets replications until the Monte Carlo SE of each named measure is as small as asked."""

    model_config = ConfigDict(extra="forbid")

    until: dict[str, Annotated[float, Field(gt=0)]] = Field(min_length=1, description="By measure, the largest SE")
    min: int = Field(50, ge=2, le=MAX_REPLICATIONS)
    max: int = Field(2000, ge=2, le=MAX_REPLICATIONS)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min is {self.min}, which is above the max of {self.max}")
        return self


class Published(BaseModel):
    """This names a file with a paper's figures, which the report sets beside the study's."""

    model_config = ConfigDict(extra="forbid")

    file: str
    credit: str


class Study(BaseModel):
    """A Monte Carlo study."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: Annotated[str, AfterValidator(_folder_name)] = Field(description="Results go to results/<name>/")
    description: str = Field("", description="Opens the report")
    seed: int = Field(0, ge=0, description="Every data set and fit derives its seed from this one")
    replications: Annotated[
        Annotated[int, Field(ge=1, le=MAX_REPLICATIONS), Tag("count")] | Annotated[Precision, Tag("rule")],
        Discriminator(lambda value: "rule" if isinstance(value, dict | Precision) else "count"),
    ] = Field(description="Data sets per condition, or the precision to reach")
    design: dict[str, Any] = Field(min_length=1, description="Keywords of dcm.simulate. Lists are crossed")
    exclude: list[Selection] = Field([], description="Combinations of levels to leave out")
    common: list[str] = Field([], description="Conditions that differ only in these factors share their persons")
    estimators: dict[str, EstimatorEntry] = Field(min_length=1, description="By label. Each sees the same data sets")
    time_limit: float = Field(3600, gt=0, le=1e6, description="Seconds that one call of your own function may take")
    spot_checks: bool = Field(True, description="Repeat a few stored results of your own functions before each run")
    alpha: list[Annotated[float, Field(gt=0, lt=1)]] = Field([], description="Levels for rejection rates, besides 0.05")
    keep_draws: bool = Field(True, description="Store the draws of bayes and gibbs, so that new outputs need no refit")
    measures: dict[str, str] = Field({}, description="Your own measures by label, as file.py:name")
    baseline: str | None = Field(None, description="The estimator that others are compared with")
    lead: list[str] = Field([], description="The measures that the report leads with, such as [par, item_rmse]")
    target: dict[str, float] = Field({}, description="By measure, a value to reach, such as {par: 0.8}")
    published: Published | None = None
    report: ReportOptions = Field(ReportOptions.model_validate({}), description="Display names, digits and tables")

    @property
    def precision(self) -> Precision | None:
        """This is the rule that decides the replications, or None where their number is fixed."""
        return self.replications if isinstance(self.replications, Precision) else None
