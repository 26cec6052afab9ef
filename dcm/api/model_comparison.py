"""`dcm.compare`: information criteria of several fits, and likelihood-ratio tests of the nested ones."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.api.fit_result import Fit
from dcm.data import all_profiles, permitted
from dcm.engines.counted_persons import groups_of, weights_of
from dcm.errors import InputError
from dcm.inference.checks.likelihood_ratio import Maximum, ratio_test


def compare(*fits: Fit, **named: Fit) -> pd.DataFrame:
    """A row per fit of the same responses. Each is tested against the largest of the others that contains it.

    With weights, the statistic is divided by the larger fit's mean design effect (after Rao & Scott).
    """
    every = [*fits, *named.values()]
    if len(every) < 2 or not all(isinstance(fit, Fit) for fit in every):
        raise InputError("compare takes two or more results of dcm.fit.")
    labels = ["+".join(dict.fromkeys(model.name for model in fit.model.items.models)) for fit in fits] + list(named)
    labels = [f"{label} ({i + 1})" if labels.count(label) > 1 else label for i, label in enumerate(labels)]
    for label, fit in zip(labels, every, strict=True):
        if not _same_data(fit, every[0]):
            raise InputError(f"{label!r} and {labels[0]!r} were fitted to different answers or weights.")
    rows, every = [], [fit.maximum for fit in every]
    for label, fit in zip(labels, every, strict=True):
        row = {"fit": label, "n_parameters": fit.n_parameters, "loglik": fit.loglik, "aic": fit.aic, "bic": fit.bic}
        row |= {"against": "", "statistic": np.nan, "df": 0, "p_value": np.nan, "note": "nested in no other fit"}
        alike = [_with_attributes_of(other, fit) for other in every]
        if larger := [i for i, other in enumerate(every) if _is_nested(alike[i], other)]:
            largest = max(larger, key=lambda i: every[i].n_parameters)
            row |= {"against": labels[largest]} | _test(alike[largest], every[largest])
            if alike[largest] is not fit:
                refitted = f"refitted with attributes {every[largest].options.attributes}"
                row["note"] = "; ".join(filter(None, [refitted, str(row["note"])]))
        rows.append(row)
    return pd.DataFrame(rows)


def _with_attributes_of(other: Fit, fit: Fit) -> Fit:
    """More groups can make `auto` choose a simpler attribute distribution. The fit with fewer then takes it too."""
    attributes, model = other.options.attributes, fit.model
    switched = "attributes" in set(fit.automatic) & set(other.automatic) and attributes != fit.options.attributes
    if not (switched and fit.options.maximises and model.n_groups < other.model.n_groups):
        return fit
    return fit.refitted(fit.options.changed(attributes=attributes))


def _same_data(a: Fit, b: Fit) -> bool:
    ours, theirs = a.problem.responses.answers, b.problem.responses.answers
    if set(a.q.items) == set(b.q.items):
        theirs = theirs[:, _places(a, b)]
    return np.array_equal(ours, theirs) and np.allclose(
        weights_of(a.problem.responses), weights_of(b.problem.responses)
    )


def _places(a: Fit, b: Fit) -> list[int]:
    """Where a's items are in b."""
    return [b.q.items.index(item) for item in a.q.items] if set(a.q.items) == set(b.q.items) else [*range(a.q.n_items)]


def _is_nested(small: Fit, large: Fit) -> bool:
    inner, outer = small.model, large.model
    if inner.n_parameters >= outer.n_parameters or small.q.attributes != large.q.attributes:
        return False
    return bool(
        (inner.items.monotone or not outer.items.monotone)
        and outer.structure.contains(inner.structure)
        and _keeps_constraints(small, large)
        and inner.items.bound >= outer.items.bound
        and _splits_groups(small, large)
        and all(_item_is_nested(small, j, large, i) for j, i in enumerate(_places(small, large)))
    )


def _keeps_constraints(small: Fit, large: Fit) -> bool:
    """Whether what the larger model fixes or ties is so in the smaller one too."""
    inner, outer, places = small.model.items.constraints, large.model.items.constraints, _places(small, large)

    def values(fit: Fit, j: int) -> list[float]:
        return fit.eta[fit.q.offsets[j] : fit.q.offsets[j + 1]].tolist()

    return all(
        (not outer.fixed[i] or (inner.fixed[j] and values(small, j) == values(large, i)))
        and inner.leader[j] == inner.leader[places.index(outer.leader[i])]
        for j, i in enumerate(places)
    )


def _splits_groups(small: Fit, large: Fit) -> bool:
    """Whether each group of the larger fit lies within one of the smaller's."""
    pairs = groups_of(large.problem.responses) * small.model.n_groups + groups_of(small.problem.responses)
    return len(np.unique(pairs)) == large.model.n_groups


def _item_is_nested(small: Fit, j: int, large: Fit, i: int) -> bool:
    if (small.q.entries[j] > large.q.entries[i]).any():
        return False
    inner, outer, needed = small.model.items, large.model.items, large.q.required[i]
    if inner.constraints.fixed[j] and not outer.constraints.fixed[i] and outer.monotone and _falls(small, j):
        return False
    if outer.designs[i].shape[0] == outer.designs[i].shape[1]:
        return True
    if j in inner.additive and inner.models[j].link != outer.models[i].link:
        return False
    groups = all_profiles(len(needed))
    groups = groups[permitted(groups, small.model.prerequisites[np.ix_(needed, needed)])].astype(int)
    own = inner.models[j].design(groups[:, np.isin(needed, small.q.required[j])])
    wider = outer.models[i].design(groups)
    return bool(np.linalg.matrix_rank(np.hstack([own, wider])) == np.linalg.matrix_rank(wider))


def _falls(fit: Fit, j: int) -> bool:
    """Whether an item is not monotone, as a fixed one need not be in any fit."""
    eta = fit.eta[fit.q.offsets[j] : fit.q.offsets[j + 1]]
    groups = np.arange(len(eta))
    return any((eta[groups | 1 << bit] < eta - 1e-9).any() for bit in range(len(fit.q.required[j])))


def _test(small: Fit, large: Fit) -> dict[str, Any]:
    df, statistic = large.n_parameters - small.n_parameters, 2 * (large.loglik - small.loglik)
    if any(not fit.options.maximises or fit.options.prior for fit in (small, large)):
        return {"df": df, "note": "the test needs maximum likelihood: EM without a prior"}
    if not (small.converged and large.converged):
        return {"df": df, "note": "a fit has not converged"}
    if statistic < -0.01 and not (_is_pooled(small) or _is_pooled(large)):
        return {"df": df, "note": "the larger model fits worse, so it is at a local optimum; use more starts"}
    if small.has_design != large.has_design:
        return {"df": df, "note": "only one of the two fits has the survey's design"}
    effect, of_weights = _design_effects(small, large, df)
    notes = [f"divided by a design effect of {effect:.2f}"] * (large.is_weighted or large.has_design)
    if _is_regular(small, large):
        statistic = max(statistic / effect, 0.0)
        p_value = float(scipy.special.chdtrc(df, statistic))
    else:
        inner, outer = (Maximum(fit.problem, fit.parameters) for fit in (small, large))
        statistic, p_value, samples = ratio_test(inner, outer, np.array(_places(large, small)), df, effect, of_weights)
        notes += ["at the maxima without the attributes' prior"] * (_is_pooled(small) or _is_pooled(large))
        notes += [f"p-value from {samples} simulated samples"] * bool(samples)
    return {"statistic": statistic, "df": df, "p_value": p_value, "note": "; ".join(notes)}


def _design_effects(small: Fit, large: Fit, df: int) -> tuple[float, float]:
    """That of the sample, and that of its weights alone."""
    if not large.has_design:
        return (large.covariance("outer_product").design_effect if large.is_weighted else 1.0,) * 2
    # Clusters inflate some parameters' variances far more than others', so only the tested ones count.
    inner, outer = (fit.covariance("outer_product") for fit in (small, large))
    added = outer.design_effect * outer.root.shape[1] - inner.design_effect * inner.root.shape[1]
    of_weights = float(np.mean(weights_of(large.problem.responses) ** 2))
    return max(added / df, of_weights), of_weights


def _is_pooled(fit: Fit) -> bool:
    return fit.model.structure.unpooled() is not fit.model.structure


def _is_regular(small: Fit, large: Fit) -> bool:
    """Whether the statistic has its chi-squared distribution: no prior or constraint bears on what is tested."""
    inner, outer = small.model, large.model
    if inner.structure.signature() != outer.structure.signature():
        return False
    if inner.n_groups != outer.n_groups and _is_pooled(large):
        return False
    # Equal probabilities, as in DINA or with an attribute dropped, lie on the edge of monotonicity.
    return not outer.items.monotone or inner.items.counted.sum() >= outer.items.counted.sum()
