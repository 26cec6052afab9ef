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
    """A row per framework, criterion and tolerance. The keywords are those of `fit_rules`, but for `method`.

    The defaults are the paper's: saturated attributes, no monotonicity, plain EM. `gap` is how far a fit's
    log-likelihood lies below the best of all, and `largest_difference` compares their success probabilities.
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
