"""The methods of the unsplit `Fit`, on fit_tests.py."""

from dcm.api.tables import fit_tests as tables


def model_fit(fit):
    return fit.maximum.analysis.model_fit


def item_fit(fit, adjustment="holm"):
    return tables.item_fit(fit.maximum.analysis, adjustment)


def pair_fit(fit, adjustment="holm"):
    return tables.pair_fit(fit.maximum.analysis, adjustment)


def wald_tests(fit, models=None, *, information="auto", adjustment="holm"):
    return tables.wald_tests(fit.maximum.analysis, models, information, adjustment)


def select_models(fit, models=None, *, alpha=0.05, rule="simpler", information="auto"):
    return tables.select_models(fit.maximum.analysis, models, alpha, rule, information)


def dif(fit, adjustment="holm", *, alpha=0.05):
    return tables.dif(fit.maximum.analysis, adjustment, alpha, fit.withheld)
