"""The comparison of stopping rules and restarts (Liu, Chen, Wang and Jiang, 2023), on one data set."""

from typing import Any

import numpy as np
import pandas as pd

from dcm.api.fit_keywords import used_by
from dcm.api.fitting import fit_rules
from dcm.io.reading_keywords import pop_reading
from dcm.io.response_reader import read_data

_FRAMEWORKS = {"single start": "em", "mcdm": "mcdm"}
_PAPER: dict[str, Any] = {"attributes": "saturated", "monotone": False, "accelerate": False}


def compare_rules(responses: Any, q: Any, **keywords: Any) -> pd.DataFrame:
    """Compare EM's stopping rules on one data set, both with a single start and with the restarts of mCDM.

    The table has a row for each framework, criterion and tolerance. `gap` is how far a fit's log-likelihood lies below
    the best of all, and `largest_difference` is the largest gap between the success probabilities of those two fits.

    Parameters
    ----------
    responses, q : path, data frame or array
        The answers and the Q-matrix, as for `dcm.fit`.
    **keywords
        Those of `dcm.fit_rules`, except `method`. The defaults are the paper's: saturated attributes, no monotonicity
        and no acceleration.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> dcm.compare_rules(data.responses, data.q, criteria=["ll"], tolerances=[1e-4], restarts=2)["framework"].tolist()
    ['single start', 'mcdm']
    """
    data, q = read_data(responses, q, **pop_reading(keywords))
    own = {"mcdm": keywords, "em": used_by("em", keywords)}
    fits = {
        (framework, *rule): fit
        for framework, method in _FRAMEWORKS.items()
        for rule, fit in fit_rules(data, q, method=method, **_PAPER | own[method]).items()
    }
    best = max(fits.values(), key=lambda fit: fit.loglik)
    table = pd.DataFrame(list(fits), columns=["framework", "criterion", "tolerance"])
    measures = [
        {
            "loglik": fit.loglik,
            "gap": best.loglik - fit.loglik,
            "converged": fit.converged,
            "iterations": fit.iterations,
            "restarts": len(fit.solution.starts) - 1,
            "seconds": fit.seconds,
            "extreme": fit.n_extreme,
            "on_bound": fit.n_on_bound,
            "largest_difference": np.abs(fit.eta - best.eta).max(),
        }
        for fit in fits.values()
    ]
    return table.join(pd.DataFrame(measures))
