"""This module scores a learnt Q or hierarchy against the truth. It first matches learnt to true attributes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.data import QMatrix
from dcm.errors import InputError
from dcm.simulation import SimulatedData
from dcm.study.store.records import Row

REVISION = 1  # Raise this when the numbers of `learn_q` change.
_SURE = 0.95
_NOBODY = 1e-9


def learn(what: str, data: SimulatedData, options: dict[str, Any]) -> Any:
    """Run `learn_q` on a data set: at the true number of attributes if `what` is "q", and learning that too if "k".

    `options` holds the keywords for the fit under the learnt Q.
    """
    from dcm.api.q_learning import learn_q

    own = {name: options[name] for name in ("seed", "threads", "progress")}
    return replace(learn_q(data.responses, data.q.n_attributes if what == "q" else None, **own), fit_keywords=options)


def matched(result: Any, data: SimulatedData) -> tuple[Any, Row]:
    """Score a learnt Q against the true one, and return the result to be measured with any extra columns to store.

    A result of `learn_q` is replaced by the fit under its Q, with the attributes in the true order if they are as many.
    A result without a learnt Q is returned unchanged.
    """
    if isinstance(result, Mapping) and result.get("learnt_q") is not None:
        _require_q(data)
        rest = {name: value for name, value in result.items() if name != "learnt_q"}
        probabilities = np.asarray(result["learnt_q"], dtype=float)
        if probabilities.shape[:-1] != (data.q.n_items,) or not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise InputError("The estimator's learnt_q must have a row per item, of 0 and 1 or of probabilities.")
        columns, statistics = _compared(probabilities > 0.5, probabilities, data.q)
        if (mastery := rest.pop("mastery", None)) is not None and len(columns) == probabilities.shape[1]:
            rest["mastery"] = np.asarray(mastery)[:, columns]
        return rest | statistics, {}
    if not hasattr(result, "fit_keywords"):
        return result, {}
    from dcm.api.fitting import fit

    _require_q(data)
    q = result.q
    columns, statistics = _compared(q.entries, result.probabilities.to_numpy(), data.q)
    if len(columns) == q.n_attributes:
        q = QMatrix.of(q.entries[:, columns], q.items if q.names_items else None, data.q.attributes)
    statistics["q_determined"] = [result.determined]
    row = {"statistics": [(name, np.asarray(values, dtype=float)) for name, values in statistics.items()]}
    return fit(result.responses, q, **result.fit_keywords), row


def _require_q(data: SimulatedData) -> None:
    if data.q is None:
        raise InputError("A learnt Q cannot be scored, since the generator returned no true q.")


def _compared(entries: np.ndarray, probabilities: np.ndarray, true: QMatrix) -> tuple[np.ndarray, dict[str, Any]]:
    """Match the columns of a learnt Q to the true attributes, and return the matching and the measures of recovery.

    The matching gives each true attribute's learnt column, and is empty if the numbers of attributes differ. The
    narrower matrix is then compared as if it had further columns of 0.
    """
    from dcm.discovery.pooled_chains import matching

    k, width = entries.shape[1], max(entries.shape[1], true.n_attributes)
    entries, probabilities, truth = (
        np.pad(np.asarray(own, dtype=float), ((0, 0), (0, width - own.shape[1])))
        for own in (entries, probabilities, true.entries)
    )
    columns = matching(probabilities, truth)
    right, sure = entries[:, columns] == truth, np.abs(probabilities[:, columns] - 0.5) > _SURE - 0.5
    return columns[: k if k == true.n_attributes else 0], {
        "learnt_rows": [right.all(axis=1).mean()],
        "learnt_entries": [right.mean()],
        "sure_entries_right": [right[sure].mean() if sure.any() else np.nan],
        "k_recovery": [k == true.n_attributes],
        "k_error": [k - true.n_attributes],
    }


def of_hierarchy(fit: Any, data: SimulatedData) -> dict[str, Any]:
    """Compare the hierarchy that a fit learns with the true one, and return the measures as columns to store.

    A is a true prerequisite of B if nobody in the population has B without A.
    """
    if data.mastery_rates is None or data.correlations is None or fit.q.n_attributes != data.q.n_attributes:
        raise InputError("it needs the true mastery rates and correlations, and a fit with the true attributes.")
    k = data.q.n_attributes
    needs = ~np.eye(k, dtype=bool)
    for rates, above in zip(data.mastery_rates, data.correlations, strict=True):
        correlations, spread = np.zeros((k, k)), np.sqrt(rates * (1 - rates))
        correlations[np.triu_indices(k, 1)] = above
        needs &= np.outer(1 - rates, rates) - (correlations + correlations.T) * np.outer(spread, spread) < _NOBODY
    true, found = (own & ~(own @ own) for own in (needs, fit.q.coding.prerequisites(fit.learn_hierarchy().pairs)))
    return {
        "statistics": {
            "hierarchy_recovery": [float(np.array_equal(true, found))],
            "prerequisites_found": found[true].astype(float),
            "prerequisites_true": true[found].astype(float),
        }
    }
