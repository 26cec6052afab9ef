"""`dcm.compare`: information criteria of several fits, and likelihood-ratio tests of the nested ones.

With ℓ the log-likelihood at a model's best maximum, p its parameters and N the persons,

    AIC = −2ℓ + 2p        BIC = −2ℓ + p log N        statistic = 2 (ℓ_larger − ℓ_smaller) / design effect.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.api.fit_result import Fit
from dcm.api.fitted_model import parts_of
from dcm.api.nesting import is_nested, item_places
from dcm.api.parts.sample import FittedSample
from dcm.engines.counted_persons import weights_of
from dcm.errors import InputError
from dcm.inference.checks.likelihood_ratio import Maximum, ratio_test


def compare(*fits: Fit, **named: Fit) -> pd.DataFrame:
    """Compare fits of the same answers by AIC and BIC, and test each against the largest other that contains it.

    A default fit is judged at the best maximum of its model's likelihood. Under weights or a survey design, the
    likelihood ratio is divided by its design effect (after Rao and Scott).

    Parameters
    ----------
    *fits
        Results of `dcm.fit`, which are labelled by their item models.
    **named
        Further results, which are labelled by their keywords. There must be two or more in all.

    Returns
    -------
    pandas.DataFrame
        A row per fit with `n_parameters`, `loglik`, `aic` and `bic`. The test has the columns `against`, `statistic`,
        `df` and `p_value`, and `note` says how it was made or why it was not.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> dina, gdina = (dcm.fit(data.responses, data.q, model=name, method="em") for name in ("dina", "gdina"))
    >>> table = dcm.compare(dina, gdina)
    >>> table["against"].tolist(), bool(table["p_value"][0] < 0.001)
    (['gdina', ''], True)
    """
    every = [*fits, *named.values()]
    if len(every) < 2 or not all(isinstance(fit, Fit) for fit in every):
        raise InputError("compare takes two or more results of dcm.fit.")
    labels = ["+".join(dict.fromkeys(model.name for model in fit.model.items.models)) for fit in fits] + list(named)
    labels = [f"{label} ({i + 1})" if labels.count(label) > 1 else label for i, label in enumerate(labels)]
    samples = [parts_of(fit).sample for fit in every]
    for label, sample in zip(labels, samples, strict=True):
        if not _same_data(sample, samples[0]):
            raise InputError(f"{label!r} and {labels[0]!r} were fitted to different answers or weights.")
    rows, maxima = [], [sample.best_maximum for sample in samples]
    for label, fit, own in zip(labels, every, maxima, strict=True):
        row = {"fit": label, "n_parameters": fit.n_parameters, "loglik": _loglik(own), "aic": fit.aic, "bic": fit.bic}
        row |= {"against": "", "statistic": np.nan, "df": 0, "p_value": np.nan, "note": "nested in no other fit"}
        alike = [_with_attributes_of(other, own) for other in maxima]
        if larger := [i for i, other in enumerate(maxima) if is_nested(alike[i], other)]:
            largest = max(larger, key=lambda i: maxima[i].model.n_parameters)
            row |= {"against": labels[largest]} | _test(alike[largest], maxima[largest])
            if alike[largest] is not own:
                refitted = f"refitted with attributes {maxima[largest].options.attributes}"
                row["note"] = "; ".join(filter(None, [refitted, str(row["note"])]))
        rows.append(row)
    return pd.DataFrame(rows)


def _loglik(fit: FittedSample) -> float:
    return fit.marginal[0]


def _with_attributes_of(other: FittedSample, fit: FittedSample) -> FittedSample:
    """Return `fit`, refitted with the attribute distribution of `other` if the two would otherwise not be nested.

    That happens where `attributes="auto"` chose a simpler distribution for `other`, because it has more groups.
    """
    attributes, automatic = other.options.attributes, set(fit.estimates.automatic) & set(other.estimates.automatic)
    switched = "attributes" in automatic and attributes != fit.options.attributes
    if not (switched and fit.options.maximises and fit.model.n_groups < other.model.n_groups):
        return fit
    return fit.refitted(fit.options.changed(attributes=attributes))


def _same_data(a: FittedSample, b: FittedSample) -> bool:
    """Say whether two fits have the same answers and weights, whatever the order of their items."""
    ours, theirs = a.problem.responses.answers, b.problem.responses.answers
    if set(a.model.q.items) == set(b.model.q.items):
        theirs = theirs[:, item_places(a, b)]
    return np.array_equal(ours, theirs) and np.allclose(
        weights_of(a.problem.responses), weights_of(b.problem.responses)
    )


def _test(small: FittedSample, large: FittedSample) -> dict[str, Any]:
    """Return the columns of the likelihood-ratio test of two nested fits, or a note that says why there is none."""
    df, statistic = large.model.n_parameters - small.model.n_parameters, 2 * (_loglik(large) - _loglik(small))
    if any(not fit.options.maximises or fit.options.prior for fit in (small, large)):
        return {"df": df, "note": "the test needs maximum likelihood: EM without a prior"}
    if not (small.solution.converged and large.solution.converged):
        return {"df": df, "note": "a fit has not converged"}
    if statistic < -0.01 and not (_is_pooled(small) or _is_pooled(large)):
        return {"df": df, "note": "the larger model fits worse, so it is at a local optimum; use more starts"}
    if (small.design is None) != (large.design is None):
        return {"df": df, "note": "only one of the two fits has the survey's design"}
    effect, of_weights = _design_effects(small, large, df)
    notes = [f"divided by a design effect of {effect:.2f}"] if large.is_weighted or large.design else []
    if _is_regular(small, large):
        statistic = max(statistic / effect, 0.0)
        p_value = float(scipy.special.chdtrc(df, statistic))
    else:
        inner, outer = (Maximum(fit.problem, fit.solution.parameters) for fit in (small, large))
        statistic, p_value, samples = ratio_test(
            inner, outer, np.array(item_places(large, small)), df, effect, of_weights
        )
        if _is_pooled(small) or _is_pooled(large):
            notes.append("at the maxima without the attributes' prior")
        if samples:
            notes.append(f"p-value from {samples} simulated samples")
    return {"statistic": statistic, "df": df, "p_value": p_value, "note": "; ".join(notes)}


def _design_effects(small: FittedSample, large: FittedSample, df: int) -> tuple[float, float]:
    """Return the design effect of the tested parameters, and the part of it that the weights alone cause."""
    if large.design is None:
        effect = large.errors.covariance("outer_product").design_effect if large.is_weighted else 1.0
        return effect, effect
    # Clusters inflate some parameters' variances far more than others', so only the tested ones count.
    inner, outer = (fit.errors.covariance("outer_product") for fit in (small, large))
    added = outer.design_effect * outer.root.shape[1] - inner.design_effect * inner.root.shape[1]
    of_weights = float(np.mean(weights_of(large.problem.responses) ** 2))
    return max(added / df, of_weights), of_weights


def _is_pooled(fit: FittedSample) -> bool:
    """Say whether a prior pulls the parameters of the fit's attribute distribution together."""
    return fit.model.structure.unpooled() is not fit.model.structure


def _is_regular(small: FittedSample, large: FittedSample) -> bool:
    """Say whether the statistic is chi-squared, as it is where no prior or constraint bears on what is tested."""
    inner, outer = small.model, large.model
    if inner.structure.signature() != outer.structure.signature():
        return False
    if inner.n_groups != outer.n_groups and _is_pooled(large):
        return False
    # Equal probabilities, as in DINA or with an attribute dropped, lie on the edge of monotonicity.
    return not outer.items.monotone or inner.items.counted.sum() >= outer.items.counted.sum()
