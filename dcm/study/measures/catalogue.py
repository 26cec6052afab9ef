"""The built-in measures: how a report names each, and which value is best."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf


@dataclass(frozen=True)
class Metric:
    """`ideal` is the value to be nearest to, infinite where more is better, and None where nothing is better."""

    title: str
    topic: str
    ideal: float | None = None
    meaning: str = ""


METRICS = {
    "aar": Metric("AAR", "Classification", inf, "share of attributes classified correctly"),
    "par": Metric("PAR", "Classification", inf, "share of whole profiles classified correctly"),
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
    "dif_false_rejection": Metric("DIF false alarms", "Inference", 0.05, "share of items without DIF with p < 0.05"),
    "dif_power": Metric("DIF power", "Inference", inf, "share of items with DIF with p < 0.05"),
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

OF_ALL_FITS = ("convergence_rate", "failure_rate")  # all others leave failed fits out
EXTREMES = ("loglik_min", "loglik_max", "iterations_max")

# Statistics that a fit's outputs record. A user's estimator may give them too.
_STATISTICS = {
    "oracle_aar": Metric("AAR with true parameters", "Classification"),
    "oracle_par": Metric("PAR with true parameters", "Classification"),
    "claimed_aar": Metric("AAR claimed", "Classification", None, "the accuracy that the fit reports of attributes"),
    "claimed_par": Metric("PAR claimed", "Classification", None, "the accuracy that the fit reports of profiles"),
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
    "rmsea2": Metric("RMSEA2", "Inference", None, "mean"),
    "srmsr": Metric("SRMSR", "Inference", None, "mean"),
}

# The values of `kind` in problems.parquet, the gravest first, as a report words them.
PROBLEM_KINDS = {
    "failed": "failed",
    "pending": "not run",
    "precision": "precision not reached",
    "not_converged": "did not converge",
    "measure": "measure missing",
    "output": "output missing",
    "subset": "measured on some fits only",
    "warning": "warning",
    "note": "note",
}

UNDER = "_under_"  # joins a rate over items to a true model, as in wald_dina_rejection_under_dino

OWN_TOPIC = "Your measures"
TOPICS = (OWN_TOPIC, "Classification", "Parameters", "Inference", "Selection", "Optimum", "Cost")


def describe(name: str) -> Metric:
    if name in METRICS or name in _STATISTICS:
        return METRICS.get(name) or _STATISTICS[name]
    if name.endswith("_rejection"):
        test = name.removesuffix("_rejection").replace("_", " ")
        return Metric(f"{test[:1].upper()}{test[1:]} rejections", "Inference", None, "share of tests with p < 0.05")
    if whole := overall_rate(name):
        metric, model = describe(whole), name.removeprefix(whole + UNDER)
        return replace(metric, title=f"{metric.title} under {model}")
    return Metric(name, OWN_TOPIC)


def overall_rate(name: str) -> str | None:
    """For a rate among the items of one true model, the name of that rate among all."""
    whole = name.rpartition(UNDER)[0]
    return whole if whole == "model_recovery" or whole.endswith("_rejection") else None


def own_name(name: str) -> str:
    """Keeps a user's measure from replacing a built-in one."""
    return f"own_{name}" if name in METRICS else name


def own_labels(name: str, labels: Iterable[str]) -> list[str]:
    """The labels of those of the user's measures that may give a value of this name."""
    return [x for x in labels if any(f"{each}_".startswith(f"{x}_") for each in (name, name.removeprefix("own_")))]
