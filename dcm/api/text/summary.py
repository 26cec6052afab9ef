"""The printed summary of a model."""

from math import isnan

import numpy as np
import pandas as pd

from dcm.api.parts.fit_parts import FitParts
from dcm.api.tables.transitions import population_lines
from dcm.engines.solution import SAME_OPTIMUM

_MOST_ITEMS_SHOWN = 60
_MOST_LATENT_GROUPS_SHOWN = 8  # of one item; if it has more, only the first and the last are shown


def summary(parts: FitParts, rates: pd.DataFrame) -> str:
    """Give the heading, the notes, the success probabilities, these mastery `rates` and the log-likelihood."""
    facts = parts.facts
    sections = [
        heading(parts) + [f"Note: {note}" for note in facts.notes],
        ["Success probabilities by latent group", *_item_lines(parts)],
    ]
    rates = parts.groups.shown(rates.assign(rate=rates["rate"].where(facts.determined.ravel())))
    if len(rates):
        table = rates.to_string(index=False, float_format="{:.3f}".format, na_rep="not estimable")
        sections.append(["Mastery rates", table])
    sections += population_lines(parts.groups, facts.derived)
    if not isnan(facts.best_loglik):
        sections.append(_likelihood_lines(parts))
    return "\n\n".join("\n".join(lines) for lines in sections)


def heading(parts: FitParts) -> list[str]:
    """Give the first lines of the summary, which tell of convergence, the model and the data."""
    options, solution, facts = parts.options, parts.solution, parts.facts
    models = ", ".join(dict.fromkeys(model.name for model in parts.model.items.models))
    if not options.method:
        return [f"Model {models}, from given values: {parts.q.coding.describe()}."]
    status = "Converged" if solution.converged else "NOT CONVERGED"
    rule = f" ({options.stopping()})" if options.stopping() else ""
    lines = [f"{status} after {solution.iterations} iterations{rule}."]
    if len(solution.starts) > 1:
        reached = sum(abs(start.loglik - facts.loglik) < SAME_OPTIMUM for start in solution.starts)
        lines.append(f"{reached} of {len(solution.starts)} starts reached this optimum.")
    method, attributes = (
        f"{getattr(options, name)} (chosen by auto)" if name in parts.estimates.automatic else getattr(options, name)
        for name in ("method", "attributes")
    )
    monotone = ", monotone" if options.monotone else ""
    skills = "" if parts.estimates.degrees is None else "; continuous skills"
    lines.append(f"Model {models}{monotone}; method {method}; attributes {attributes}{skills}.")
    persons = "weighted persons" if facts.is_weighted else "persons"
    groups = f", {len(parts.model.groups)} groups" if parts.model.groups else ""
    lines.append(f"{facts.n_persons} {persons}, {parts.q.coding.describe()}{groups}.")
    if options.hierarchy:
        lines.append(f"Hierarchy: {', '.join(' before '.join(pair) for pair in options.hierarchy)}.")
    return lines


def _item_lines(parts: FitParts) -> list[str]:
    q, possible, estimable = parts.q.once, parts.model.items.possible, parts.facts.estimable
    scored = np.flatnonzero(~q.coding.chains.is_distractor)
    width, lines = max(len(q.items[j]) for j in scored), []

    def cell(place: int) -> str:
        return f"{q.group_labels[place]}: " + (f"{parts.eta[place]:.3f}" if estimable[place] else "  -  ")

    for j in scored[:_MOST_ITEMS_SHOWN]:
        places = q.offsets[j] + np.flatnonzero(possible[q.offsets[j] : q.offsets[j + 1]])
        is_short = len(places) <= _MOST_LATENT_GROUPS_SHOWN
        cells = map(cell, places) if is_short else (cell(places[0]), "...", cell(places[-1]))
        lines.append(f"{q.items[j]:{width}}  " + "  ".join(cells))
    if len(scored) > _MOST_ITEMS_SHOWN:
        lines.append(f"... and {len(scored) - _MOST_ITEMS_SHOWN} more; see success_probabilities().")
    return lines


def _likelihood_lines(parts: FitParts) -> list[str]:
    facts = parts.facts
    criteria = f"{facts.n_parameters} parameters, AIC {parts.aic:.2f}, BIC {parts.bic:.2f}"
    if not facts.maximum_attributes:
        error = f" ± {facts.loglik_mcse:.1f}" if facts.loglik_mcse else ""
        return [f"Log-likelihood {facts.loglik:.2f}{error}, {criteria}"]
    best = f"{facts.best_loglik:.2f}, {criteria} (at the maximum, with attributes {facts.maximum_attributes})"
    if isnan(facts.loglik_at_estimates):  # a file of an earlier release lacks it
        return [f"Log-likelihood {best}"]
    return [f"Log-likelihood {facts.loglik_at_estimates:.2f} at these estimates", f"Best log-likelihood {best}"]
