"""The size of a problem, from which estimators choose their settings and forecast their cost before any data exist."""

from __future__ import annotations

from typing import NamedTuple

from dcm.data import QMatrix, Responses
from dcm.engines.sampling.sampler import LISTED_COST
from dcm.errors import InputError
from dcm.limits import MAX_CONDITIONAL_CELLS, MAX_EXACT_ATTRIBUTES


class Size(NamedTuple):
    """The size of a problem as the engines meet it, where every item and every attribute is a binary column."""

    k: int  # the number of attributes
    n: int  # the number of persons
    n_items: int
    n_groups: int = 1
    n_covariates: int = 0
    n_logged: int = 0  # the number of answers if they form a sparse log, and else 0
    has_linked_attributes: bool = False  # some attributes are known to follow from others, which a regression can use

    @staticmethod
    def of(q: QMatrix, responses: Responses) -> Size:
        """Count the attributes, persons, items, groups and covariates of a data set."""
        return Size(
            k=q.n_attributes,
            n=responses.n_persons,
            n_items=q.n_items,
            n_groups=len(responses.group_names) or 1,
            n_covariates=len(responses.covariate_terms),
            n_logged=len(responses.log.values) if responses.log else 0,
            has_linked_attributes=q.coding.has_past,
        )

    @property
    def classes(self) -> int:
        """The number of classes, 2^K, or 0 where K is too large for them ever to be listed."""
        return 1 << self.k if self.k <= MAX_EXACT_ATTRIBUTES else 0

    @property
    def cells(self) -> int:
        """The number of persons × items. For a sparse log it is the size of a matrix that would cost as much."""
        return LISTED_COST * self.n_logged or self.n * self.n_items

    @property
    def sweep_seconds(self) -> float:
        """A rough forecast of the time in which a sampler moves every person's profile once."""
        return 2e-5 + 1e-9 * (self.cells + self.n * self.k**2 / 4)


def refuse_many_classes(method: str, size: Size) -> None:
    """Raise an InputError if a method that goes through all classes could not hold those of this problem."""
    if size.n_covariates and size.n * size.classes > MAX_CONDITIONAL_CELLS:
        raise InputError(
            f"With covariates, method {method} keeps {size.classes:,} class probabilities for each of {size.n:,} "
            f"persons, and the limit is {MAX_CONDITIONAL_CELLS:,} in all. Use method emhrm or the default."
        )
    if not size.classes:
        if size.has_linked_attributes:
            hint = "K counts an attribute once for each time that it is measured."
        else:
            hint = "If K is a surprise, Q may be transposed."
        raise InputError(
            f"K = {size.k} is too large for method {method}, which goes through all 2^K classes: the limit is K = "
            f"{MAX_EXACT_ATTRIBUTES}. Use method emhrm or the default. {hint}"
        )
