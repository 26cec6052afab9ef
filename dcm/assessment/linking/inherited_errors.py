"""A source of standard errors that adds those which a fit inherits from the calibration of its fixed items."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcm.assessment.linking.deviations import Deviations
from dcm.inference.errors.sources import ErrorSource
from dcm.inference.errors.statistics import CellProbabilities, MasteryRates, Statistic
from dcm.inference.errors.uncertainty import Uncertainty


class WithInheritedErrors(ErrorSource):
    """This source of standard errors adds those that a fit inherits from its fixed items' calibration.

    It widens the errors of the `own` source, for the mastery rates and for the items that were estimated.
    """

    def __init__(self, own: ErrorSource, inherited: Deviations) -> None:
        self._own, self._inherited, self.design = own, inherited, own.design

    @property
    def kind(self) -> str:
        return self._own.kind

    def cell_sizes(self) -> np.ndarray | float:
        return self._own.cell_sizes()

    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        return self.of(statistic)

    def of(self, statistic: Statistic, combinations: Any = None) -> Uncertainty:
        found, items = self._own.of(statistic, combinations), statistic.model.items
        if isinstance(statistic, MasteryRates):
            errors = self._inherited.rates.reshape(len(self._inherited.rates), -1)
        elif isinstance(statistic, CellProbabilities):
            errors = (self._inherited.eta * ~items.constraints.fixed[items.item_of])[:, items.counted]
        else:
            return found
        root = errors.T / np.sqrt(len(errors))
        root = root if combinations is None else combinations @ root
        wider = found.with_errors(np.hypot(found.se, np.linalg.norm(root, axis=1)))
        return wider if found.root is None else replace(wider, root=np.hstack([found.root, root]))
