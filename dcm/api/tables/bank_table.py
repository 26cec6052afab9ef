"""The table of all items that a model can score."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcm.api.parts.calibration_errors import errors_of
from dcm.api.parts.fit_parts import FitParts
from dcm.api.tables import item_parameters
from dcm.api.tables.q_tables import with_attribute_names
from dcm.assessment.linking.deviations import standard_errors
from dcm.inference.errors.uncertainty import USUAL_LEVEL
from dcm.model.parameters import Parameters


def bank_table(own: FitParts, bank: FitParts) -> pd.DataFrame:
    """Give the success probabilities of the `bank` with their errors, and say which items are the model's `own`."""

    def laid_out(values: np.ndarray) -> pd.DataFrame:
        solution = replace(bank.solution, parameters=Parameters(values, bank.parameters.attributes))
        return item_parameters.success_probabilities(bank.model, solution, None, USUAL_LEVEL)

    errors = errors_of(bank)
    se = np.zeros(len(bank.eta)) if errors is None else standard_errors(errors.eta)
    table = laid_out(bank.eta).assign(se=laid_out(np.where(se > 0, se, np.nan))["estimate"])
    return with_attribute_names(table, bank.q).assign(in_form=table["item"].isin(own.q.coding.items))
