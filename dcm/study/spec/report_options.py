"""This module defines the key `report` of a study file, which says how the author wants the tables laid out."""

import re
from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dcm.messages import suggestion

ESTIMATOR, MEASURE = "estimator", "measure"  # These two can stand in rows and columns, like the factors.

Digits = Annotated[int, Field(ge=0, le=10)]


class TableLayout(BaseModel):
    """This lays out one table of the report. A factor in neither `rows` nor `columns` is averaged over.

    The table's caption then says so.
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    measures: list[str] = Field([], description="By default the measures that the report leads with")
    rows: list[str] | None = Field(None, description="Factors, estimator or measure. By default all that are left")
    columns: list[str] | None = Field(None, description="The same for columns. By default measure and estimator")
    statistic: Literal["mean", "median", "difference"] = Field("mean", description="A difference is from the baseline")
    digits: Digits | None = Field(None, description="Decimals of all values in this table")
    errors: bool = Field(True, description="Whether Monte Carlo SEs stand beside the values")
    caption: str = ""

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        placed = [*(self.rows or ()), *(self.columns or ())]
        if twice := [name for name in placed if placed.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is given twice in rows and columns")
        return self


class ReportOptions(BaseModel):
    """This sets the display names, digits and tables of the study's report."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    names: dict[str, str] = Field({}, description="Display names of measures, estimators, factors and levels")
    digits: Digits | dict[str, Digits] | None = Field(None, description="Decimals, for all measures or by measure")
    tables: dict[str, TableLayout] = Field({}, description="Your own tables, by the name of their file")
    exports: Literal["main", "all"] | list[str] = Field(
        "main", description="The tables and figures to write as files: the main ones, all, or further ones by name"
    )

    @model_validator(mode="after")
    def _names_of_files(self) -> Self:
        for name in self.tables:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
                raise ValueError(f"{name!r} cannot name a table's file. Use up to 60 plain letters, digits, _ and -")
        if len({name.lower() for name in self.tables}) < len(self.tables):
            raise ValueError("the names of two tables differ only in case, which some file systems ignore")
        return self

    def check_factors(self, factors: Collection[str]) -> None:
        """Raise a ValueError if a table's rows or columns name something that is not among these factors."""
        known = [*factors, ESTIMATOR, MEASURE]
        for table, layout in self.tables.items():
            for name in (*(layout.rows or ()), *(layout.columns or ())):
                if name not in known:
                    raise ValueError(f"report.tables.{table}: {name!r} is not a factor. {suggestion(name, known)}")
