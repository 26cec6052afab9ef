"""This module describes the measures: how a report names each of them, and which of its values is best."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf


@dataclass(frozen=True)
class Metric:
    """This describes one measure for a reader."""

    title: str
    topic: str
    ideal: float | None = None  # A value is better the nearer it is to this, which is infinite where more is better.
    meaning: str = ""
    nominal: float | None = None  # For a rate of rejections, this is the level of the test.
    is_detail: bool = False  # Such a variant of another measure needs no chart unless the user asks for it.


LEVEL = 0.05  # Tests are at this level, unless the measure's name says otherwise.


METRICS = {
    "aar": Metric("AAR", "Classification", inf, "share of attributes classified correctly"),
    "par": Metric("PAR", "Classification", inf, "share of whole profiles classified correctly"),
    "kappa": Metric("Kappa", "Classification", inf, "Cohen's κ of the calls, mean over attributes", is_detail=True),
    "brier": Metric("Brier score", "Classification", 0, "mean squared error of the mastery probabilities"),
    "calibration_error": Metric(
        "Calibration error", "Classification", 0, "gap between mastery probabilities and shares of masters, in ten bins"
    ),
    "sure_wrong_rate": Metric("Sure calls wrong", "Classification", 0, "share of calls over 99% sure that are wrong"),
    "item_rmse": Metric("Item RMSE", "Parameters", 0, "mean over all success probabilities"),
    "item_bias": Metric("Item bias", "Parameters", 0, "mean absolute bias of the success probabilities"),
    "guess_rmse": Metric("Guess RMSE", "Parameters", 0, "mean over items"),
    "guess_bias": Metric("Guess bias", "Parameters", 0, "mean absolute bias over items"),
    "slip_rmse": Metric("Slip RMSE", "Parameters", 0, "mean over items"),
    "slip_bias": Metric("Slip bias", "Parameters", 0, "mean absolute bias over items"),
    "delta_rmse": Metric("δ RMSE", "Parameters", 0, "mean over intercepts and effects"),
    "delta_bias": Metric("δ bias", "Parameters", 0, "mean absolute bias over intercepts and effects"),
    "logit_rmse": Metric("Logit RMSE", "Parameters", 0, "mean over intercepts and effects on the logit scale"),
    "logit_bias": Metric("Logit bias", "Parameters", 0, "mean absolute bias on the logit scale"),
    "class_rmse": Metric("Class RMSE", "Parameters", 0, "mean over all class probabilities"),
    "class_bias": Metric("Class bias", "Parameters", 0, "mean absolute bias of the class probabilities"),
    "mastery_rmse": Metric("Mastery rate RMSE", "Parameters", 0, "mean over attributes"),
    "mastery_bias": Metric("Mastery rate bias", "Parameters", 0, "mean absolute bias over attributes"),
    "correlation_rmse": Metric("Correlation RMSE", "Parameters", 0, "mean over pairs of attributes"),
    "correlation_bias": Metric("Correlation bias", "Parameters", 0, "mean absolute bias over pairs of attributes"),
    "coverage": Metric("Coverage", "Inference", 0.95, "share of 95% intervals that hold the true success probability"),
    "se_ratio": Metric("SE ratio", "Inference", 1, "mean reported SE over mean empirical SD"),
    "interval_rate": Metric("Intervals given", "Inference", inf, "share of success probabilities with an interval"),
    "dif_false_rejection": Metric(
        "DIF false alarms", "Inference", LEVEL, "share of items without DIF with p < 0.05", LEVEL
    ),
    "dif_power": Metric("DIF power", "Inference", inf, "share of items with DIF with p < 0.05", LEVEL),
    "model_recovery": Metric(
        "Item models recovered", "Selection", inf, "share of items whose simplest true model is chosen"
    ),
    "q_recovery": Metric("Q entries recovered", "Selection", inf, "share of the suggested Q's entries that are true"),
    "q_row_recovery": Metric("Q rows recovered", "Selection", inf, "share of the suggested Q's rows that are true"),
    "q_errors_corrected": Metric("Q errors corrected", "Selection", inf, "share of wrong entries that were put right"),
    "q_entries_kept": Metric("Right Q entries kept", "Selection", inf, "share of right entries that were left alone"),
    "aic_selected": Metric("Selected by AIC", "Selection", None, "share of data sets where its AIC is the lowest"),
    "bic_selected": Metric("Selected by BIC", "Selection", None, "share of data sets where its BIC is the lowest"),
    "best_loglik_rate": Metric(
        "Best optimum reached", "Optimum", inf, "share of fits within 0.001 of the highest log-likelihood on their data"
    ),
    "loglik_gap": Metric("Log-likelihood gap", "Optimum", 0, "distance below the highest on the same data set"),
    "loglik": Metric("Log-likelihood", "Optimum", None, "mean"),
    "loglik_sd": Metric("SD of the log-likelihood", "Optimum"),
    "loglik_min": Metric("Lowest log-likelihood", "Optimum"),
    "loglik_max": Metric("Highest log-likelihood", "Optimum"),
    "extreme_rate": Metric("Extreme fits", "Optimum", 0, "share of fits with an item parameter |δ| > 1"),
    "extreme_parameters": Metric("Extreme parameters", "Optimum", 0, "item parameters with |δ| > 1, per fit"),
    "boundary_parameters": Metric("Boundary estimates", "Optimum", None, "probabilities on the fit's bound, per fit"),
    "seconds": Metric("Seconds", "Cost", 0, "CPU time of one fit, after a warm-up"),
    "iterations": Metric("Iterations", "Cost", None, "mean"),
    "iterations_max": Metric("Most iterations", "Cost"),
    "seconds_per_iteration": Metric("Seconds per iteration", "Cost"),
    "convergence_rate": Metric("Convergence rate", "Cost", inf, "share of all fits, failed ones included"),
    "failure_rate": Metric("Failure rate", "Cost", 0, "share of fits that gave no estimates"),
}

OF_ALL_FITS = ("convergence_rate", "failure_rate")  # All other measures leave the failed fits out.
EXTREMES = ("loglik_min", "loglik_max", "iterations_max")

# A fit's outputs record these statistics. A user's estimator may return them too.
_STATISTICS = {
    "oracle_aar": Metric("AAR with true parameters", "Classification"),
    "oracle_par": Metric("PAR with true parameters", "Classification"),
    "claimed_aar": Metric("AAR claimed", "Classification", None, "the accuracy that the fit reports of attributes"),
    "claimed_par": Metric("PAR claimed", "Classification", None, "the accuracy that the fit reports of profiles"),
    "test_aar": Metric("AAR of the test", "Classification", inf, "share of attributes that the next test gets right"),
    "test_par": Metric("PAR of the test", "Classification", inf, "share of profiles that the next test gets right"),
    "test_claimed_aar": Metric("AAR that the test claims", "Classification"),
    "test_claimed_par": Metric("PAR that the test claims", "Classification"),
    "test_length": Metric("Length of the test", "Cost", 0, "mean number of items that a person gets"),
    "test_exposure": Metric("Highest exposure", "Cost", 0, "share of the persons who get the most used item"),
    "rate_coverage": Metric(
        "Coverage of rates", "Inference", 0.95, "share of 95% intervals that hold the mastery rate"
    ),
    "effect_coverage": Metric("Coverage of effects", "Inference", 0.95, "the same for the effects of covariates"),
    "transition_coverage": Metric("Coverage of transitions", "Inference", 0.95, "the same for gains and losses"),
    "effect_error": Metric("Mean error of effects", "Parameters", 0, "estimate less truth, in log odds"),
    "transition_error": Metric("Mean error of transitions", "Parameters", 0, "estimate less truth"),
    "learnt_rows": Metric("Rows learnt", "Selection", inf, "share of the learnt Q's rows that are exactly right"),
    "learnt_entries": Metric("Entries learnt", "Selection", inf, "share of the learnt Q's entries that are right"),
    "sure_entries_right": Metric("Sure entries right", "Selection", inf, "of the entries that are over 95% sure"),
    "k_recovery": Metric("K found", "Selection", inf, "share of data sets with the true number of attributes"),
    "k_error": Metric("Error of K", "Selection", 0, "learnt less true number of attributes"),
    "q_determined": Metric("Q determined", "Selection", None, "share of data sets that are said to determine Q"),
    "hierarchy_recovery": Metric("Hierarchy found", "Selection", inf, "share of data sets with exactly the true one"),
    "prerequisites_found": Metric("Prerequisites found", "Selection", inf, "share of the true direct pairs"),
    "prerequisites_true": Metric("Prerequisites true", "Selection", inf, "share of the direct pairs that were found"),
    "continuous_rate": Metric(
        "Continuous skills chosen", "Selection", None, "share of fits that take skills as degrees"
    ),
    "rmsea2": Metric("RMSEA2", "Inference", None, "mean"),
    "srmsr": Metric("SRMSR", "Inference", None, "mean"),
}

# These are the values of `kind` in problems.parquet with a report's words for them, the gravest first.
PROBLEM_KINDS = {
    "failed": "failed",
    "refit_failed": "new fit failed, earlier one shown",
    "pending": "not run",
    "precision": "precision not reached",
    "not_converged": "did not converge",
    "measure": "measure missing",
    "output": "output missing",
    "subset": "measured on some fits only",
    "warning": "warning",
    "note": "note",
}

UNDER = "_under_"  # This joins a rate over items to a true model, as in wald_dina_rejection_under_dino.

OWN_TOPIC = "Your measures"
OWN_PARAMETERS_TOPIC = "Your parameters"
TOPICS = (OWN_PARAMETERS_TOPIC, OWN_TOPIC, "Classification", "Parameters", "Inference", "Selection", "Optimum", "Cost")

# Each kind of parameter, be it dcm's or a user's, has these measures under the name <kind>_<key>.
_OF_PARAMETERS = {
    "signed_bias": Metric("signed bias", "Parameters", 0, "mean of estimate less truth", is_detail=True),
    "pooled_rmse": Metric("pooled RMSE", "Parameters", 0, "root of the mean of all squared errors", is_detail=True),
    "se_ratio": Metric("SE ratio", "Inference", 1, "mean reported SE over mean empirical SD", is_detail=True),
    "bias": Metric("bias", "Parameters", 0, "mean absolute bias over the elements"),
    "rmse": Metric("RMSE", "Parameters", 0, "mean over the elements"),
    "coverage": Metric("coverage", "Inference", 0.95, "share of 95% intervals that hold the true value"),
}
_OF_A_KIND = re.compile(rf"(.+?)_({'|'.join(_OF_PARAMETERS)})")
_AT_A_LEVEL = re.compile(r"(.+_rejection|dif_power)_at_(\d[\d.]*(?:e-\d+)?)")


def describe(name: str) -> Metric:
    """Return the description of any measure. One that dcm does not know is taken for the user's own."""
    if name in METRICS or name in _STATISTICS:
        return METRICS.get(name) or _STATISTICS[name]
    if name.endswith("_rejection"):
        test = name.removesuffix("_rejection").replace("_", " ")
        return Metric(
            f"{test[:1].upper()}{test[1:]} rejections", "Inference", None, "share of tests with p < 0.05", LEVEL
        )
    if whole := overall_rate(name):
        metric, model = describe(whole), name.removeprefix(whole + UNDER)
        return replace(metric, title=f"{metric.title} under {model}")
    if match := _AT_A_LEVEL.fullmatch(name):
        metric, level = describe(match[1]), float(match[2])
        ideal = level if metric.ideal == LEVEL else metric.ideal
        meaning = metric.meaning.replace(str(LEVEL), match[2])
        return Metric(f"{metric.title} at {match[2]}", metric.topic, ideal, meaning, level)
    if (match := _OF_A_KIND.fullmatch(name)) and not name.startswith("own_"):
        kind, metric = match[1], _OF_PARAMETERS[match[2]]
        if built_in := METRICS.get(f"{kind}_rmse"):
            return replace(metric, title=built_in.title.replace("RMSE", metric.title), is_detail=True)
        return replace(metric, title=f"{kind} {metric.title}", topic=OWN_PARAMETERS_TOPIC)
    return Metric(name, OWN_TOPIC)


def is_built_in(name: str) -> bool:
    """Say whether a study can have this measure without any function of the user's."""
    return describe(name).topic not in (OWN_TOPIC, OWN_PARAMETERS_TOPIC)


def at_level(name: str, level: float) -> str:
    """Return the name of a rate of rejections at this level, such as m2_rejection_at_0.01."""
    return name if level == LEVEL else f"{name}_at_{level:g}"


def overall_rate(name: str) -> str | None:
    """Turn the name of a measure that counts only the items of one true model into that of the one over all items.

    So "wald_dina_rejection_under_dino" gives "wald_dina_rejection". Any other kind of name gives None.
    """
    whole = name.rpartition(UNDER)[0]
    return whole if whole == "model_recovery" or whole.endswith("_rejection") or _AT_A_LEVEL.fullmatch(whole) else None


def own_name(name: str) -> str:
    """Return the name under which a user's number is reported, so that it replaces no built-in measure."""
    return f"own_{name}" if name in METRICS else name


def own_labels(name: str, labels: Iterable[str]) -> list[str]:
    """Return the labels of those of the user's measures that may give a value of this name."""
    return [x for x in labels if any(f"{each}_".startswith(f"{x}_") for each in (name, name.removeprefix("own_")))]
