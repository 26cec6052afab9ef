"""This module defines the outputs, which are further steps that a study can run on each fit.

Each takes the estimator's result, the data set and its own options, and returns columns of a stored row. Whatever it
puts into the column `statistics` becomes a measure, whose value in a fit is the mean of those numbers.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from dcm.data import all_profiles
from dcm.errors import InputError
from dcm.messages import listing
from dcm.simulation import SimulatedData
from dcm.study.measures.learning import of_hierarchy
from dcm.study.measures.planned_tests import next_test
from dcm.study.spec import output_options as options


def agreement(classified: np.ndarray, profiles: np.ndarray) -> tuple[float, float]:
    """Return AAR and PAR, the shares of attributes and of whole profiles that are classified correctly."""
    n, k = profiles.shape
    wrong = (classified != profiles).astype(np.float32) @ np.ones(k, dtype=np.float32)  # BLAS is faster than a sum.
    return 1 - float(wrong.sum(dtype=np.float64)) / (n * k), 1 - np.count_nonzero(wrong) / n


def _fit(result: Any) -> Any:
    if isinstance(result, Mapping):
        raise InputError("this output needs the result of dcm.fit, and the estimator returned a dict.")
    return result


def _standard_errors(result: Any, data: SimulatedData, **keywords: str) -> dict[str, Any]:
    return dict(zip(("se", "lower", "upper"), _fit(result).intervals(**keywords), strict=True))


def _coefficients(result: Any, data: SimulatedData, information: str) -> dict[str, Any]:
    """Return the SEs of δ and of the logits. All effects of a disjunctive item have the SE of its one parameter."""
    q = _fit(result).q
    columns: dict[str, list[float]] = {}
    for column, link in (("delta_se", "identity"), ("logit_se", "logit")):
        table = result.coefficients(link, se=True, information=information)
        if set(table["item"]) != set(q.items):
            raise InputError("it is not available with partial credit, options or occasions.")
        se = dict(zip(zip(table["item"], table["term"], strict=True), table["se"], strict=True))
        columns[column] = values = []
        for item, required in zip(q.items, q.required, strict=True):
            names = [q.attributes[k] for k in required]
            terms = (":".join(compress(names, group)) or "(intercept)" for group in all_profiles(len(names)))
            values += [se.get((item, term), se.get((item, " or ".join(names)), np.nan)) for term in terms]
    return columns


def _rates(result: Any, data: SimulatedData, information: str) -> dict[str, Any]:
    if data.mastery_rates is None:
        raise InputError("it needs the true mastery rates.")
    lower, upper = _fit(result).mastery_rate_intervals(information=information)[["lower", "upper"]].to_numpy(float).T
    true = data.mastery_rates.ravel()
    if len(true) != len(lower):
        raise InputError("the fit has other groups or attributes than the data.")
    covered = np.where(np.isnan(lower + upper), np.nan, (lower <= true) & (true <= upper))
    return {"statistics": {"rate_coverage": covered}}


def _against_truth(name: str, true: np.ndarray, estimate: Any, lower: Any, upper: Any) -> dict[str, Any]:
    covered = np.where(np.isnan(lower + upper), np.nan, (lower <= true) & (true <= upper))
    return {"statistics": {f"{name}_coverage": covered.ravel(), f"{name}_error": (estimate - true).ravel()}}


def _effects(result: Any, data: SimulatedData) -> dict[str, Any]:
    """Compare a fit's effects of covariates with the true ones, and return their errors and coverage to store.

    Data without covariates give nothing and no error, so that a study can cross data with and without them.
    """
    if data.effects is None:
        return {}
    found = _fit(result).covariate_effects()[["estimate", "lower", "upper"]].to_numpy(float).T
    return _against_truth("effect", data.effects.ravel(), *found)


def _transitions(result: Any, data: SimulatedData) -> dict[str, Any]:
    if data.transitions is None:
        return {}
    table, n_groups = _fit(result).transitions(), len(data.transitions)
    pairs = (table[[f"gain{end}", f"loss{end}"]].to_numpy(float) for end in ("", "_lower", "_upper"))
    found = (pair.reshape(n_groups, -1, 2).swapaxes(1, 2).reshape(n_groups, -1) for pair in pairs)
    return _against_truth("transition", data.transitions, *found)


def _classify(result: Any, data: SimulatedData, method: str, cutoff: float) -> dict[str, Any]:
    fit = _fit(result)
    calls = fit.mastery(background=True) > cutoff if method == "eap" else fit.classify(method, background=True)
    classified = calls.to_numpy(bool)
    if classified.shape != (data.responses.n_persons, data.q.n_attributes):
        raise InputError("the fit has other persons or attributes than the data.")
    profiles = data.profiles if data.skills is None else data.profiles_for(fit.mastery(background=True).to_numpy())
    aar, par = (None, None) if profiles is None else agreement(classified, profiles)
    return {"classified": np.packbits(classified).tobytes(), "aar": aar, "par": par}


def _accuracy(result: Any, data: SimulatedData, method: str) -> dict[str, Any]:
    *by_attribute, of_profiles = _fit(result).accuracy(method, background=True)["accuracy"]
    return {"statistics": {"claimed_aar": by_attribute, "claimed_par": [of_profiles]}}


def _model_fit(result: Any, data: SimulatedData) -> dict[str, Any]:
    test = _fit(result).model_fit()
    return {"statistics": {"p_m2": [test.p_value], "rmsea2": [test.rmsea2], "srmsr": [test.srmsr]}}


def _item_fit(result: Any, data: SimulatedData, adjustment: str) -> dict[str, Any]:
    p_values = _fit(result).item_fit(adjustment)["p_adjusted"].to_numpy(float)
    return {"statistics": {"p_item_fit": result.q.coding.unlabelled(p_values)}}


def _select_models(result: Any, data: SimulatedData, information: str, **rule: Any) -> dict[str, Any]:
    q = _fit(result).q
    if q.coding.options:
        raise InputError("it is not available with options.")
    tests = q.coding.name_columns(result.wald_tests(information=information))
    tests = tests.pivot(index="item", columns="model", values="p_value").reindex(q.once.items)
    return {
        "selected_models": result.select_models(information=information, **rule)["model"]
        .to_numpy()[q.coding.original_column]
        .tolist(),
        "statistics": {f"p_wald_{model}": tests[model].to_numpy(float) for model in tests},
    }


def _validate_q(result: Any, data: SimulatedData, threshold: float | None) -> dict[str, Any]:
    return {"suggested_q": _fit(result).suggested_q(threshold).entries.tobytes()}


def _learn_hierarchy(result: Any, data: SimulatedData) -> dict[str, Any]:
    return of_hierarchy(_fit(result), data)


def _dif(result: Any, data: SimulatedData, adjustment: str) -> dict[str, Any]:
    p_values = _fit(result).dif(adjustment)["p_adjusted"].to_numpy(float)
    return {"statistics": {"p_dif": result.q.coding.unlabelled(p_values)}}


def _next_test(result: Any, data: SimulatedData, **chosen: Any) -> dict[str, Any]:
    return next_test(_fit(result), data, options.NextTestOptions(**chosen))


def _loglik(result: Any, data: SimulatedData) -> dict[str, Any]:
    """Return a fit's log-likelihood as a column to store. It is computed only on request, as it is slow at large K."""
    return {"loglik": _fit(result).loglik}


def _oracle(result: Any, data: SimulatedData) -> dict[str, Any]:
    """Classify with the true parameters, which gives the accuracy that no estimator can beat on average."""
    from dcm.engines.exact.likelihood import Likelihood  # This loads numba, which only fits should wait for.

    if data.eta is None or data.pi is None or data.profiles is None:
        raise InputError("it needs the true profiles and the true item and class probabilities.")
    likelihood = Likelihood(data.q, data.responses)
    mastery = likelihood.mastery(data.eta.copy(), data.pi.copy())
    if data.focal_eta is not None and data.responses.groups is not None:
        focal = data.responses.groups > 0
        mastery[focal] = likelihood.mastery(data.focal_eta.copy(), data.pi.copy())[focal]
    aar, par = agreement(mastery > 0.5, data.profiles)
    return {"statistics": {"oracle_aar": [aar], "oracle_par": [par]}}


@dataclass(frozen=True)
class Output:
    """An output is a further step that a study can run on each fit, such as standard errors or a test.

    Raise `revision` when its numbers change: studies then compute it again, but not the fit.
    """

    compute: Callable[..., dict[str, Any]]
    measures: str  # These words tell a user which measures rest on it.
    revision: int = 1
    needs_fit: bool = True
    takes: type[options.NoOptions] = options.NoOptions
    replaces: tuple[str, ...] = ()  # It replaces these columns of the fit, which are blank where it is missing.


OUTPUTS = {
    "se": Output(_standard_errors, "coverage and se_ratio", revision=3, takes=options.StandardErrorOptions),
    "coefficients": Output(_coefficients, "the coverage of δ and logits", revision=2, takes=options.WithInformation),
    "rates": Output(_rates, "rate_coverage", revision=2, takes=options.WithInformation),
    "effects": Output(_effects, "effect_coverage and effect_error", revision=2),
    "transitions": Output(_transitions, "transition_coverage and transition_error", revision=2),
    "classify": Output(_classify, "aar and par", takes=options.ClassifyOptions, replaces=("aar", "par", "classified")),
    "accuracy": Output(_accuracy, "claimed_aar and claimed_par", revision=2, takes=options.AccuracyOptions),
    "model_fit": Output(_model_fit, "m2_rejection, rmsea2 and srmsr", revision=3),
    "item_fit": Output(_item_fit, "item_fit_rejection", revision=3, takes=options.ItemFitOptions),
    "select_models": Output(
        _select_models, "model_recovery and the Wald tests", revision=3, takes=options.SelectionOptions
    ),
    "validate_q": Output(_validate_q, "the recovery of Q", revision=3, takes=options.ValidationOptions),
    "learn_hierarchy": Output(_learn_hierarchy, "hierarchy_recovery", revision=2),
    "dif": Output(_dif, "the rates of DIF", revision=3, takes=options.DifOptions),
    "next_test": Output(_next_test, "test_par and the other measures of a test", takes=options.NextTestOptions),
    "loglik": Output(_loglik, "loglik", revision=2),
    "oracle": Output(_oracle, "oracle_aar and oracle_par", needs_fit=False),
}


def spelt(name: str, given: Mapping[str, Any]) -> str:
    """Return an output's name with the options that differ from its defaults, as in se,information=sandwich."""
    if name not in OUTPUTS:
        raise InputError(f"{name!r} is not an output. Choose from {listing(OUTPUTS)}.")
    chosen = OUTPUTS[name].takes.model_validate(given).model_dump(exclude_defaults=True)
    return ",".join([name, *(f"{key}={value}" for key, value in sorted(chosen.items()))])


def output_named(text: str) -> Output:
    """Return the output that `spelt` gave this name. Its `compute` takes only the result and the data set."""
    name, *pairs = text.split(",")
    output = OUTPUTS[name]
    chosen = output.takes.model_validate(dict(pair.split("=") for pair in pairs))
    return replace(output, compute=partial(output.compute, **dict(chosen)))
